"""A workbook's archive, checked against the limits before the library that reads it sees it."""

import io
import zipfile
from pathlib import Path

import polars as pl

from touchline.models.errors import TouchlineError
from touchline.offline.tables.opening import InputFile

_MOST_BYTES = 512 * 1024 * 1024
_MOST_CELLS = 30_000_000
_FIX = "save the table as CSV, which has no such limit"


def unpacked(source: InputFile) -> bytes:
    """The same workbook without compression, and with errors such as #REF! as text.

    The library would give an error cell as an empty one, which reads as an amount of 0.
    """
    packed, copy = io.BytesIO(), io.BytesIO()
    for block in source.blocks:
        packed.write(block)
        _check_size(source.path, packed.tell())
    with zipfile.ZipFile(packed) as archive, zipfile.ZipFile(copy, "w") as target:
        _check_size(source.path, sum(part.file_size for part in archive.infolist()))
        for part in archive.infolist():
            if part.filename.endswith((".xml", ".rels")):
                with archive.open(part) as file:
                    content = file.read(part.file_size)  # no more, whatever the part really holds
                if b"sheetData>" in content:
                    _check_extent(source.path, content)
                    content = content.replace(b' t="e"', b' t="str"')
                target.writestr(part.filename, content)
    return copy.getvalue()


def _check_size(path: Path, size: int) -> None:
    if size > _MOST_BYTES:
        raise TouchlineError(f"{path} unpacks to over {_MOST_BYTES >> 20} MiB; {_FIX}")


def _check_extent(path: Path, sheet: bytes) -> None:
    """Refuse a sheet that spans too many cells. The library holds even the empty ones in memory."""
    filled = pl.Series([sheet.decode()]).str.extract_all(r' r="[A-Z]+[0-9]+"[^>/]*>')[0]
    if filled.is_empty():
        return
    letters = filled.str.extract("([A-Z]+)").unique()
    width = max(sum((ord(c) - 64) * 26**at for at, c in enumerate(n[:9][::-1])) for n in letters)
    rows = filled.str.extract("([0-9]+)").cast(pl.Float64)
    if (rows * width > _MOST_CELLS).any():
        raise TouchlineError(
            f"{path} has a sheet that spans over {_MOST_CELLS:,} cells; delete stray cells far "
            f"from the table, or {_FIX}"
        )
