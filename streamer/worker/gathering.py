"""Gathering a worker's records into batches, so that conversions do not wait behind the rest.

Each partition in a turn has a fixed cost. A turn of only the partitions that have
a conversion is therefore far shorter, and the others lose nothing by a short wait.
"""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from confluent_kafka import Message

from touchline.streamer.events.control import PREFIX

LONGEST_WAIT = 0.15  # seconds
_BUSY = 2000  # records. From here on the fixed costs no longer count
_URGENT = b"conversion", PREFIX  # a wrong guess only changes how long a record waits


@dataclass
class Gathered:
    messages: list[Message] = field(default_factory=list)
    end: int = 0  # the partition's end, if it has been reached
    since: float = field(default_factory=time.monotonic)
    seen: int = 0  # the messages that were found not to be urgent

    def is_urgent(self) -> bool:
        text = b"".join([each.value() or b"" for each in self.messages[self.seen :]])
        self.seen = len(self.messages)
        return any(word in text for word in _URGENT)


class Gatherer(dict[int, Gathered]):
    def __missing__(self, number: int) -> Gathered:
        return self.setdefault(number, Gathered())

    def take_due(self, takes_all: bool) -> dict[int, Gathered]:
        due: Iterable[int] = self
        if not takes_all and sum(len(each.messages) for each in self.values()) < _BUSY:
            due = [number for number, each in self.items() if each.is_urgent()]
            # One at a time, so that no turn is long.
            oldest = next(iter(self), None)
            if oldest is not None and self[oldest].since < time.monotonic() - LONGEST_WAIT:
                due = {oldest, *due}
        return {number: self.pop(number) for number in list(due)}
