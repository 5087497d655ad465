"""The `column_map` setting: other people's names for our columns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from touchline.models.errors import UsageError
from touchline.offline.tables.columns import Column, plain

# One map serves a command's main file and its spend files, so these are never unknown.
SPEND = "spend."
SPEND_NAMES = ("day", "channel", "campaign", "cost", "currency")


def mapped(columns: Sequence[Column], column_map: Mapping[str, str]) -> list[Column]:
    """`columns`, with each one that the map names required under its new header.

    Raises UsageError for a name that nothing reads.
    """
    known = {plain(prefix + name) for name in SPEND_NAMES for prefix in ("", SPEND)}
    headers = {}
    for ours, theirs in column_map.items():
        named = [c for c in columns if plain(ours) == plain(c.name)] or [
            c for c in columns if plain(ours) in map(plain, (*c.headers, *c.fallbacks))
        ]
        if named:
            headers[named[0].name] = theirs
        elif plain(ours) not in known:
            names = ", ".join(column.name for column in columns)
            raise UsageError(
                f"--map {ours}={theirs}: nothing is named {ours!r}. Write our name first, one of "
                f"{names}; a feature must also be in --features"
            )
    return [renamed(c, headers[c.name]) if c.name in headers else c for c in columns]


def renamed(column: Column, header: str) -> Column:
    return replace(column, headers=(header,), fallbacks=(), required=True, mapped=True)
