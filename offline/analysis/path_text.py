"""Paths as text, such as `search > email`, in both directions."""

import logging
import re
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import polars as pl

from touchline.models.errors import TouchlineError, UsageError
from touchline.models.journeys import Categories
from touchline.models.paths import Paths
from touchline.streamer.events.event import UNATTRIBUTED

log = logging.getLogger(__name__)

SEPARATOR = ">"
_ARROW = "[-=]+>"
_ROWS_AT_ONCE = 25_000
_OTHER_SEPARATORS = (">", "&gt;", ",", ";", "|", "→", "»", "\t", " / ")
_REPEATED = re.compile(r"(.*\S)\s+×\s*(\d{1,3})", re.DOTALL)  # as GA4 writes a run of one channel


def split_paths(table: pl.DataFrame, separator: str = SEPARATOR) -> Paths:
    """From `read_path_table`'s columns. Names are trimmed, and empty ones are no touch."""
    if not separator:
        raise UsageError("the separator is empty; give the text between a path's channels")
    separator = separator.strip() or separator
    spellings = pl.Categories.random()

    def split(part: pl.DataFrame) -> tuple[Any, pl.Series]:
        pieces = part["path"].str.split(separator)
        return pieces.list.len().to_numpy(), pieces.explode().cast(pl.Categorical(spellings))

    with ThreadPoolExecutor(pl.thread_pool_size()) as threads:
        lengths, spelled = zip(*threads.map(split, table.iter_slices(_ROWS_AT_ONCE)), strict=True)

    # Looking among the distinct pieces first spares most tables a search of every row.
    may_have_arrows = any(text and text.endswith(("-", "=")) for text in spellings)
    if separator == SEPARATOR and may_have_arrows and table["path"].str.contains(_ARROW).any():
        return split_paths(table.with_columns(pl.col("path").str.replace_all(_ARROW, SEPARATOR)))

    trimmed = [(text or "").strip() for text in spellings]
    runs = [_REPEATED.fullmatch(text) for text in trimmed]
    trimmed = [run[1] if run else text for run, text in zip(runs, trimmed, strict=True)]
    times = np.array([int(run[2]) if run else 1 for run in runs]) * np.isin(
        trimmed, ["", UNATTRIBUTED], invert=True
    )
    names = sorted(set(trimmed) - {"", UNATTRIBUTED})
    places = {name: place for place, name in enumerate(names)}
    code_of = np.array([places.get(name, -1) for name in trimmed], np.int32)
    spelling = np.concatenate([part.to_physical().to_numpy() for part in spelled])
    channel, counts = code_of[spelling], np.concatenate(lengths, dtype=np.int64)
    if (counts == 1).all():
        _require_no_other_separator(names, separator)
    if (times != 1).any():
        counts = np.add.reduceat(times[spelling], counts.cumsum() - counts, dtype=np.int64)
        channel = channel.repeat(times[spelling])
    conversions, value, nulls = (
        table[name].to_numpy() for name in ("conversions", "value", "nulls")
    )
    return Paths(counts, conversions, value, nulls, Categories(channel, names))


def _require_no_other_separator(names: list[str], separator: str) -> None:
    """Read with the wrong separator, each path would pass for a channel of its own."""
    for other in _OTHER_SEPARATORS if separator == SEPARATOR else [SEPARATOR]:
        joined = [name for name in names if other in name]
        if 2 * len(joined) >= len(names) > 0:
            raise TouchlineError(
                f"no path has {separator!r} between channels, but {joined[0][:80]!r} has "
                f"{other!r}; if that separates them, give --sep '{other}'"
            )


def path_table(paths: Paths) -> pl.DataFrame:
    """ChannelAttribution's table, with each path once, the most conversions first."""
    names = pl.Series(paths.channel.names, dtype=pl.String)
    if names.str.contains(SEPARATOR, literal=True).any():
        log.warning("the path table has '›' for each '>' within a channel's name")  # noqa: RUF001
        names = names.str.replace_all(SEPARATOR, "›", literal=True)  # noqa: RUF001

    def counted(part: Paths) -> pl.DataFrame:
        owner = np.arange(len(part)).repeat(part.lengths)
        touches = pl.DataFrame({"owner": owner, "path": names.gather(part.channel.codes)})
        joined = (
            touches.set_sorted("owner")
            .group_by("owner", maintain_order=True)
            .agg(pl.col("path").str.join(" > "))
        )
        text = joined["path"] if len(owner) else [""] * len(part)
        columns = {"total_conversions": part.conversions, "total_conversion_value": part.value}
        frame = pl.DataFrame(
            {"path": pl.Series(text, dtype=pl.String), **columns, "total_null": part.nulls}
        )
        return frame.group_by("path").sum()

    parts = map(counted, [paths.take(paths.lengths == 0), *paths.slices(2**20)])
    table = (
        pl.concat(parts)
        .group_by("path")
        .sum()
        .with_columns(pl.col("total_conversion_value").round(6))
    )
    return table.sort("total_conversions", "total_null", "path", descending=[True, True, False])
