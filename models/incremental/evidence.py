"""What `incremental` learns from: journeys, daily spend, experiments and the user's own word."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from touchline.models.grouping import channel_campaigns, numbered
from touchline.models.journeys import DAY, HOUR, Categories, Floats, Ints, Journeys
from touchline.models.splitting import sampling_weights

Kind = Literal["harvesting", "prospecting", "awareness", "unpaid"]
Cell = tuple[int, str, str]  # a day (counted from 1970), a channel and a campaign


class Experiment(NamedTuple):
    """What a channel, or one campaign of it, caused from `first_day` to `last_day`."""

    channel: str
    first_day: int
    last_day: int
    conversions: float
    standard_error: float
    campaign: str | None = None
    share: float = 1.0  # of the channel's spend in those days, the part that the test covered
    place: str = "an experiment"  # where it was written, for messages


class KindRule(NamedTuple):
    """The user's word on what kind some advertising is. The names may hold * and ?."""

    channel: str
    campaign: str
    kind: Kind


@dataclass(frozen=True)
class Activity:
    """Spend and touches, with one row for each day, channel and campaign."""

    day: Ints
    channel: Categories
    campaign: Categories
    spend: Floats
    touches: Floats

    @classmethod
    def of(cls, spend: Mapping[Cell, float], touches: Mapping[Cell, float]) -> Self:
        cells = sorted({*spend, *touches})
        return cls(
            np.array([cell[0] for cell in cells], np.int64),
            Categories.of(cell[1] for cell in cells),
            Categories.of(cell[2] for cell in cells),
            np.array([spend.get(cell, 0) for cell in cells], np.float64),
            np.array([touches.get(cell, 0) for cell in cells], np.float64),
        )

    @cached_property
    def pairs(self) -> tuple[list[tuple[str, str]], Ints]:
        """The distinct channels and campaigns, and each row's place among them."""
        return channel_campaigns(self.channel, self.campaign)

    def within(self, days: range) -> Self:
        rows = np.flatnonzero((self.day >= days.start) & (self.day < days.stop))
        names = self.channel.take(rows), self.campaign.take(rows)
        return type(self)(self.day[rows], *names, self.spend[rows], self.touches[rows])


class Orders(NamedTuple):
    user: NDArray[np.uint64] = np.zeros(0, np.uint64)
    time: Ints = np.zeros(0, np.int64)


@dataclass(frozen=True)
class Evidence:
    """All that is known beside the journeys that have touches."""

    activity: Activity | None = None  # by default, that of the journeys' own touches
    untouched: Orders = field(default_factory=Orders)  # the conversions that have no touch
    experiments: Sequence[Experiment] = ()
    kinds: Sequence[KindRule] = ()
    timeout: int = 14 * DAY
    day_of: Callable[[int], int] = lambda time: time // DAY
    positive_rate: float = 1.0  # the share of the users whose conversions were kept

    @property
    def given(self) -> list[str]:
        """The experiments and kinds as text, by which a later model can tell what is new."""
        tests = (each._replace(place="") for each in self.experiments)
        return sorted(repr(tuple(each)) for each in (*tests, *self.kinds))


@dataclass(frozen=True)
class History:
    """Journeys up to `end`, the open ones too, with the other evidence."""

    journeys: Journeys
    end: int
    negative_rate: float
    evidence: Evidence

    @property
    def timeout(self) -> int:
        return self.evidence.timeout

    @cached_property
    def orders(self) -> Orders:
        journeys, untouched = self.journeys, self.evidence.untouched
        return Orders(
            np.append(journeys.user[journeys.converted], untouched.user),
            np.append(journeys.ended_at[journeys.converted], untouched.time),
        )

    @cached_property
    def weights(self) -> Floats:
        """How many journeys each one stands for."""
        kept = sampling_weights(self.journeys.converted, self.negative_rate)
        return kept / self.evidence.positive_rate

    @cached_property
    def touch_days(self) -> Ints:
        return self.days_of(self.journeys.time)

    @cached_property
    def activity(self) -> Activity:
        if self.evidence.activity is not None:
            return self.evidence.activity
        journeys = self.journeys
        weight = self.weights[journeys.owner]
        names = journeys.channel, journeys.campaign
        return Activity(self.touch_days, *names, journeys.cost * weight, weight)

    def days_of(self, times: Ints) -> Ints:
        quarter = HOUR // 4  # every zone's midnight falls on one
        quarters, places = numbered(times // quarter)
        days = [self.evidence.day_of(each * quarter) for each in quarters.tolist()]
        return np.array(days, np.int64)[places]
