"""A spend file's cells, under our names for its columns and without its footer."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import polars as pl

from touchline.models.errors import UsageError
from touchline.offline.spend.layouts import COLUMNS, PLAIN, PLAIN_NAMES, layout_of
from touchline.offline.tables.columns import LINE, Chunk, Column, Holds, locate, places_of
from touchline.offline.tables.described import columns_to_read, described
from touchline.offline.tables.mapping import SPEND, SPEND_NAMES, column_named, renamed
from touchline.offline.tables.reading import read_cells
from touchline.offline.tables.strict import joined, open_table, require_whole
from touchline.offline.tables.total_words import TOTAL
from touchline.streamer.formats.reading import plain
from touchline.streamer.settings import Settings

OTHER = "#other "  # before the place of a column that has no name of ours
_AMOUNT = r"^\D{0,5}\d[\d\s.,'’eE+-]*\D{0,5}$"  # noqa: RUF001


class Cells:
    """Raises TouchlineError if the file cannot be read as a table of spend."""

    def __init__(self, path: Path, settings: Settings) -> None:
        self.path, self._source = path, settings.source
        self.layout, self.columns = PLAIN, list[Column]()
        self.map, self.unused = _spend_map(settings), set[str]()  # the entries that do not fit
        is_described = bool(settings.source.name)
        self._known = [
            renamed(c, self.map[c.name]) if is_described and c.name in self.map else c
            for c in COLUMNS
        ]
        sought = [
            replace(c, fallbacks=(*c.fallbacks, self.map.get(c.name, c.name))) for c in self._known
        ]
        with open_table(path) as file:
            table = joined(read_cells(file, sought, settings, self._choose))
        if table.frame.height:
            table = _without_footer(described(table, self.columns, settings.source))
        # A platform hands out a report even for days on which nothing ran.
        self.is_empty = (
            self.layout is not PLAIN and not table.broken and _lists_nothing(table.frame)
        )
        if not self.is_empty:
            require_whole(path, table)
        self.table = table

    def _choose(self, headers: Sequence[str], title: Sequence[str]) -> list[Column]:
        self.layout = layout_of(headers, title)
        columns = [self._fitted(column, headers) for column in self._known]
        # A header that the user has given a meaning has no other.
        taken = {at for column in columns if column.mapped for at in places_of(headers, column)}
        columns = [c for c in columns if c.mapped or not taken & set(places_of(headers, c))]
        wanted = columns_to_read(columns, self._source)
        places = locate(self.path, headers, wanted)
        others = [
            Column(f"{OTHER}{at}", Holds.ANYTHING, absent=COLUMNS[0].absent, place=at)
            for at in range(len(headers))
            if at not in {places[c.name] for c in columns if c.name in places}
        ]
        self.columns = columns + others
        return wanted + others

    def _fitted(self, column: Column, headers: Sequence[str]) -> Column:
        if self.layout is PLAIN and not column.mapped:
            column = replace(column, fallbacks=column.fallbacks + PLAIN_NAMES.get(column.name, ()))
        if column.name not in self.map:
            return column
        theirs = renamed(column, self.map[column.name])
        if column.mapped or places_of(headers, theirs):
            return theirs
        self.unused.add(column.name)  # it may be meant for another file
        return theirs if column.required and not places_of(headers, column) else column


def _spend_map(settings: Settings) -> dict[str, str]:
    """`spend.cost=…` is for spend files alone. `cost=…` may be meant for the events beside them."""
    shared, own = {}, {}
    for ours, theirs in settings.column_map.items():
        if ours.casefold().startswith(SPEND) or settings.source.name:
            name = ours.casefold().removeprefix(SPEND)
            own[column_named(COLUMNS, name, f"{ours}={theirs}").name] = theirs
        elif plain(ours) in SPEND_NAMES:
            shared[plain(ours)] = theirs
    return shared | own


def require_used(unused: Sequence[set[str]], settings: Settings) -> None:
    """Raises UsageError for an entry of `--map` that is for spend, and fits none of its files."""
    for ours, theirs in settings.column_map.items() if unused else ():
        if ours.casefold().startswith(SPEND) or plain(ours) == "day":
            name = column_named(COLUMNS, ours.casefold().removeprefix(SPEND), ours).name
            if all(name in each for each in unused):
                raise UsageError(f"--map {ours}: the spend files have no column named {theirs!r}")


def _without_footer(table: Chunk) -> Chunk:
    """A footer is the lines below the last amount, from the first that is set apart."""
    frame, cost = table.frame, pl.col("cost").fill_null("")
    is_amount = cost.str.contains(_AMOUNT)
    last = frame.filter(is_amount)[LINE].max() or frame[LINE][0]
    tail = frame.filter(pl.col(LINE) >= last).select(LINE, pl.col(pl.String).fill_null(""))
    lines = {line: cells for line, *cells in tail.rows()} | table.broken_cells
    for before, line in pairwise(sorted(each for each in lines if each >= last)):  # type: ignore[operator]
        texts = [cell.strip() for cell in lines[line] if cell.strip()]
        is_note = len(texts) == 1 and (" " in texts[0] or line not in table.broken)
        is_apart = line > before + 1 or any(map(_is_total, lines[before] + texts))
        is_dated = any(re.fullmatch(r"[\d./-]{8,10}", text) for text in texts[:1])
        has_amount = any(re.match(_AMOUNT, text) for text in texts)
        is_overfull = line in table.broken and len(lines[line]) > len(table.headers) and has_amount
        if (is_note or is_apart) and not (is_dated or is_overfull):
            broken = {each: why for each, why in table.broken.items() if each < line}
            return replace(table, frame=frame.filter(pl.col(LINE) < line), broken=broken)
    return table


def _lists_nothing(rows: pl.DataFrame) -> bool:
    """Whether it has no rows, but for totals of 0."""
    if not rows.height:
        return True
    is_total = pl.any_horizontal(pl.col(pl.String).str.contains(TOTAL))
    is_zero = ~pl.col("cost").fill_null("").str.contains("[1-9]")
    return bool(rows.select((is_total & is_zero).fill_null(False).all()).item())


def _is_total(cell: str) -> bool:
    return bool(re.search(TOTAL, cell.strip()))
