"""What an analysis found, and its tables."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from touchline.models.bundle import ModelBundle
from touchline.models.journeys import Floats, Ints
from touchline.models.markov.chain import Chain
from touchline.models.paths import Paths
from touchline.streamer.totals.labels import rests_on
from touchline.streamer.totals.summary import View

_FIGURES = ("conversions", "value", "roas", "roi", "cpa", "removal_effect")
_WORDS = ("evidence", "kind", "verdict")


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

    def channel_table(self) -> pl.DataFrame:
        """One row for each channel and model."""
        rows = []
        for channel, figures in self.summary["channels"].items():
            for model, credit in figures["models"].items():
                row = {"channel": channel, "model": model}
                row |= {name: figures[name] for name in ("touches", "spend")}
                row |= {name: credit.get(name) for name in _FIGURES}
                row |= {name: credit.get(name) for name in _WORDS} | {"evidence": rests_on(credit)}
                for name, bounds in (credit.get("intervals") or {}).items():
                    row[f"{name}_low"], row[f"{name}_high"] = bounds or (None, None)
                rows.append(row)
        texts = ("channel", "model", *_WORDS)
        names = dict.fromkeys([*texts[:2], *(name for row in rows for name in row)])
        return pl.DataFrame(rows, {n: pl.String if n in texts else pl.Float64 for n in names})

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
