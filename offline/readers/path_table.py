"""A table with a row for each path, and how often it did and did not convert."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from touchline.models.errors import TouchlineError
from touchline.offline.readers.path_checks import name_other_currency, name_unread, require_one_copy
from touchline.offline.readers.path_columns import COLUMNS, CONVERSIONS, FLAG, VALUE
from touchline.offline.readers.path_outcomes import outcomes
from touchline.offline.tables.columns import LINE, Chunk, Column, Holds, locate, no_column
from touchline.offline.tables.described import KEPT, columns_to_read, described, kept
from touchline.offline.tables.mapping import column_named, mapped
from touchline.offline.tables.parquet import as_text
from touchline.offline.tables.reading import mend, read_cells
from touchline.offline.tables.strict import joined, open_table, require_whole
from touchline.offline.tables.total_words import TOTAL
from touchline.streamer.settings import Settings

log = logging.getLogger(__name__)

_FRAME = "the table"
_OTHER = "#other "
_AMOUNTS = ("conversions", "value", "nulls")


def read_path_table(source: Path | pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """The columns `path` (not split), `conversions`, `value` and `nulls`.

    Raises TouchlineError, naming a file's line or a frame's row (from 0).
    """
    columns = mapped(COLUMNS, settings.column_map)
    if isinstance(source, pl.DataFrame):
        name, place, chunk = _FRAME, f"{_FRAME}, row", _from_frame(source, columns, settings)
    else:
        name, place, chunk = str(source), f"{source}, line", _from_file(source, columns, settings)
    frame = chunk.frame
    headers = {ours: header for ours, header in chunk.headers.items() if ours in frame}
    if frame["path"].has_nulls():
        frame = frame.with_columns(pl.col("path").fill_null(""))
    given = {column.name for column in columns if column.mapped}
    given |= {column_named(columns, each, "").name for each in settings.source.constants}
    if (found := outcomes(place, frame, headers, given)) is None:
        raise _no_conversions(name, list(headers.values()))
    amounts, used = found
    others = [each for each in headers if each.startswith(_OTHER)]
    table = amounts.hstack([frame[each] for each in ("path", KEPT, *others) if each in frame])
    table = kept(_without_total(table))
    if table.is_empty():
        raise TouchlineError(f"{name}: sources.{settings.source.name} keeps none of its rows")
    for each in others if KEPT not in frame else ():
        require_one_copy(name, table, table[each], headers[each])
    name_unread(name, headers, ["path", *used, *given])
    name_other_currency(name, headers.get(VALUE, ""), settings.currency)
    return table.select("path", *_AMOUNTS)


def _with_others(name: str, headers: Sequence[str], columns: Sequence[Column]) -> list[Column]:
    """The columns asked for, and every other that has a header."""
    taken = locate(name, headers, columns).values()
    rest = (at for at, header in enumerate(headers) if at not in taken and header.strip())
    return [*columns, *(Column(f"{_OTHER}{at}", Holds.ANYTHING, place=at) for at in rest)]


def _from_file(path: Path, columns: Sequence[Column], settings: Settings) -> Chunk:
    wanted = columns_to_read(columns, settings.source)
    with open_table(path) as file:
        cells = read_cells(
            file, wanted, settings, lambda headers, _: _with_others(str(path), headers, wanted)
        )
        chunks = (described(chunk, columns, settings.source) for chunk in cells)
        table = joined(mend(chunks, f"{path}, line", columns, settings))
    require_whole(path, table)
    return table


def _from_frame(frame: pl.DataFrame, columns: Sequence[Column], settings: Settings) -> Chunk:
    """Columns that already have the right type are not copied."""
    places = locate(_FRAME, frame.columns, _with_others(_FRAME, frame.columns, columns))
    if frame.is_empty():
        raise TouchlineError(f"{_FRAME} has no rows")
    headers = {name: frame.columns[place] for name, place in places.items()}
    cells = {name: frame.to_series(place) for name, place in places.items()}
    spelled = []
    for column in (each for each in columns if each.name in places):
        if column.holds is not Holds.AMOUNT or not _is_number(cells[column.name]):
            cells[column.name] = as_text(_FRAME, cells[column.name], column)
            spelled += [column] if column.name != "path" else []
    chunk = Chunk(pl.DataFrame(cells), delimiter="", headers=headers)
    if not spelled:
        return chunk
    chunk = replace(chunk, frame=chunk.frame.with_row_index(LINE))
    return next(mend([chunk], f"{_FRAME}, row", spelled, settings))


def _is_number(cells: pl.Series) -> bool:
    return cells.dtype.is_numeric() or cells.dtype == pl.Boolean


def _no_conversions(name: str, headers: Sequence[str]) -> TouchlineError:
    return TouchlineError(
        f"{no_column(name, [Column(CONVERSIONS)], headers)}, or a 0/1 column with "
        f"--map {FLAG}=COLUMN. If each row is one conversion, describe the file in touchline.toml, "
        "with constants = { conversions = 1 }"
    )


def _without_total(table: pl.DataFrame) -> pl.DataFrame:
    """Leave out a first or last row that sums the others, and is no channel named Total."""
    for row, rest in ((table.tail(1), table.head(-1)), (table.head(1), table.tail(-1))):
        # With no label it may be the conversions that had no touch, so chance must be ruled out.
        is_bare = row["path"].item() == "" and row["value"].item() > 0 and len(rest) > 1
        is_bare = is_bare and (rest["path"] != "").all()
        if is_bare or (len(rest) and row["path"].str.contains(TOTAL).item()):
            conversions, value, nulls = (row[each].item() for each in _AMOUNTS)
            won, worth, lost = (float(rest[each].sum()) for each in _AMOUNTS)
            # Under a 0/1 flag, a total has no flag, so all its journeys pass for nulls.
            counts = (conversions, nulls), (won, lost) if conversions else (0, won + lost)
            if np.allclose((value, *counts[0]), (worth, *counts[1]), rtol=1e-6, atol=0):
                if is_bare:
                    log.warning("a row with no path is the sum of the others, and is left out")
                return rest
    return table
