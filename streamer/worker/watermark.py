"""Telling partitions when no more moves can be due to them, so that linked users can be let go.

In a backlog, one partition may be weeks ahead of another that holds its users' anonymous events.
Those come at the end of its log, and must still find the users' journeys.
"""

import time
from collections.abc import Iterable

from touchline.models.journeys import HOUR
from touchline.streamer.events.control import Watermark, encode_control
from touchline.streamer.kafka.admin import Admin
from touchline.streamer.kafka.records import FORWARDED_HEADER
from touchline.streamer.kafka.sender import Sender
from touchline.streamer.state.partition import META, OUTBOX, Partition, Position
from touchline.streamer.stores.base import Store

_BETWEEN_ROUNDS = 2.0  # seconds


class WatermarkSender:
    def __init__(self, store: Store, sender: Sender, admin: Admin) -> None:
        self._store, self._sender, self._admin = store, sender, admin
        self._times: dict[int, int] = {}  # of our partitions, when the round began
        self._unread: dict[int, int] = {}  # the ends of all partitions then, until they are passed
        self._sent: dict[int, int] = {}
        self._next_round = 0.0

    def advance(self, owned: Iterable[Partition]) -> None:
        """Begin a round, or end it once all that the topic held then is read and passed on."""
        if not self._times and time.monotonic() >= self._next_round:
            due = [
                p
                for p in owned
                if p.position.has_links and p.position.stream_time > HOUR + self._last(p)
            ]
            if due:
                self._unread = dict(enumerate(self._admin.end_offsets(due[0].count)))
                self._times = {
                    partition.number: partition.position.stream_time for partition in due
                }
        for number, end in list(self._unread.items()):
            state = self._store.snapshot(number, (META, OUTBOX)).tables
            if state[OUTBOX] or Position.of(state[META]).offset < end:
                return
            del self._unread[number]
        if self._times:
            for number, settled in self._times.items():
                message = encode_control(Watermark(b"", settled))
                self._sender.put(self._admin.input, None, message, number, FORWARDED_HEADER)
            self._sender.flush()
            self._sent |= self._times
            self._times, self._next_round = {}, time.monotonic() + _BETWEEN_ROUNDS

    def _last(self, partition: Partition) -> int:
        return max(partition.position.watermark, self._sent.get(partition.number, -1))
