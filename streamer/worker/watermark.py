"""Watermarks, which tell a partition that its linked users' journeys may become final.

In a backlog, one partition may be weeks ahead of another that holds its users' anonymous events.
Those events are moved to the end of its log, and the users' journeys must still be there for them.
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
    """Works in rounds. A round records our partitions' stream times and every partition's end.

    Once all partitions are read to those ends and their outboxes are empty, every move that was
    due has been sent. The recorded times then go out as watermarks.
    """

    def __init__(self, store: Store, sender: Sender, admin: Admin) -> None:
        self._store, self._sender, self._admin = store, sender, admin
        self._times: dict[int, int] = {}  # our partitions' stream times when the round began
        self._unread: dict[int, int] = {}  # the end offsets of that moment, until each is reached
        self._sent: dict[int, int] = {}
        self._next_round = 0.0

    def advance(self, owned: Iterable[Partition]) -> None:
        """Begin a round if one is due, and finish the current one if its ends are reached."""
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
            for number, stream_time in self._times.items():
                message = encode_control(Watermark(b"", stream_time))
                self._sender.put(self._admin.input, None, message, number, FORWARDED_HEADER)
            self._sender.flush()
            self._sent |= self._times
            self._times, self._next_round = {}, time.monotonic() + _BETWEEN_ROUNDS

    def _last(self, partition: Partition) -> int:
        return max(partition.position.watermark, self._sent.get(partition.number, -1))
