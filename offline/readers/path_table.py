"""ChannelAttribution's table: one row for each path, with how often it did and did not convert."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from touchline.models.errors import TouchlineError
from touchline.offline.tables.columns import LINE, Chunk, Column, Holds, locate
from touchline.offline.tables.mapping import mapped
from touchline.offline.tables.parquet import as_text
from touchline.offline.tables.reading import mend
from touchline.offline.tables.strict import TOTAL, read_whole, refuse
from touchline.streamer.settings import Settings

_CONVERSIONS, _VALUE, _NULLS = "total_conversions", "total_conversion_value", "total_null"
_COLUMNS = (
    Column("path", required=True),
    Column(_CONVERSIONS, Holds.AMOUNT, required=True, fallbacks=("conversions",)),
    Column(
        _VALUE,
        Holds.AMOUNT,
        fallbacks=("value", "conversion_value", "total_value", "revenue", "total_revenue"),
    ),
    Column(_NULLS, Holds.AMOUNT, fallbacks=("nulls", "total_nulls", "null", "non_conversions")),
)
_AMOUNTS = {_CONVERSIONS: "conversions", _VALUE: "value", _NULLS: "nulls"}
_LARGEST = 1e18  # so that sums stay finite
_FRAME = "the table"


def read_path_table(source: Path | pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """The columns `path` (not split), `conversions`, `value` and `nulls`.

    Raises TouchlineError, naming a file's line or a frame's row (from 0).
    """
    columns = mapped(_COLUMNS, settings.column_map)
    if isinstance(source, pl.DataFrame):
        place, frame = f"{_FRAME}, row", _from_frame(source, columns, settings)
    else:
        place, frame = f"{source}, line", read_whole(source, columns, settings).frame
    frame = frame.with_columns(pl.lit(0.0).alias(n) for n in _AMOUNTS if n not in frame.columns)
    numbers = {name: pl.col(name).cast(pl.Float64, strict=False) for name in _AMOUNTS}
    # pandas saves NaN as an empty cell, so a gap is 0 only where nothing else could be meant.
    no_value = pl.col(_VALUE).is_null() & (numbers[_CONVERSIONS] == 0)
    if frame[_VALUE].has_nulls():
        numbers[_VALUE] = pl.when(no_value).then(0.0).otherwise(numbers[_VALUE])
    for name, number in numbers.items():
        wrong = ~number.is_between(0, _LARGEST).fill_null(False)
        refuse(place, frame, wrong, name, "write a number from 0 to 1e18")
    table = frame.select(
        pl.col("path").fill_null(""), **{_AMOUNTS[name]: n for name, n in numbers.items()}
    )
    return table.head(-1) if _ends_in_total(table) else table


def _from_frame(frame: pl.DataFrame, columns: Sequence[Column], settings: Settings) -> pl.DataFrame:
    """Read a path table from a frame. Columns that already have the right type are not copied."""
    places = locate(_FRAME, frame.columns, columns)
    if frame.is_empty():
        raise TouchlineError(f"{_FRAME} has no rows")
    frame = pl.DataFrame({name: frame.to_series(place) for name, place in places.items()})
    spelled = [c for c in columns[1:] if c.name in places and not _is_number(frame[c.name])]
    frame = frame.with_columns(as_text(_FRAME, frame[c.name], c) for c in (columns[0], *spelled))
    if not spelled:
        return frame
    chunk = Chunk(frame.with_row_index(LINE), delimiter="")
    return next(mend([chunk], f"{_FRAME}, row", spelled, settings)).frame


def _is_number(cells: pl.Series) -> bool:
    return cells.dtype.is_numeric() or cells.dtype == pl.Boolean


def _ends_in_total(table: pl.DataFrame) -> bool:
    """Whether the last row is a spreadsheet's sum of the others, not a channel named Total."""
    if table.height < 2 or not table["path"].tail(1).str.contains(TOTAL).item():
        return False
    amounts = pl.col(_AMOUNTS.values())
    summed = amounts.head(table.height - 1).sum().is_close(amounts.last(), rel_tol=1e-6)
    return all(table.select(summed).row(0))
