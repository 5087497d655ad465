"""Where a committed message goes: to an output topic, or back to a partition of the input."""

from collections.abc import Iterable

from touchline.streamer.events.feed import CONTROL, Message


def route(messages: Iterable[Message]) -> tuple[list[Message], list[tuple[int, bytes | None]]]:
    """The messages to publish, and the control records with their partitions, each in order."""
    published, control = [], []
    for message in messages:
        if message[0] == CONTROL:
            control.append((int(message[1]), message[2]))
        else:
            published.append(message)
    return published, control
