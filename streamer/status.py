"""The live summary, and how far it is behind the input."""

import logging

from touchline.streamer.engine.partition import META, OUTBOX, Position
from touchline.streamer.engine.stored_totals import read_totals
from touchline.streamer.identity import stored_identity
from touchline.streamer.kafka.admin import Admin
from touchline.streamer.kafka.clients import KafkaUnavailable
from touchline.streamer.settings import Settings
from touchline.streamer.stores.base import Store
from touchline.streamer.stores.connection import RedisConnection
from touchline.streamer.stores.redis import RedisStore
from touchline.streamer.summary import Summary, View, summarise
from touchline.streamer.totals import Totals

log = logging.getLogger(__name__)


class StatusReader:
    """Keeps its connections, for reading again and again."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        connection = RedisConnection(settings.redis.get_secret_value())
        self._store = RedisStore(connection, settings.namespace)
        self._admin: Admin | None = None
        if stored_identity(self._store) is None:
            log.warning("no worker has run in the namespace %r yet", settings.namespace)

    def read(self, view: View | None = None) -> tuple[Summary, Totals]:
        """The summary, whose `lag` is None while Kafka is out of reach, and its totals."""
        lag = None
        try:
            self._admin = self._admin or Admin(self._settings)
            lag = read_lag(self._store, self._admin)
        except KafkaUnavailable as problem:
            log.warning("the lag is unknown: %s", problem)
            self._admin = None
        totals = _live_totals(self._store)
        return summarise(totals, view) | {"lag": lag}, totals


def read_status(settings: Settings, view: View | None = None) -> Summary:
    return StatusReader(settings).read(view)[0]


def live_summary(store: Store, view: View | None = None) -> Summary:
    return summarise(_live_totals(store), view)


def _live_totals(store: Store) -> Totals:
    identity = stored_identity(store)
    return read_totals(store, identity.partitions if identity else 0)


def read_stream_time(store: Store, partitions: int) -> int | None:
    """The newest accepted timestamp of all partitions; None before the first."""
    states = (store.snapshot(number, (META,)) for number in range(partitions))
    newest = max(Position.of(state.tables[META]).time for state in states)
    return newest if newest >= 0 else None


def read_lag(store: Store, admin: Admin) -> int:
    """Input records not yet committed. At 0, a summary read afterwards and the feed are whole.

    A partition that has read everything, but still owes timeouts or deliveries, counts as one.
    """
    topic = admin.input_topic()
    if topic is None:
        return 0
    # Redis before Kafka, so that a record forwarded in between shows in one or the other.
    states = [store.snapshot(number, (META, OUTBOX)).tables for number in range(topic.partitions)]
    positions = [Position.of(state[META]) for state in states]
    newest = max(at.time for at in positions)
    firsts, ends = admin.first_offsets(topic.partitions), admin.end_offsets(topic.partitions)
    lag = 0
    for state, at, first, end in zip(states, positions, firsts, ends, strict=True):
        unread = end - (at.offset if state[META] else first)
        lag += max(unread, bool(state[OUTBOX]) or at.next_timeout < newest)
    return lag
