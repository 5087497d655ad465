"""What an analysis found, and its tables."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import Any

import polars as pl

from touchline.models.bundle import ModelBundle
from touchline.models.errors import UsageError
from touchline.models.incremental.effects import Effects
from touchline.models.journeys import Floats, Ints
from touchline.models.markov.chain import Chain
from touchline.models.paths import Paths
from touchline.offline.analysis.summary_table import summary_table
from touchline.streamer.totals.columns import Columns
from touchline.streamer.totals.daily import daily_table
from touchline.streamer.totals.summary import Summary, View


@dataclass(frozen=True)
class Findings:
    """Each source gives the parts that it can."""

    summary: dict[str, Any]
    chain: Chain | None = None
    paths: Paths | None = None
    days_to_convert: Floats | None = None  # from each converted journey's first touch
    model: ModelBundle | None = None  # that scored the journeys
    view: View = field(default_factory=View)
    check: dict[str, Any] | None = None  # the state of the data, as `check` gives it
    title: str = "Attribution report"
    totals: Columns | None = None  # as stored, of all days and names; a table of paths has none
    effects: Effects | None = None
    summarised: Callable[[View], Summary] | None = None  # gives the summary of another view
    has_undated_spend: bool = False  # which the totals hold on the history's first day

    @cached_property
    def whole(self) -> Summary:
        """The summary with every channel and every campaign, and no other split."""
        if self.summarised is None:
            return self.summary
        return self.summary | self.summarised(replace(self.view, by="campaign", top=None))

    def channel_table(self) -> pl.DataFrame:
        is_bounded = any("rest" in row for row in self.summary["channels"].values())
        return summary_table(self.whole if is_bounded else self.summary)

    def campaign_table(self) -> pl.DataFrame:
        if self.summarised is None:
            raise UsageError("paths have no campaigns; replay events for a table of them")
        return summary_table(self.whole, ["campaign"])

    def daily_table(self) -> pl.DataFrame:
        """Of the view's days, and of every conversion name."""
        if self.totals is None:
            raise UsageError("paths have no days; replay events for a daily table")
        table = daily_table(self.totals, self.view.default_conversion, self.effects)
        first, last = self.view.first_day or date.min, self.view.last_day or date.max
        return table.filter(pl.col("day").is_between(first, last))

    def transition_table(self) -> pl.DataFrame:
        """One row for each step that was taken. At order k, `from` is the last k channels."""
        chain = self.chain or Chain.empty()
        graph = chain.graph
        names = pl.Series([None, *chain.channels, "(conversion)", "(null)"], dtype=pl.String)
        moves = chain.moves()
        order = moves.source.argsort(kind="stable")
        source, count = moves.source[order], moves.counts[order]
        return pl.DataFrame(
            {
                "from": _state_names(chain, graph.states, names).gather(source),
                "to": names.gather(moves.following[order]),
                "count": count,
                "probability": count / graph.visits[source],
            }
        )


def _state_names(chain: Chain, states: Ints, names: pl.Series) -> pl.Series:
    digits = (states // chain.base**back % chain.base for back in reversed(range(chain.order)))
    parts = [pl.lit(names.gather(each)) for each in digits]
    joined = pl.select(pl.concat_str(parts, separator=" > ", ignore_nulls=True)).to_series()
    return joined.replace("", "(start)")
