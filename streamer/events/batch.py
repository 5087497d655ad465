"""The engine's input: some records of one partition, in order."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from confluent_kafka import murmur2

from touchline.streamer.events.event import Event

_HEARTBEAT = re.compile(rb'\{"touchline_heartbeat":(\d{1,18})\}')


class Origin(NamedTuple):
    """Where a record came from."""

    position: dict[str, str | int]  # as shown in a reject
    received_at: int  # the broker's clock; for files, the wall clock
    forwarded: bool = False


class Batch(NamedTuple):
    records: Sequence[bytes | None]
    next_offset: int
    origin: Callable[[int], Origin]  # looks up a record's origin by index, which is seldom needed
    # Each record's user id and event, where the source has checked it already.
    decoded: tuple[Sequence[str], Sequence[Event | None]] | None = None


def partition_of(user_id: str, partitions: int) -> int:
    """The user's partition, by Kafka's standard partitioner."""
    return murmur2(user_id.encode(), partitions)


def heartbeat(time: int) -> bytes:
    return b'{"touchline_heartbeat":%d}' % time


def heartbeat_time(record: bytes | None) -> int | None:
    """The time in a heartbeat, or None for any other record."""
    match = _HEARTBEAT.fullmatch(record or b"")
    return int(match[1]) if match else None
