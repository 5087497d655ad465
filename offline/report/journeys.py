"""Sections on whole journeys: the commonest, and how long they take."""

from itertools import groupby

import numpy as np
import polars as pl

from touchline.models.journeys import Floats, Ints
from touchline.models.paths import Paths
from touchline.offline.report.figures import Bar, Bars, Table
from touchline.offline.report.page import Section
from touchline.offline.report.ranking import Ranking
from touchline.offline.report.wording import counts, percent, percents

_TOP_PATHS = 12
_RUNS_AT_EACH_END = 3
_WAITS = {  # each with the day it starts at
    "under 1 hour": 0,
    "1–24 hours": 1 / 24,
    "1–3 days": 1,
    "3–7 days": 3,
    "1–2 weeks": 7,
    "2–4 weeks": 14,
    "4–8 weeks": 28,
    "longer": 56,
}


def top_paths(paths: Paths, ranking: Ranking) -> Section:
    """At least one path must have both a touch and a conversion."""
    rows = np.flatnonzero(paths.lengths)
    columns = {
        "won": paths.conversions[rows],
        "value": paths.value[rows],
        "lost": paths.nulls[rows],
    }
    top = (
        pl.DataFrame({"key": _fingerprints(paths), "row": rows, **columns})
        .group_by("key")
        .agg(pl.col("row").first(), pl.col(*columns).sum())
        .filter(pl.col("won") > 0)
        .top_k(_TOP_PATHS, by=["won", "value", "key"])
        .sort("won", "value", "key", descending=True)
    )
    whole = float(paths.conversions.sum())
    cells = {
        "Path": [_spelled(paths, row, ranking) for row in top["row"]],
        "Conversions": counts(top["won"].to_list()),
        "Share of all": percents((top["won"] / whole).to_list()),
    }
    if ranking.has_value:
        cells["Sales"] = ranking.money.column(top["value"].to_list())
    if paths.nulls.any():
        cells["Converting"] = percents((top["won"] / (top["won"] + top["lost"])).to_list())
    return Section(
        "Top paths",
        "The sequences of channels that led to the most conversions, oldest touch first. Together "
        f"they hold {percent(float(top['won'].sum()) / whole)} of all conversions.",
        [Table(cells)],
    )


def time_to_convert(days: Floats) -> Section:
    waits = np.bincount(np.searchsorted(list(_WAITS.values()), days, side="right") - 1)
    shares = (waits / len(days)).tolist()
    bars = [*map(Bar, _WAITS, shares, percents(shares), strict=False)]
    median, most = np.quantile(days, [0.5, 0.9]).tolist()
    return Section(
        "Time to convert",
        f"From a journey's first touch to its conversion. Half take up to {_duration(median)}, and "
        f"nine in ten up to {_duration(most)}: wait at least that long to judge a new campaign.",
        [Bars(bars)],
    )


def _fingerprints(paths: Paths) -> Ints:
    """64 bits for each path that has touches, since spelling out a million paths takes seconds."""
    weights = np.random.default_rng(0).integers(2**63, size=paths.lengths.max()) | 1
    marks = np.random.default_rng(1).integers(2**63, size=len(paths.channel.names))
    parts = []
    for part in paths.slices():
        place = np.arange(len(part.channel.codes)) - part.first.repeat(part.lengths)
        parts.append(np.add.reduceat(marks[part.channel.codes] * weights[place], part.first))
    return np.concatenate(parts)


def _spelled(paths: Paths, row: int, ranking: Ranking) -> str:
    codes = paths.channel.codes[paths.first[row] :][: paths.lengths[row]].tolist()
    runs = [(ranking.short(paths.channel.names[code]), len([*run])) for code, run in groupby(codes)]
    words = [name if times == 1 else f"{name} ×{times:,}" for name, times in runs]
    if len(words) > 2 * _RUNS_AT_EACH_END + 1:
        words[_RUNS_AT_EACH_END:-_RUNS_AT_EACH_END] = ["…"]
    return " → ".join(words)


def _duration(days: float) -> str:
    if days >= 2:
        return f"{days:,.1f} days"
    return f"{days * 24:.1f} hours" if days * 24 >= 2 else f"{days * 1440:.1f} minutes"
