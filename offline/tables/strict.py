"""Tables in which every row must be right, such as paths and spend, read whole."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import polars as pl

from touchline.models.errors import TouchlineError
from touchline.offline.tables.columns import LINE, Chunk, Column
from touchline.offline.tables.opening import InputFile, open_file
from touchline.offline.tables.reading import read_table
from touchline.streamer.settings import Settings


def read_whole(path: Path, columns: Sequence[Column], settings: Settings) -> Chunk:
    """Raises TouchlineError if a row is broken, or there is none."""
    with open_table(path) as source:
        table = joined(read_table(source, columns, settings))
    require_whole(path, table)
    return table


@contextmanager
def open_table(path: Path) -> Iterator[InputFile]:
    with open_file(path) as source:
        if source.layout in ("jsonl", "recording"):
            raise TouchlineError(f"{path} holds JSON; give this table as CSV, xlsx or Parquet")
        yield source


def joined(chunks: Iterable[Chunk]) -> Chunk:
    parts = list(chunks) or [Chunk(pl.DataFrame(schema={LINE: pl.Int64}))]
    return replace(
        parts[0],
        frame=pl.concat(part.frame for part in parts),
        broken={line: why for part in parts for line, why in part.broken.items()},
        broken_cells={line: row for part in parts for line, row in part.broken_cells.items()},
    )


def require_whole(path: Path, table: Chunk) -> None:
    for line, problem in table.broken.items():
        raise TouchlineError(f"{path}, line {line}: {problem}")
    if not table.frame.height:
        raise TouchlineError(f"{path} has no rows below its header")


def refuse(place: str, frame: pl.DataFrame, wrong: pl.Expr, name: str, fix: str) -> None:
    """Raises TouchlineError for the first `wrong` row, as `<place> 7: <name> is '…'; <fix>`."""
    rows = frame.select(wrong).to_series()
    if rows.any():
        index = rows.arg_true()[0]
        line = frame[LINE][index] if LINE in frame.columns else index
        cell = frame[name][index]
        written = "empty" if cell is None else repr(str(cell)[:80])
        raise TouchlineError(f"{place} {line}: {name} is {written}; {fix}")
