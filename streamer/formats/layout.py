"""Where a tool's records keep their fields, so that a warehouse's flat row can be made one."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgspec

from touchline.streamer.formats.reading import plain

Row = dict[str, Any]
_DEEPEST = 16


@dataclass(frozen=True)
class Layout:
    """Dotted paths with spaces between, by what they hold."""

    times: str
    ids: str
    amounts: str
    texts: str
    nested: str  # objects and lists, which a warehouse writes as JSON in a text column
    implied: str = ""  # objects whose fields may be columns under their own names
    aliases: Mapping[str, str] = field(default_factory=dict)
    families: tuple[str, ...] = ()  # how the names of further columns begin

    @cached_property
    def paths(self) -> list[str]:
        """An object comes before its fields."""
        return f"{self.nested} {self.times} {self.ids} {self.amounts} {self.texts}".split()

    def short_names(self, path: str) -> list[str]:
        """What else a column that holds `path` may be called."""
        parent, _, name = path.partition(".")
        own = [name] if name and parent in self.implied.split() else []
        return own + [alias for alias, meant in self.aliases.items() if meant == path]

    def path_of(self, column: str) -> str | None:
        if column.lower().startswith(self.families):
            return column.lower()
        return self._paths_by_name.get(plain(column))

    def nest(self, row: Row) -> Row:
        """A row as the tool would have written it. Unknown columns and empty cells are left out."""
        cells = {}
        for column, cell in row.items():
            path = None if cell is None or cell == "" else self.path_of(column)
            if path and (path not in cells or plain(column) == plain(path)):  # a full name decides
                cells[path] = unpacked(cell) if path in self._nested else cell
        record: Row = {}
        for path in sorted(cells):
            *parents, name = path.split(".")
            place: Any = record
            for parent in parents:
                place = place.setdefault(parent, {}) if isinstance(place, dict) else None
            if isinstance(place, dict):
                place[name] = cells[path]
        return record

    @cached_property
    def _nested(self) -> frozenset[str]:
        return frozenset(self.nested.split())

    @cached_property
    def _paths_by_name(self) -> dict[str, str]:
        short = {plain(name): path for path in self.paths for name in self.short_names(path)}
        return short | {plain(path): path for path in self.paths}


def unpacked(cell: Any) -> Any:
    """The JSON in a text cell, or else the cell as it is."""
    if isinstance(cell, str) and cell.lstrip().startswith(("{", "[")):
        with suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(cell)
    return cell


def found_at(row: Any, name: str, depth: int = 0) -> Any:
    """The field that a dotted path or a column's name means, in any letter case; else None."""
    wanted, row = plain(name), unpacked(row)
    if isinstance(row, list):  # GA4's parameters, of whose values one is filled
        pairs = (
            each for each in row if isinstance(each, dict) and plain(str(each.get("key"))) == wanted
        )
        values = next(pairs, {}).get("value")
        filled = values.values() if isinstance(values, dict) else [values]
        return next((value for value in filled if value is not None), None)
    if not isinstance(row, dict) or depth > _DEEPEST:
        return None
    if name in row:
        return row[name]
    for key, cell in row.items():
        if wanted == (start := plain(key)):
            return cell
        rest = wanted.removeprefix(start)
        if rest != wanted and (found := found_at(cell, rest, depth + 1)) is not None:
            return found
    return None
