"""Parquet as chunks of text cells, spelled as the same table would be in a clean CSV file."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from touchline.models.errors import TouchlineError
from touchline.offline.tables.columns import LINE, Choice, Chunk, Column, Holds, locate
from touchline.offline.tables.opening import InputFile

_CHUNK_ROWS = 65_536


def read_parquet(
    source: InputFile, columns: Sequence[Column], choose: Choice | None = None
) -> Iterator[Chunk]:
    try:
        if source.path.is_file() and not source.gzipped:
            yield from _chunks(source.path, source.path, columns, choose)
            return
        with tempfile.NamedTemporaryFile(prefix="touchline-") as copy:  # its index is at the end
            copy.writelines(source.blocks)
            copy.flush()
            yield from _chunks(source.path, Path(copy.name), columns, choose)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0]
        raise TouchlineError(
            f"{source.path} cannot be read as Parquet ({cause}); export or copy it again"
        ) from None


def _chunks(
    path: Path, stored: Path, columns: Sequence[Column], choose: Choice | None
) -> Iterator[Chunk]:
    scan = pl.scan_parquet(stored.absolute(), glob=False, hive_partitioning=False)
    headers = scan.collect_schema().names()
    columns = choose(headers, ()) if choose else columns
    places = locate(path, headers, columns)
    scan = scan.select(pl.nth(place).alias(name) for name, place in places.items())
    written = {name: headers[place] for name, place in places.items()}
    row = 1
    for frame in scan.collect_batches(chunk_size=_CHUNK_ROWS):
        cells = [as_text(path, frame[col.name], col) for col in columns if col.name in places]
        rows = pl.int_range(row, row + frame.height, eager=True).alias(LINE)
        yield Chunk(pl.DataFrame([*cells, rows]), headers=written)
        row += frame.height


def as_text(path: Path | str, cells: pl.Series, column: Column) -> pl.Series:
    dtype = cells.dtype
    if isinstance(dtype, pl.Datetime):
        if dtype.time_zone is None:  # left without an offset, for the `timezone` setting
            return cells.dt.to_string("%Y-%m-%dT%H:%M:%S%.6f")
        return cells.dt.convert_time_zone("UTC").dt.to_string("%Y-%m-%dT%H:%M:%S%.6fZ")
    if isinstance(dtype, pl.Struct):
        return cells.struct.json_encode().zip_with(
            cells.is_not_null(), pl.Series([None], dtype=pl.String)
        )
    if column.holds is Holds.ANYTHING and (dtype.is_nested() or dtype in (pl.Binary, pl.Duration)):
        return pl.repeat(None, len(cells), dtype=pl.String, eager=True).alias(cells.name)
    if isinstance(dtype, pl.List | pl.Array) and column.name == "path":  # as a JSON array
        encoded = cells.cast(pl.List(pl.String)).to_frame("a").to_struct().struct.json_encode()
        text = encoded.str.slice(len('{"a":')).str.strip_suffix("}")
        return text.replace("null", None).alias(cells.name)
    if dtype.is_nested():
        raise TouchlineError(f"{path}: {column.name} holds {dtype}; save it as text or a struct")
    if dtype.is_float() and column.holds in (Holds.ID, Holds.TEXT):
        # pandas saves integers as floats, with NaN for the gaps, once a column has a gap.
        cells = cells.fill_nan(None)
        exact_below = 2**53 if dtype == pl.Float64 else 2**24
        if column.holds is Holds.ID and (cells.abs() >= exact_below).any():
            raise TouchlineError(
                f"{path}: {column.name} was saved as floats too large to keep every digit, so "
                "different ids may have become one; export that column as text or integers"
            )
        return cells.cast(pl.String).str.strip_suffix(".0")
    return cells.cast(pl.String)
