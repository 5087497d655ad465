"""Timers, kept as buckets of users' keys. A bucket spans some hours, and is named for its first.

A timer only says "look at this user then". It may be early or stale, so a touch that prolongs a
journey writes none: the timer is set again when it goes off.
"""

import heapq
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from touchline.models.journeys import HOUR, Ints
from touchline.streamer.events.times import NEVER
from touchline.streamer.events.user_ids import UserKey
from touchline.streamer.stores.base import Write

_SPAN = 6  # hours. Each bucket costs Redis about 200 bytes, and a worker reads it whole
_BUCKETS_PER_READ = 48
_TIMERS_PER_READ = 20_000

# An entry of a bucket's log is a zero byte and then timers, each due so long after the hour.
_TIMER = np.dtype([("low", "<u4"), ("high", "u1"), ("key", "V16")])
_START = b"\0"
_Bucket = tuple[Ints, NDArray[Any]]  # times in order, and their keys
_decode_format_1 = msgspec.msgpack.Decoder(list[tuple[int, UserKey]]).decode


class Timers:
    """One partition's timers of one kind. `name` is the table that lists their buckets."""

    def __init__(
        self,
        name: str,
        buckets: Iterable[str],
        read_logs: Callable[[list[str]], dict[str, list[bytes]]],
    ) -> None:
        self._name = name
        self._read_logs = read_logs
        # Each bucket's logs. Format 1 had one for every hour.
        self._logs: dict[int, list[int]] = {}
        for hour in map(int, buckets):
            self._logs.setdefault(hour - hour % _SPAN, []).append(hour)
        self._hours = sorted(self._logs)  # a heap
        self._buckets: dict[int, _Bucket | None] = dict.fromkeys(self._hours)  # None until read
        self._emptied: list[int] = []
        self._read_ahead = 1

    @property
    def earliest(self) -> int:
        """No timer is set for before this."""
        if not self._hours:
            return NEVER
        bucket = self._buckets[self._hours[0]]
        return self._hours[0] * HOUR if bucket is None else bucket[0].item(0)

    def pop_due(self, now: int, limit: int) -> list[UserKey]:
        """Take out the timers set for before `now`: up to `limit`, and any that tie with those."""
        users: list[UserKey] = []
        while self.earliest < now and len(users) < limit:
            hour = self._hours[0]
            if (bucket := self._buckets[hour]) is None:
                self._read_due_buckets(now)
                continue
            dues, keys = bucket
            last = dues.item(min(len(dues), limit - len(users)) - 1)
            count = int(dues.searchsorted(min(now, last + 1)))
            users += keys[:count].tolist()
            self._buckets[hour] = dues[count:], keys[count:]
            if count == len(dues):
                del self._buckets[heapq.heappop(self._hours)]
                self._emptied += self._logs.pop(hour)
        return users

    def save(self, keys: Sequence[UserKey], dues: Ints, write: Write) -> None:
        """Add to `write` the new timers, and the removal of buckets that have been used up."""
        write.drops += map(self._log, self._emptied)
        write.deletes[self._name] = list(map(str, self._emptied))
        self._emptied = []
        if not keys:
            return

        order, timers = dues.argsort(), np.empty(len(dues), _TIMER)
        dues, timers["key"] = dues[order], np.frombuffer(b"".join(keys), _TIMER["key"])[order]
        hours, later = np.divmod(dues, _SPAN * HOUR)
        timers["low"], timers["high"] = later, later >> 32
        cuts = [0, *((hours[1:] != hours[:-1]).nonzero()[0] + 1).tolist(), len(dues)]
        listed = write.sets[self._name] = {}
        for start, stop in pairwise(cuts):
            hour, new = hours.item(start) * _SPAN, timers[start:stop]
            write.appends[self._log(hour)] = _START + new.tobytes()
            if hour not in self._logs.setdefault(hour, []):
                listed[str(hour)] = b""
                self._logs[hour].append(hour)
            if hour not in self._buckets:
                heapq.heappush(self._hours, hour)
                self._buckets[hour] = None
            elif (bucket := self._buckets[hour]) is not None:
                at = bucket[0].searchsorted(dues[start:stop])
                self._buckets[hour] = (
                    np.insert(bucket[0], at, dues[start:stop]),
                    np.insert(bucket[1], at, new["key"]),
                )

    def _log(self, hour: int) -> str:
        return f"{self._name}:{hour}"

    def _read_due_buckets(self, now: int) -> None:
        """Read the first bucket and, while buckets are small, those due after it."""
        soonest = heapq.nsmallest(self._read_ahead, self._hours)
        hours = [hour for hour in soonest if hour * HOUR < now and self._buckets[hour] is None]
        names = [self._log(each) for hour in hours for each in self._logs[hour]]
        logs, count = self._read_logs(names), 0
        for hour in hours:
            parts = [_read(logs[self._log(each)], each) for each in self._logs[hour]]
            dues, keys = map(np.concatenate, zip(*parts, strict=True))
            order = dues.argsort()
            self._buckets[hour] = dues[order], keys[order]
            count += len(dues)
        self._read_ahead = max(1, min(_BUCKETS_PER_READ, _TIMERS_PER_READ * len(hours) // count))


def _read(log: list[bytes], hour: int) -> _Bucket:
    timers = np.frombuffer(b"".join(map(_timers_in, log)), _TIMER)
    return (timers["high"].astype(np.int64) << 32) + timers["low"] + hour * HOUR, timers["key"]


def _timers_in(entry: bytes) -> bytes:
    if entry.startswith(_START):
        return entry[1:]
    return np.array(
        [(due % HOUR, 0, key) for due, key in _decode_format_1(entry)], _TIMER
    ).tobytes()
