"""Paths as text, such as `search > email`, in both directions."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from touchline.models.journeys import Categories
from touchline.models.paths import Paths
from touchline.offline.analysis.path_marks import runs, states
from touchline.offline.analysis.path_syntax import SEPARATOR, cut_paths
from touchline.offline.readers.path_table import read_path_table
from touchline.offline.tables.project import readings
from touchline.streamer.events.event import UNATTRIBUTED
from touchline.streamer.settings import Settings

log = logging.getLogger(__name__)


def read_paths(
    tables: Sequence[Path | pl.DataFrame], settings: Settings, separator: str, literal: bool
) -> Paths:
    """Each file is read as its source describes it, and has its own way to write a path."""
    parts = [
        split_paths(read_path_table(table, reading), separator, literal)
        for table in tables
        for reading in (
            readings(table, settings, "paths") if isinstance(table, Path) else [settings]
        )
    ]
    paths = parts[0] if len(parts) == 1 else Paths.concatenate(parts)
    return _respelled(paths, [(name, 1) for name in paths.channel.names])


def split_paths(table: pl.DataFrame, separator: str = SEPARATOR, literal: bool = False) -> Paths:
    """From `read_path_table`'s columns. Names are trimmed, and empty ones are no touch.

    With `literal`, all that stands between two separators is a channel's name.
    """
    pieces = cut_paths(table["path"], separator, literal)
    conversions, value, nulls = (table[n].to_numpy() for n in ("conversions", "value", "nulls"))
    paths = Paths(pieces.lengths, conversions, value, nulls, pieces.text)
    spaced = [name.replace("\N{NO-BREAK SPACE}", " ") for name in pieces.text.names]
    paths = _respelled(paths, [(name, int(name not in ("", UNATTRIBUTED))) for name in spaced])
    if literal:
        return paths
    if left_out := states(paths):
        names = paths.channel.names
        log.info("read as states, not channels: %s", ", ".join(repr(names[at]) for at in left_out))
        paths = _respelled(paths, [(n, int(at not in left_out)) for at, n in enumerate(names)])
    return _respelled(paths, runs(paths))


def _respelled(paths: Paths, meanings: Sequence[tuple[str, int]]) -> Paths:
    """Replace each name by a channel, some number of times. The new names are in order."""
    names = sorted({name for name, times in meanings if times})
    if names == paths.channel.names and meanings == [(name, 1) for name in names]:
        return paths
    places = {name: place for place, name in enumerate(names)}
    old, lengths = paths.channel.codes, paths.lengths
    codes = np.array([places.get(name, -1) for name, _ in meanings], np.int32)[old]
    if any(times != 1 for _, times in meanings):
        repeats = np.array([times for _, times in meanings], np.int64)[old]
        lengths = np.diff(np.append(0, repeats.cumsum())[np.append(0, lengths.cumsum())])
        codes = codes.repeat(repeats)
    return replace(paths, lengths=lengths, channel=Categories(codes, names))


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
