"""The one table reader: any CSV, xlsx or Parquet file, as the cells of a clean one."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import polars as pl

from touchline.models.errors import TouchlineError
from touchline.offline.tables.amounts import Amounts
from touchline.offline.tables.columns import LINE, Choice, Chunk, Column, Holds
from touchline.offline.tables.conventions import Unclear
from touchline.offline.tables.dates import LOST_FORMAT, SERIAL_DATES, Dates
from touchline.offline.tables.delimited import read_delimited
from touchline.offline.tables.described import columns_to_read, described
from touchline.offline.tables.formulas import unescaped
from touchline.offline.tables.opening import InputFile
from touchline.offline.tables.parquet import read_parquet
from touchline.offline.tables.workbook import read_workbook
from touchline.streamer.settings import Settings

_ROUNDED_BY_SPREADSHEET = r"^\d[.,]\d{1,5}E\+\d\d$"


def read_table(source: InputFile, columns: Sequence[Column], settings: Settings) -> Iterator[Chunk]:
    """Chunks of trimmed text, null where empty, with plain amounts and ISO 8601 times.

    Spelling is mended but nothing is checked: a cell that is no amount or time comes as written.
    Raises TouchlineError for a missing column, and for a cell that could be read two ways.
    """
    chunks = read_cells(source, columns_to_read(columns, settings.source), settings)
    chunks = (described(chunk, columns, settings.source) for chunk in chunks)
    if currency := settings.source.constants.get("currency"):  # whose symbol may show
        settings = settings.model_copy(update={"currency": currency.strip().upper()})
    return mend(chunks, f"{source.path}, line", columns, settings)


def read_cells(
    source: InputFile, columns: Sequence[Column], settings: Settings, choose: Choice | None = None
) -> Iterator[Chunk]:
    """The cells as written. With `choose`, `columns` serve only to find the header."""
    if source.layout == "parquet":
        return read_parquet(source, columns, choose)
    if source.layout == "xlsx":
        return read_workbook(source, columns, settings.sheet, choose)
    return read_delimited(source, columns, settings.encoding, choose)


def mend(
    chunks: Iterable[Chunk], place: str, columns: Sequence[Column], settings: Settings
) -> Iterator[Chunk]:
    """Clean the cells as `read_table` describes. Errors name `place`, then the row's number."""
    amounts, dates = Amounts(settings), Dates(settings)
    for chunk in chunks:
        present = [column for column in columns if column.name in chunk.frame.columns]
        frame = chunk.frame.with_columns(map(_trimmed, present))
        for column in present:
            if column.holds is Holds.AMOUNT:
                amounts.observe(frame[column.name])
        times = [frame[column.name] for column in present if column.holds is Holds.TIME]
        for cells in times if len(times) > 1 else ():  # one column may settle another's order
            with suppress(Unclear):
                dates.iso(cells)
        for column in present:
            cells = frame[column.name]
            try:
                if column.holds is Holds.TIME and settings.source.name:
                    _refuse_serial_dates(cells)
                cells = _mended(cells, column.holds, chunk.delimiter, amounts, dates)
            except Unclear as doubt:
                row, written = f"{place} {frame[LINE][doubt.index]}", cells[doubt.index]
                raise TouchlineError(f"{row}: {column.name} is {written!r}: {doubt}") from None
            frame = frame.with_columns(cells.alias(column.name))
        yield replace(chunk, frame=frame)


def _refuse_serial_dates(cells: pl.Series) -> None:
    if (serial := cells.cast(pl.Float64, strict=False).is_between(*SERIAL_DATES, "left")).any():
        raise Unclear(serial, f"it {LOST_FORMAT}")


def _trimmed(column: Column) -> pl.Expr:
    cells = pl.col(column.name).str.strip_chars()
    return pl.when(~cells.is_in(["", *column.absent])).then(cells).alias(column.name)


def _mended(
    cells: pl.Series, holds: Holds, delimiter: str | None, amounts: Amounts, dates: Dates
) -> pl.Series:
    if delimiter and holds in (Holds.TEXT, Holds.ID):
        cells = unescaped(cells)
    if holds in (Holds.TEXT, Holds.ANYTHING):
        return cells
    if holds is Holds.AMOUNT:
        return cells if delimiter is None else amounts.plain(cells, delimiter)
    if (rounded := cells.str.contains(_ROUNDED_BY_SPREADSHEET)).any():
        raise Unclear(rounded, "a spreadsheet has rounded it; export that column again as text")
    if holds is Holds.TIME:
        return dates.iso(cells)
    if cells.str.ends_with(".0").any():  # pandas writes 7 as 7.0 in a column that has a gap
        return cells.str.replace(r"^(\d+)\.0$", "$1")
    return cells
