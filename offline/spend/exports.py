"""One account's rows of one file, and whether two such exports are the same money."""

from collections import Counter
from collections.abc import Iterator
from datetime import date
from functools import cached_property
from typing import NamedTuple

import polars as pl

from touchline.models.errors import TouchlineError
from touchline.offline.spend.report import Report
from touchline.streamer.events.event import MILLIONTHS
from touchline.streamer.events.times import day_name, day_number

_CENT = MILLIONTHS // 100
_ALWAYS = range(-(10**7), 10**7)


Figures = Counter[tuple[int, int, str]]  # by first day, last day and campaign


class Row(NamedTuple):
    first: int
    last: int
    campaign: str
    campaign_id: str
    cost: int

    def share(self, days: range) -> int:
        inside = range(max(days.start, self.first), min(days.stop, self.last + 1))
        return self.cost * len(inside) // (self.last - self.first + 1)


class Export:
    def __init__(self, file: int, report: Report, rows: pl.DataFrame) -> None:
        self.file, self.report, self.rows = file, report, rows
        self.platform, self.account, self.account_id = rows[
            "platform", "account", "account_id"
        ].row(0)
        self.channels, self.is_guessed = set(rows["channel"]), bool(rows["usual_channel"][0])
        self.has_names, self.has_ids = ((rows[n] != "").any() for n in ("campaign", "campaign_id"))
        self.is_dated, self.days, self.grain = not rows["first"].has_nulls(), _ALWAYS, len(_ALWAYS)
        if self.is_dated:
            ends = [*rows["first"].unique(), *rows["last"].unique(), *(report.range or ())]
            self.days = range(day_number(min(ends)), day_number(max(ends)) + 1)
            self.grain = (rows["last"] - rows["first"]).dt.total_days().max()  # type: ignore[assignment]

    @cached_property
    def rank(self) -> tuple[object, ...]:
        """The higher stands: the finer, then the newer, then that which says more."""
        file, campaigns = self.report.file, self.rows["campaign"].n_unique()
        says = self.has_names, campaigns, bool(self.account_id), bool(self.account), self.platform
        return -self.grain, *self.age, *says, not self.is_guessed, str(file.path), file.source

    @property
    def age(self) -> tuple[int, date]:
        return self.days.stop, self.report.made or date.min

    @cached_property
    def _listed(self) -> list[Row]:
        days = (pl.col(name).cast(pl.Int64).fill_null(0) for name in ("first", "last"))
        keys = "first", "last", "campaign", "campaign_id"
        summed = (
            self.rows.with_columns(days).group_by(keys).agg(pl.col("cost").cast(pl.Int128).sum())
        )
        return [Row(*row) for row in summed.rows() if row[-1]]

    def figures(self, days: range, by: str) -> Figures:
        """The money within `days`, by its row's days and its `by`, which may be ""."""
        figures = Figures()
        for row in self._listed:
            if share := row.share(days):
                figures[row.first, row.last, getattr(row, by, "")] += share
        return figures


def exports_in(file: int, report: Report) -> Iterator[Export]:
    """Where no account is named, the channels that the user named tell the money apart."""
    has_account = pl.any_horizontal(pl.col("account", "account_id", "usual_channel") != "")
    part = pl.when(~has_account).then("channel").alias("part")
    for _, rows in report.rows.group_by("platform", "account", "account_id", part):
        yield Export(file, report, rows)


class Overlap:
    """How the lower of two exports stands to the higher, on the days that both cover."""

    def __init__(self, high: Export, low: Export) -> None:
        self.high, self.low = high, low
        self.days = range(max(high.days.start, low.days.start), min(high.days.stop, low.days.stop))
        self.by = "campaign" if high.has_names and low.has_names else ""
        self.by = "campaign_id" if high.has_ids and low.has_ids else self.by
        self.only: set[str] | None = None  # the campaigns that are replaced, if not all

    def replaces(self) -> bool:
        """Raises TouchlineError if they may be the same money, and nothing settles it."""
        high, low = self.high, self.low
        is_same = _same_account(high, low)
        if is_same is False:
            return False
        days = self.days if low.is_dated else _ALWAYS
        new, old = high.figures(days, self.by), low.figures(days, self.by)
        if not old or not (new or is_same):
            return False
        own, theirs = ({name for _, _, name in each} for each in (new, old))
        is_apart = bool(self.by) and not own & theirs
        if not is_same and not own & theirs - {""} and not high.channels & low.channels:
            return False
        is_equal = _is_near(new.total(), old.total(), len(new) + len(old))
        if is_equal and (is_same or not is_apart or _is_telling(new)):
            return True
        if is_apart and not is_equal and not (is_same and high.age != low.age):
            return False
        agrees = any(old.get(key) == cost for key, cost in new.items())
        if not is_same and not agrees and self._contradict(new, old):
            raise self.unsettled("their figures for the same days differ, as two accounts' would")
        is_alike = high.platform == low.platform != "" or high.report.headers == low.report.headers
        is_nested = bool(self.by) and is_alike and (own <= theirs or theirs <= own)
        if is_same is None and high.grain == low.grain and self._leaves_out(new, old):
            self.only = own
        is_same = is_same or agrees or is_nested or (self.by == "campaign_id" and not is_apart)
        is_same = is_same or (high.report.file.source == low.report.file.source != "")
        if is_same and low.is_dated and high.age[0] != low.age[0]:
            return True
        if is_same and low.is_dated and self._is_settled(new, old, own, theirs):
            return True
        raise self.unsettled()

    def _leaves_out(self, new: Figures, old: Figures) -> bool:
        """Whether the newer only lacks some campaigns, as when a report hides the removed ones."""
        own, theirs = ({name for _, _, name in each} for each in (new, old))
        return own < theirs and all(new[key] <= old[key] for key in new if key[1] < self.days[-1])

    def _contradict(self, new: Figures, old: Figures) -> bool:
        """An account's figures change little once their days are over."""
        over = [key for key in new.keys() & old.keys() if key[1] < self.days[-1]]
        differing = sum(abs(new[key] - old[key]) > old[key] // 10 for key in over)
        return self.by != "campaign_id" and differing >= 3 and 2 * differing > len(over)

    def _is_settled(
        self,
        new: Figures,
        old: Figures,
        own: set[str],
        theirs: set[str],
    ) -> bool:
        """Of two that end on the same day."""
        high, low = self.high, self.low
        if high.report.made and low.report.made and high.age > low.age:
            return True
        shared = own & theirs
        now, before = (sum(each[key] for key in each if key[2] in shared) for each in (new, old))
        if not shared or not (high.grain < low.grain or _is_near(now, before, len(new))):
            return False
        self.only = None if theirs <= own else shared  # one may be narrowed to some campaigns
        return own <= theirs or theirs <= own or high.grain == low.grain

    def unsettled(self, why: str = "") -> TouchlineError:
        first, second = sorted(str(each.report.file.path) for each in (self.high, self.low))
        when = (
            " for {} to {}".format(*map(day_name, (self.days[0], self.days[-1])))
            if (self.days != _ALWAYS)
            else ""
        )
        return TouchlineError(
            f"{first} and {second} may hold the same money{when}, and "
            f"{why or 'nothing shows whether they do, or which is newer'}. If they do, leave one "
            "out. If not, give each a column `account`, or a source of its own in touchline.toml"
        )


def _same_account(one: Export, other: Export) -> bool | None:
    """None where only their figures can tell."""
    files = one.report.file, other.report.file
    if one.platform and other.platform and one.platform != other.platform:
        return False
    if files[0].path == files[1].path and files[0].source != files[1].source:
        return False  # each keeps its own rows
    for own, theirs in (one.account_id, other.account_id), (one.account, other.account):
        if own and theirs:
            return own.casefold() == theirs.casefold()  # type: ignore[no-any-return]
    if one.report.currency and other.report.currency not in ("", one.report.currency):
        return False  # an account has one currency
    if files[0].source and files[1].source and files[0].source != files[1].source:
        return False
    are_named = not one.is_guessed and not other.is_guessed
    return False if are_named and not one.channels & other.channels else None


def _is_near(one: int, other: int, rows: int) -> bool:
    return abs(one - other) <= min(rows * _CENT // 2, one // 1000)


def _is_telling(figures: Figures) -> bool:
    """Whether another account is unlikely to have spent just as much."""
    return figures.total() % MILLIONTHS > 0 or len(set(figures.values())) > 2
