"""What a summary is asked for: which days and conversions, split how, and against what."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Self

from touchline.models.errors import UsageError
from touchline.models.journeys import DAY
from touchline.streamer.events.times import NEVER, day_number
from touchline.streamer.settings import PURCHASE, Settings, conversion_name
from touchline.streamer.totals.figures import Order

PERIODS = ("day", "week", "month")
SPLITS = ("campaign", *PERIODS, "customer")  # in the order in which they nest
USUAL_TOP = 100


@dataclass(frozen=True)
class View:
    first_day: date | None = None  # both ends are included
    last_day: date | None = None
    by: str | Sequence[str] = ()  # some of SPLITS
    order: Order | None = None  # of the Markov chain, if not the one that it was counted at
    conversion: str | None = None  # its name, if it is not the default
    on_touch_day: bool = False  # whether credit counts on the touch's day, not the conversion's
    compare: bool = False  # with the period before
    top: int | None = None  # how many channels, and how many campaigns, keep a row of their own

    # What `under` takes from the settings.
    margin: float = 1.0  # the share of a conversion's value that is profit
    default_conversion: str = PURCHASE
    currency: str = "USD"
    days_to_mature: int = 14

    def __post_init__(self) -> None:
        if unknown := [each for each in self._asked if each not in ("channel", *SPLITS)]:
            raise UsageError(f"--by is {unknown[0]!r}; use {', '.join(SPLITS)}")
        if len(periods := [each for each in PERIODS if each in self._asked]) > 1:
            raise UsageError(f"--by has {' and '.join(periods)}; give one of them")
        if self.first_day and self.last_day and self.first_day > self.last_day:
            raise UsageError("--from is after --to")
        if self.compare and not self.first_day:
            raise UsageError("--compare needs --from, the first day of the later period")

    @classmethod
    def asked(
        cls,
        first_day: date | None,
        last_day: date | None,
        by: Sequence[str],
        conversion: str | None,
        credit_day: str,
        compare: bool,
        top: int | str,
    ) -> Self:
        """From flags or arguments, as users give them."""
        if credit_day not in ("conversion", "touch"):
            raise UsageError(f"--credit-day is {credit_day!r}; use conversion or touch")
        if top != "all" and not re.fullmatch("[1-9][0-9]{0,8}", str(top)):
            raise UsageError(f"--top is {top!r}; give a number of rows, or all")
        splits = [name.strip() for each in by for name in each.split(",")]
        most = None if top == "all" else int(top)
        return cls(
            first_day, last_day, splits, None, conversion, credit_day == "touch", compare, most
        )

    def under(self, settings: Settings) -> Self:
        name = None if self.conversion is None else conversion_name(self.conversion)
        return replace(
            self,
            conversion=None if name == settings.conversion else name,
            margin=settings.margin,
            default_conversion=settings.conversion,
            currency=settings.currency,
            days_to_mature=-(-settings.timeout // DAY),
        )

    @property
    def _asked(self) -> Sequence[str]:
        return [self.by] if isinstance(self.by, str) else self.by

    @property
    def splits(self) -> list[str]:
        return [each for each in SPLITS if each in self._asked]

    @property
    def period(self) -> str | None:
        return next((each for each in PERIODS if each in self._asked), None)

    @property
    def days(self) -> range:
        first = day_number(self.first_day) if self.first_day else -NEVER
        return range(first, day_number(self.last_day) + 1 if self.last_day else NEVER)

    @property
    def needs_days(self) -> bool:
        """Whether spend that has no day would give wrong figures."""
        return bool(self.first_day or self.last_day or self.period)

    def before(self, newest: date) -> Self:
        """As many calendar months before, if this is whole months, and else as many days.

        `newest` is the history's last day, where a view with no end stops.
        """
        assert self.first_day
        first, last = self.first_day, self.last_day or max(newest, self.first_day)
        try:
            if first.day == (last + timedelta(1)).day == 1:
                start, end = (12 * each.year + each.month - 1 for each in (first, last))
                year, month = divmod(start - (end - start + 1), 12)
                earlier = date(year, month + 1, 1)
            else:
                earlier = first - (last - first + timedelta(1))
        except ValueError, OverflowError:
            raise UsageError(f"--compare finds no period before {first} to {last}") from None
        by = [each for each in self.splits if each != self.period]
        return replace(self, first_day=earlier, last_day=first - timedelta(1), by=by, compare=False)
