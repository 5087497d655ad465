"""Heartbeats, which carry the namespace's stream time to partitions with nothing to read."""

import time
from collections.abc import Iterable

from touchline.streamer.events.control import heartbeat
from touchline.streamer.events.times import NEVER
from touchline.streamer.kafka.sender import Sender
from touchline.streamer.state.partition import META, Partition
from touchline.streamer.state.position import Position
from touchline.streamer.stores.base import Store

_RESEND_SECONDS = 5.0


class Heartbeats:
    def __init__(self, store: Store, sender: Sender, topic: str) -> None:
        self._store = store
        self._sender = sender
        self._topic = topic
        self._seen: dict[int, int] = {}  # each partition's offset at the last look
        self._sent: dict[int, tuple[int, float]] = {}  # its offset at the last heartbeat, and when

    def send_where_due(self, owned: Iterable[Partition]) -> None:
        """Send one to each partition that has not moved since the last call and needs it."""
        now, idle = time.monotonic(), []
        for partition in owned:
            number, at = partition.number, partition.position
            sent_offset, sent_at = self._sent.get(number, (-1, now))
            is_on_its_way = sent_offset == at.offset and now - sent_at < _RESEND_SECONDS
            if (
                self._seen.get(number) == at.offset
                and at.next_timeout < NEVER
                and not is_on_its_way
            ):
                idle.append(partition)
            self._seen[number] = at.offset
        if not idle:
            return
        states = (self._store.snapshot(number, (META,)) for number in range(idle[0].count))
        newest = max(Position.of(state.tables[META]).stream_time for state in states)
        for partition in idle:
            if partition.position.next_timeout < newest:
                self._sender.put(self._topic, None, heartbeat(newest), partition.number)
                self._sent[partition.number] = partition.position.offset, now
        self._sender.flush()
