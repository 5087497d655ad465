"""What a caller asks of a table, and how a file's headers are matched to it."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import islice
from pathlib import Path

import polars as pl

from touchline.models.errors import TouchlineError
from touchline.streamer.formats.reading import plain

LINE = "#line"
TESTED = "#tested "  # before the header of a column that `keep` or `drop` tests
TITLE_LINES = 50  # where any row may be the header. Below, it must name all that is required
MOST_TITLE_LINES = 100_000
CURRENCY_IN_HEADER = re.compile(r"[(\[]([A-Za-z]{3})[)\]]\s*$")


class Holds(Enum):
    TEXT = auto()
    ID = auto()
    AMOUNT = auto()
    TIME = auto()
    ANYTHING = auto()  # left as it is written, and never a reason to refuse a file


@dataclass(frozen=True)
class Column:
    name: str
    holds: Holds = Holds.TEXT
    required: bool = False
    headers: tuple[str, ...] = ()  # what a file may call it, if not `name`
    fallbacks: tuple[str, ...] = ()  # tried in turn if it has none of those
    absent: tuple[str, ...] = ()  # what a file may write in place of an empty cell
    priced: bool = False  # its header may end in a currency, as `Cost (EUR)` does
    waived: bool = False  # it may be missing if all the file's columns are recognised
    mapped: bool = False  # the user named its header
    place: int | None = None  # among the headers, if that is already known


# Says which columns to read, given a file's headers and the lines above them.
Choice = Callable[[Sequence[str], Sequence[str]], Sequence[Column]]


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows: the columns that the file has, and `LINE` (outside CSV, the row)."""

    frame: pl.DataFrame
    broken: dict[int, str] = field(default_factory=dict)  # line: why it is not in `frame`
    delimiter: str | None = None  # "" in a workbook; None where numbers are never spelled out
    headers: dict[str, str] = field(default_factory=dict)  # each column's, as written
    title: Sequence[str] = ()  # the lines above the header
    broken_cells: dict[int, list[str]] = field(default_factory=dict)


def header_fit(cells: Sequence[str], columns: Sequence[Column]) -> tuple[int, int]:
    """Score a row as the header: (minus the required columns missing, the columns found)."""
    names = {spelling for cell in cells for spelling in _spellings(cell, priced=True)}
    found = [column for column in columns if names.intersection(map(plain, _names(column)))]
    return -sum(column.required and column not in found for column in columns), len(found)


def down_to_header[Row](
    rows: Iterable[Row], splits: Callable[[Row], Sequence[list[str]]], columns: Sequence[Column]
) -> tuple[list[Row], int, int]:
    """Take rows until the header is found. `splits` gives the ways to cut a row into cells.

    Returns the rows taken, the header's index, and which way cuts it.
    """
    rest = iter(rows)
    taken = list(islice(rest, TITLE_LINES))
    tried = [(at, *way) for at, row in enumerate(taken) for way in enumerate(splits(row))]
    if not tried:
        return taken, 0, 0
    index, way, cells = tried[_best_header((cells for _, _, cells in tried), columns)]
    if _is_header(cells, columns):
        return taken, index, way
    needed = [set(map(plain, _names(column))) for column in columns if column.required]
    for row in islice(rest, MOST_TITLE_LINES):
        taken.append(row)
        text = plain.__wrapped__(str(row))  # far quicker to search than the cells
        if all(any(name in text for name in names) for names in needed):
            for other, cells in enumerate(splits(row)):
                if _is_header(cells, columns):
                    return taken, len(taken) - 1, other
    return taken, index, way


def _is_header(cells: Sequence[str], columns: Sequence[Column]) -> bool:
    lacking, found = header_fit(cells, columns)
    return not lacking and found > 1  # one name alone may be a title, such as "Spend"


def _best_header(rows: Iterable[Sequence[str]], columns: Sequence[Column]) -> int:
    """The index of the first row to name the required columns, or else the most."""
    best, best_score = 0, (-len(columns) - 1, 0, 0)
    for index, cells in enumerate(rows):
        if _is_header(cells, columns):
            return index
        if (score := (*header_fit(cells, columns), min(sum(map(bool, cells)), 3))) > best_score:
            best, best_score = index, score
    return best


def locate(path: Path | str, headers: Sequence[str], columns: Sequence[Column]) -> dict[str, int]:
    """The place in `headers` of each column that is there. Raises TouchlineError."""
    places = {column.name: places_of(headers, column) for column in columns}
    all_known = sum(map(len, places.values())) >= sum(map(bool, headers)) > 0
    needed = [c for c in columns if c.required and not (c.waived and all_known and not c.mapped)]
    if missing := [column for column in needed if not places[column.name]]:
        raise no_column(path, missing, headers)
    for name, found in places.items():
        if len(found) > 1:
            twins = " and ".join(repr(headers[place]) for place in found[:2])
            raise TouchlineError(f"{path} has two columns for {name}, {twins}; keep one")
    return {name: found[0] for name, found in places.items() if found}


def no_column(
    path: Path | str, missing: Sequence[Column], headers: Sequence[str]
) -> TouchlineError:
    names = (f"{c.headers[0]!r} (for {c.name})" if c.mapped else c.name for c in missing)
    found = ", ".join(repr(header[:40]) for header in headers[:30] if header) or "none"
    if tested := [c.headers[0] for c in missing if c.name.startswith(TESTED)]:
        return TouchlineError(
            f"{path} has no column named {tested[0]!r}, which `keep` or `drop` tests; its "
            f"columns are {found}"
        )
    example = ",".join(f"{column.name}=COLUMN" for column in missing)
    if any(column.name == "type" for column in missing):
        example += ", or, in place of type, a 0/1 column with --map conversion=COLUMN"
    return TouchlineError(
        f"{path} has no column named {' or '.join(names)}; its columns are {found}. "
        f"Say which to read with --map {example}"
    )


def places_of(headers: Sequence[str], column: Column) -> list[int]:
    if column.place is not None:
        return [column.place]
    if column.mapped and column.headers[0] in headers:  # `Cost` and `Cost %` differ to the user
        return [place for place, header in enumerate(headers) if header == column.headers[0]]
    spellings = [_spellings(header, column.priced) for header in headers]
    for names in (column.headers or (column.name,), *zip(column.fallbacks)):
        wanted = set(map(plain, names))
        if places := [place for place, spelled in enumerate(spellings) if spelled & wanted]:
            return places
    return []


def _names(column: Column) -> tuple[str, ...]:
    return (*(column.headers or (column.name,)), *column.fallbacks)


def _spellings(header: str, priced: bool) -> set[str]:
    return {plain(header), plain(CURRENCY_IN_HEADER.sub("", header) if priced else header)}
