"""Timers, kept as hourly buckets of users' keys.

A timer only says "look at this user then". It may be early or stale, so a touch that prolongs a
journey writes none: the timer is set again when it goes off.
"""

import heapq
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from operator import itemgetter

import msgspec

from touchline.models.journeys import HOUR
from touchline.streamer.events.times import NEVER
from touchline.streamer.events.user_ids import UserKey
from touchline.streamer.stores.base import Write

_BUCKETS_PER_READ = 48
_TIMERS_PER_READ = 20_000

_Timer = tuple[int, UserKey]
_due, _user = itemgetter(0), itemgetter(1)
_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(list[_Timer]).decode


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
        self._hours = sorted(map(int, buckets))  # a heap
        # Each in order of time, or None until it is read.
        self._buckets: dict[int, list[_Timer] | None] = dict.fromkeys(self._hours)
        self._emptied: list[int] = []
        self._read_ahead = 1

    @property
    def earliest(self) -> int:
        """No timer is set for before this."""
        if not self._hours:
            return NEVER
        timers = self._buckets[self._hours[0]]
        return self._hours[0] * HOUR if timers is None else timers[0][0]

    def pop_due(self, now: int, limit: int) -> list[UserKey]:
        """Take out up to `limit` of the timers set for before `now`."""
        users: list[UserKey] = []
        while self.earliest < now and len(users) < limit:
            hour = self._hours[0]
            timers = self._buckets[hour]
            if timers is None:
                self._read_due_buckets(now)
                continue
            count = min(bisect_left(timers, now, key=_due), limit - len(users))
            users += map(_user, timers[:count])
            del timers[:count]
            if not timers:
                del self._buckets[heapq.heappop(self._hours)]
                self._emptied.append(hour)
        return users

    def save(self, new_timers: Mapping[UserKey, int], write: Write) -> None:
        """Add to `write` the new timers, and the removal of buckets that have been used up."""
        write.drops += map(self._log, self._emptied)
        write.deletes[self._name] = list(map(str, self._emptied))
        self._emptied = []

        buckets: dict[int, list[_Timer]] = defaultdict(list)
        for key, due in new_timers.items():
            buckets[due // HOUR].append((due, key))
        listed = write.sets[self._name] = {}
        for hour, timers in buckets.items():
            write.appends[self._log(hour)] = _encode(timers)
            if hour not in self._buckets:
                listed[str(hour)] = b""
                heapq.heappush(self._hours, hour)
                self._buckets[hour] = None
            elif (waiting := self._buckets[hour]) is not None:
                for timer in timers:
                    insort(waiting, timer, key=_due)

    def _log(self, hour: int) -> str:
        return f"{self._name}:{hour}"

    def _read_due_buckets(self, now: int) -> None:
        """Read the first bucket and, while buckets are small, those due after it."""
        soonest = heapq.nsmallest(self._read_ahead, self._hours)
        hours = [hour for hour in soonest if hour * HOUR < now and self._buckets[hour] is None]
        logs, count = self._read_logs([self._log(hour) for hour in hours]), 0
        for hour in hours:
            timers = chain.from_iterable(map(_decode, logs[self._log(hour)]))
            self._buckets[hour] = in_order = sorted(timers, key=_due)
            count += len(in_order)
        self._read_ahead = max(1, min(_BUCKETS_PER_READ, _TIMERS_PER_READ * len(hours) // count))
