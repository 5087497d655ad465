"""Tables for spreadsheets and notebooks."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import polars as pl

from touchline.models.atomic import replacing
from touchline.models.errors import TouchlineError, UsageError
from touchline.offline.tables.formulas import escaped


def write_table(frame: pl.DataFrame, path: Path | str) -> None:
    """Writes CSV or Parquet, as the name says. A file at `path` is replaced only on success."""
    write_parts([frame], path)


def write_parts(parts: Iterable[pl.DataFrame], path: Path | str) -> None:
    """As `write_table`, holding one part at a time. There must be at least one."""
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".parquet"):
        raise UsageError(f"{path}: a table is written as .csv or .parquet; end its name in one")
    try:
        with replacing(path) as unfinished, unfinished.open("wb") as file:
            (_write_csv if suffix == ".csv" else _write_parquet)(iter(parts), file)
    except (OSError, pl.exceptions.PolarsError) as error:
        cause = getattr(error, "strerror", None) or error
        raise TouchlineError(f"{path} cannot be written: {cause}") from None


def _write_csv(parts: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    for number, part in enumerate(parts):
        # Quoted, so that a spreadsheet that also splits at semicolons keeps text whole.
        _inert(part).write_csv(file, include_header=not number, quote_style="non_numeric")


def _write_parquet(parts: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    from pyarrow.parquet import ParquetWriter  # slow to import

    tables = (part.to_arrow() for part in parts)
    with ParquetWriter(file, (first := next(tables)).schema, compression="zstd") as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _inert(frame: pl.DataFrame) -> pl.DataFrame:
    """Escape text that a spreadsheet would run. Headers too, since they may be channel names."""
    texts = (cells for cells in frame if cells.dtype in (pl.String, pl.Categorical, pl.Enum))
    frame = frame.with_columns(escaped(cells.cast(pl.String)) for cells in texts)
    headers = escaped(pl.Series(frame.columns, dtype=pl.String))
    return frame.rename(dict(zip(frame.columns, headers, strict=True)))
