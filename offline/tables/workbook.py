"""One sheet of an xlsx workbook as chunks of text cells."""

import io
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from touchline.models.errors import TouchlineError
from touchline.offline.tables.columns import (
    LINE,
    Choice,
    Chunk,
    Column,
    Holds,
    down_to_header,
    header_fit,
    locate,
)
from touchline.offline.tables.dates import LOST_FORMAT, SERIAL_DATES
from touchline.offline.tables.opening import InputFile
from touchline.offline.tables.workbook_limits import unpacked

_CHUNK_ROWS = 32_768
_EXACT_BELOW = 1e15  # a spreadsheet keeps 15 digits
_DAMAGE = (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError, UnicodeDecodeError)


def read_workbook(
    source: InputFile, columns: Sequence[Column], name: str | None, choose: Choice | None = None
) -> Iterator[Chunk]:
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(unpacked(source)))
        sheet = _chosen_sheet(source.path, book, columns, name)
    except _DAMAGE as error:
        raise TouchlineError(
            f"{source.path} cannot be read as an xlsx workbook ({error}); save it again, or "
            "unpack it if it is a zip archive"
        ) from None
    *above, headers = _down_to_header(sheet, columns)
    title = [" ".join(row).strip() for row in above]
    columns = choose(headers, title) if choose else columns
    places = locate(f"{source.path}, sheet {sheet.name!r},", headers, columns)
    rows = enumerate(sheet.iter_rows() if sheet.height else (), 1)
    filled = (row for row in islice(rows, len(title) + 1, None) if any(map(_is_filled, row[1])))
    while part := list(islice(filled, _CHUNK_ROWS)):
        cells = {
            c.name: [_text(row[places[c.name]], c, source.path, line) for line, row in part]
            for c in columns
            if c.name in places
        }
        frame = pl.DataFrame(cells, dict.fromkeys(cells, pl.String))
        yield Chunk(
            frame.with_columns(pl.Series(LINE, [line for line, _ in part], pl.Int64)),
            delimiter="",
            headers={name: headers[place] for name, place in places.items()},
            title=title,
        )


def _chosen_sheet(
    path: Path, book: CalamineWorkbook, columns: Sequence[Column], name: str | None
) -> CalamineSheet:
    """The sheet named, or else the only visible one that has the required columns."""
    if name is not None:
        for known in book.sheet_names:
            if known.strip().casefold() == name.strip().casefold():
                return _load(book, known)
        names = ", ".join(map(repr, book.sheet_names))
        raise TouchlineError(f"{path} has no sheet named {name!r}; --sheet may be {names}")
    fits = {}
    for listed in book.sheets_metadata:
        if listed.visible == SheetVisibleEnum.Visible:
            sheet = _load(book, listed.name)
            fits[listed.name] = header_fit(_down_to_header(sheet, columns)[-1], columns)
    fitting = [repr(name) for name, (lacking, _) in fits.items() if not lacking]
    if len(fitting) > 1 or not fits:
        names = ", ".join(fitting or map(repr, book.sheet_names))
        raise TouchlineError(f"{path}: the table may be on any of {names}; choose with --sheet")
    best = max(fits, key=fits.__getitem__)
    return sheet if sheet.name == best else _load(book, best)


def _load(book: CalamineWorkbook, name: str) -> CalamineSheet:
    return book.get_sheet_by_name(name, load_merged_cells=False)


def _down_to_header(sheet: CalamineSheet, columns: Sequence[Column]) -> list[list[str]]:
    rows = (list(map(str, row)) for row in (sheet.iter_rows() if sheet.height else [[]]))
    top, index, _ = down_to_header(rows, lambda cells: [cells], columns)
    return top[: index + 1]


def _is_filled(cell: object) -> bool:
    return type(cell) is not str or bool(cell.strip())


def _text(cell: object, column: Column, path: Path, line: int) -> str:
    if type(cell) is str:
        return cell
    if type(cell) is bool:
        return str(cell).lower()
    if not isinstance(cell, int | float):
        return str(cell)  # a date or a time, in ISO 8601
    if column.holds is Holds.ID and abs(cell) >= _EXACT_BELOW:
        problem = "a number too long to keep every digit; export that column again as text"
    elif column.holds is Holds.TIME and SERIAL_DATES[0] <= cell < SERIAL_DATES[1]:
        problem = f"which {LOST_FORMAT}"
    elif cell == int(cell):
        return str(int(cell))
    else:
        # With an exponent, 1.234 is never taken for 1234, nor as a sign of how text is spelled.
        text = repr(cell)
        return f"{text}e0" if column.holds is Holds.AMOUNT and cell >= 0.001 else text
    raise TouchlineError(f"{path}, line {line}: {column.name} is {cell:.15g}, {problem}")
