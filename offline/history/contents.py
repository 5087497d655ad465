"""What each source of events turned out to hold, for `check`."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import polars as pl

from touchline.offline.history.observed import PAYMENTS, Observed
from touchline.streamer.events.event import CONVERSION, REFUND


@dataclass
class Contents:
    """A described source, all the files of a tracker's format, or one other file."""

    name: str
    files: list[Path] = field(default_factory=list)
    read: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    rejected: int = 0
    first_problem: str | None = None
    touches: int = 0
    spend: int = 0  # in millionths
    days: set[int] = field(default_factory=set)
    channels_of_conversions: int = 0  # conversions that name one, which is not read
    payments: list[pl.DataFrame] = field(default_factory=lambda: [pl.DataFrame(schema=PAYMENTS)])

    def add(self, seen: Observed) -> None:
        self.read += seen.read
        self.skipped += seen.skipped
        self.rejected += seen.unusable
        self.touches += seen.touches
        self.spend += seen.spend
        self.days.update(seen.days)
        self.channels_of_conversions += seen.channels_of_conversions
        self.payments.append(seen.payments)

    def disputed(self, kind: int) -> pl.Series:
        """The ids of the orders that have two values, or two refunds of one time that differ."""
        copies = pl.concat(self.payments).filter("has_id", pl.col("amount") > 0, kind=kind)
        same = ("key", "time") if kind == REFUND else ("key", "priority")
        return copies.filter(pl.col("amount").n_unique().over(same) > 1)["key"].unique().sort()

    @cached_property
    def orders(self) -> pl.DataFrame:
        """One row for each, with the value that this source gives it, before refunds."""
        copies = pl.concat(self.payments).filter(kind=CONVERSION)
        deciding_first = pl.col("amount") == 0, -pl.col("priority"), "time", "amount"
        return copies.sort(deciding_first).unique("key", keep="first")
