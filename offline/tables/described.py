"""What a source in `touchline.toml` says of its tables: constants, and which rows to keep."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from touchline.offline.tables.columns import TESTED, Chunk, Column
from touchline.offline.tables.mapping import column_named, renamed
from touchline.streamer.settings import Source

KEPT = "#kept"


def columns_to_read(columns: Sequence[Column], source: Source) -> list[Column]:
    """The columns that are not constants, and those that `keep` and `drop` test."""
    constant = _constants(columns, source)
    tested = [renamed(Column(TESTED + header), header) for header in {**source.keep, **source.drop}]
    return [column for column in columns if column.name not in constant] + tested


def described(chunk: Chunk, columns: Sequence[Column], source: Source) -> Chunk:
    """Add the constants and, if the source chooses among rows, the column `KEPT`."""
    frame = chunk.frame.with_columns(
        pl.lit(text, pl.String).alias(name) for name, text in _constants(columns, source).items()
    )
    tests = []
    for header in {**source.keep, **source.drop}:
        cells = frame.drop_in_place(TESTED + header).fill_null("")
        # pandas writes 7 as 7.0 in a column that has a gap.
        named = (*source.keep.get(header, ()), *source.drop.get(header, ()))
        cells = cells.replace({f"{text}.0": text for text in named if text.isdecimal()})
        tests.append(cells.is_in([text for text in cells.unique() if source.allows(header, text)]))
    if tests:
        frame = frame.with_columns(pl.all_horizontal(tests).alias(KEPT))
    return replace(chunk, frame=frame)


def kept(frame: pl.DataFrame) -> pl.DataFrame:
    """Apply `keep` and `drop`. Readers do so last, as a total also covers the rows left out."""
    return frame.filter(KEPT).drop(KEPT) if KEPT in frame else frame


def _constants(columns: Sequence[Column], source: Source) -> dict[str, str]:
    place = f"sources.{source.name}.constants"
    return {
        column_named(columns, name, place).name: text for name, text in source.constants.items()
    }
