"""What a caller asks of a table, and how a file's headers are matched to it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

import polars as pl

from touchline.models.errors import TouchlineError

LINE = "#line"
TITLE_LINES = 50
CURRENCY_IN_HEADER = re.compile(r"[(\[]([A-Za-z]{3})[)\]]\s*$")


class Holds(Enum):
    TEXT = auto()
    ID = auto()
    AMOUNT = auto()
    TIME = auto()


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


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows: the columns that the file has, and `LINE` (outside CSV, the row)."""

    frame: pl.DataFrame
    broken: dict[int, str] = field(default_factory=dict)  # line: why it is not in `frame`
    delimiter: str | None = None  # "" in a workbook; None where numbers are never spelled out
    headers: dict[str, str] = field(default_factory=dict)  # each column's, as written
    title: Sequence[str] = ()  # the lines above the header


def header_fit(cells: Sequence[str], columns: Sequence[Column]) -> tuple[int, int]:
    """Score a row as the header: (minus the required columns missing, the columns found)."""
    names = {spelling for cell in cells for spelling in _spellings(cell, priced=True)}
    found = [column for column in columns if names.intersection(map(plain, _names(column)))]
    return -sum(column.required and column not in found for column in columns), len(found)


def best_header(rows: Iterable[Sequence[str]], columns: Sequence[Column]) -> int:
    """The index of the first row to name the required columns, or else the most."""
    best, best_score = 0, (-len(columns) - 1, 0, 0)
    for index, cells in enumerate(rows):
        lacking, found = header_fit(cells, columns)
        if not lacking and found > 1:  # one name alone may be a title, such as "Spend"
            return index
        if (score := (lacking, found, min(sum(map(bool, cells)), 3))) > best_score:
            best, best_score = index, score
    return best


def locate(path: Path | str, headers: Sequence[str], columns: Sequence[Column]) -> dict[str, int]:
    """The place in `headers` of each column that is there. Raises TouchlineError."""
    places = {column.name: _places(headers, column) for column in columns}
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
    example = ",".join(f"{column.name}=COLUMN" for column in missing)
    if any(column.name == "type" for column in missing):
        example += ", or, in place of type, a 0/1 column with --map conversion=COLUMN"
    return TouchlineError(
        f"{path} has no column named {' or '.join(names)}; its columns are {found}. "
        f"Say which to read with --map {example}"
    )


def plain(header: str) -> str:
    """One spelling for `user_id`, `User ID` and `userId`."""
    return re.sub(r"[\W_]", "", header.casefold()) or header.strip()


def _places(headers: Sequence[str], column: Column) -> list[int]:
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
