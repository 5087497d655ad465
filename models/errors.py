"""The errors that users are meant to read."""

from collections.abc import Iterable


class TouchlineError(Exception):
    """A failure whose message names the cause and the fix. Commands print it and exit 1."""


class UsageError(TouchlineError):
    """A wrong flag or setting. Commands print it and exit 2."""


def some(names: Iterable[str], most: int = 8) -> str:
    """The first few names, for a message."""
    names = list(names)
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
