"""Where a committed message goes: to an output topic, or back to a partition of the input."""

from collections.abc import Iterable
from typing import NamedTuple

from touchline.streamer.events.batch import partition_of
from touchline.streamer.events.feed import CONTROL, EVENTS, Message


class Returning(NamedTuple):
    """A record for another partition of the input topic."""

    partition: int
    user_id: str | None  # the key of a forwarded event; a control message has none
    record: bytes | None


def route(messages: Iterable[Message], partitions: int) -> tuple[list[Message], list[Returning]]:
    """The messages for the output topics, and those for the input. Each list keeps its order."""
    published, returning = [], []
    for message in messages:
        topic, key, record = message
        if topic == EVENTS:
            returning.append(Returning(partition_of(key, partitions), key, record))
        elif topic == CONTROL:
            returning.append(Returning(int(key), None, record))
        else:
            published.append(message)
    return published, returning
