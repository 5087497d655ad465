"""Committed messages on their way to Kafka. They leave the store only once they are delivered."""

from collections import defaultdict

from touchline.streamer.events import feed
from touchline.streamer.events.condensing import condensed
from touchline.streamer.events.routing import route
from touchline.streamer.kafka.admin import Admin
from touchline.streamer.kafka.records import FORWARDED_HEADER
from touchline.streamer.kafka.sender import Sender
from touchline.streamer.state.partition import OUTBOX, OutboxEntry
from touchline.streamer.stores.base import Store

MAX_UNDELIVERED = 50_000
_FRAMING_BYTES = 1024  # for a record's key and its batch's header


class Outbox:
    def __init__(self, store: Store, sender: Sender, admin: Admin) -> None:
        self._store = store
        self._sender = sender
        self._topics = admin.topics
        self._limits = {
            suffix: admin.size_limits[name] - _FRAMING_BYTES
            for suffix, name in admin.topics.items()
        }
        self._names: dict[int, list[str]] = defaultdict(list)
        self.undelivered = 0

    def publish(self, entry: OutboxEntry) -> None:
        """Start sending an entry. Blocks, and so pauses input, when too much is undelivered."""
        if not entry.messages:
            return
        topics, (published, control) = self._topics, route(entry.messages)
        limits = self._limits
        self._sender.put_all(
            (topics[suffix], key, condensed(value, limits[suffix]))
            if value and len(value) > limits[suffix]
            else (topics[suffix], key, value)
            for suffix, key, value in published
        )
        for partition, record in control:
            self._sender.put(topics[feed.EVENTS], None, record, partition, FORWARDED_HEADER)
        self._names[entry.partition].append(entry.name)
        self.undelivered += len(entry.messages)
        if self.undelivered > MAX_UNDELIVERED:
            self.flush()

    def flush(self) -> None:
        """Wait for delivery, then delete our entries by name, so that a new owner's are kept."""
        if not self._names:
            return
        self._sender.flush()
        self.undelivered = 0
        self._store.discard(OUTBOX, self._names)
        self._names.clear()
