"""One source partition: the records that wait for their turn, and how far it is done."""

import re
from bisect import bisect_right
from collections import deque
from operator import itemgetter

from touchline.streamer.events.times import NEVER

TIMELESS = 0  # the time of a record that has no usable one, and so does not wait
_RECENT = 512
_OVERHEAD_BYTES = 400  # the memory that Python adds to each record held

Keyed = list[tuple[str | None, bytes]]


Entry = tuple[int, int, Keyed]  # a source record's time and offset, and what it gave
_TIME = itemgetter(0)


class Lane:
    """Buffers one source partition, from a committed offset and the metadata committed with it.

    A record dated weeks ahead holds the committed offset back for as long as it waits. The metadata
    says which later records were delivered, since sending them again would get them rejected.
    """

    def __init__(self, offset: int, metadata: str = "") -> None:
        self.position = offset
        self.end = NEVER  # the partition's end offset, when the broker was last asked
        self.held: list[Entry] = []  # by time, and then by offset
        self.held_bytes = 0
        self._recent: deque[int] = deque(maxlen=_RECENT)
        self._start = offset, metadata
        done = re.fullmatch(r"before offset (\d+) and time (\d+)", metadata)
        self._done_offset, self._done_time = map(int, done.groups()) if done else (0, 0)

    def add(self, entries: list[Entry], position: int) -> None:
        """Hold what was read up to `position`."""
        self.position = position
        self._recent.extend(filter(None, map(_TIME, entries)))  # less the TIMELESS
        if entries and entries[0][1] < self._done_offset:
            entries = [e for e in entries if e[1] >= self._done_offset or e[0] >= self._done_time]
        self.held += entries
        self.held.sort(key=_TIME)  # which is quick, as they are nearly in order
        self.held_bytes += _size(entries)

    def take(self, until: int) -> list[Entry]:
        taken = self.held[: bisect_right(self.held, until, key=_TIME)]
        del self.held[: len(taken)]
        self.held_bytes -= _size(taken)
        return taken

    @property
    def oldest(self) -> int:
        return self.held[0][0] if self.held else NEVER

    @property
    def is_caught_up(self) -> bool:
        return self.position >= self.end

    def reached(self) -> int:
        """Estimate the time read up to, as the lower quartile of recent times to ignore strays."""
        if self.is_caught_up:
            return NEVER
        if len(self._recent) < _RECENT or self.position < self._done_offset:
            return TIMELESS
        return sorted(self._recent)[_RECENT // 4]

    def mark(self) -> tuple[int, str]:
        """The offset and metadata to commit, once all that was taken is delivered."""
        if self.position < self._done_offset:
            return self._start
        if not self.held:
            return self.position, ""
        metadata = f"before offset {self.position} and time {self.oldest}"
        return min(map(itemgetter(1), self.held)), metadata


def _size(entries: list[Entry]) -> int:
    sizes = [len(records) * len(records[0][1]) for _, _, records in entries]
    return _OVERHEAD_BYTES * len(sizes) + sum(sizes)
