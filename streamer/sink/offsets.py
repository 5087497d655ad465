"""How far the tables have come in each partition of the feed. It is stored with their rows."""

from collections.abc import Mapping
from typing import NamedTuple

from touchline.streamer.sink.database import Cursor

_SAVE = """
    INSERT INTO sink_offsets VALUES (%s, %s, %s) ON CONFLICT (partition)
    DO UPDATE SET next_offset = excluded.next_offset, last_timestamp = excluded.last_timestamp
"""


class Mark(NamedTuple):
    next_offset: int = 0
    # Of the record before. If another is there now, Kafka has lost the partition's end.
    last_timestamp: int | None = None


def load_marks(cursor: Cursor) -> dict[int, Mark]:
    rows = cursor.execute("SELECT partition, next_offset, last_timestamp FROM sink_offsets")
    return {number: Mark(*mark) for number, *mark in rows}


def save_marks(cursor: Cursor, marks: Mapping[int, Mark]) -> None:
    cursor.executemany(_SAVE, [(number, *mark) for number, mark in marks.items()])
