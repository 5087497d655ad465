"""The `column_map` setting: other people's names for our columns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from touchline.models.errors import UsageError
from touchline.offline.tables.columns import Column
from touchline.streamer.formats.reading import plain

# One map serves a command's main file and its spend files, so these are never unknown.
SPEND = "spend."
SPEND_NAMES = ("day", "channel", "campaign", "cost", "currency")


def mapped(columns: Sequence[Column], column_map: Mapping[str, str]) -> list[Column]:
    """`columns`, with each one that the map names required under its new header.

    Raises UsageError for a name that nothing reads.
    """
    headers = {}
    for ours, theirs in column_map.items():
        try:
            headers[column_named(columns, ours, f"--map {ours}={theirs}").name] = theirs
        except UsageError:
            if not plain(ours).startswith(plain(SPEND)) and plain(ours) not in SPEND_NAMES:
                raise
    return [renamed(c, headers[c.name]) if c.name in headers else c for c in columns]


def column_named(columns: Sequence[Column], ours: str, place: str) -> Column:
    """Raises UsageError, which begins with `place`."""
    named = [c for c in columns if plain(ours) == plain(c.name)] or [
        c for c in columns if plain(ours) in map(plain, (*c.headers, *c.fallbacks))
    ]
    if not named:
        names = ", ".join(column.name for column in columns)
        raise UsageError(
            f"{place}: nothing is named {ours!r}. Write our name first, one of {names}; a feature "
            "must also be in --features"
        )
    return named[0]


def renamed(column: Column, header: str) -> Column:
    return replace(column, headers=(header,), fallbacks=(), required=True, mapped=True)
