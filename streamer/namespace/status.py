"""The live summary, and how far it is behind the input."""

import logging
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from touchline.models.incremental.effects import Effects
from touchline.models.markov.chain import Chain
from touchline.streamer.kafka.admin import Admin
from touchline.streamer.kafka.clients import KafkaUnavailable
from touchline.streamer.namespace.fingerprint import stored_fingerprint
from touchline.streamer.namespace.registry import Registry
from touchline.streamer.settings import FIXED_SETTINGS, Settings, checked_settings
from touchline.streamer.state.erasures import ERASING, SWEEPING
from touchline.streamer.state.partition import META, OUTBOX
from touchline.streamer.state.position import Position
from touchline.streamer.state.stored_totals import read_totals
from touchline.streamer.stores.base import Snapshot, Store
from touchline.streamer.stores.connection import RedisConnection
from touchline.streamer.stores.redis import RedisStore
from touchline.streamer.totals.columns import Columns
from touchline.streamer.totals.summary import Summary, View, summarise, summarise_with_chain
from touchline.streamer.totals.unseen import with_lead_in

log = logging.getLogger(__name__)

_OWED = (OUTBOX, ERASING, SWEEPING)


class Reading(NamedTuple):
    summary: Summary
    chain: Chain | None
    view: View  # under the namespace's settings
    totals: Columns
    effects: Effects | None


class StatusReader:
    """Keeps its connections, for reading again and again."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        connection = RedisConnection(settings.redis.get_secret_value())
        self._store = RedisStore(connection, settings.namespace)
        self._registry = Registry(connection, settings.namespace)
        self._admin: Admin | None = None
        if stored_fingerprint(self._store) is None:
            log.warning("no worker has run in the namespace %r yet", settings.namespace)

    def read(self, view: View, all_days: bool = False) -> Reading:
        """The summary's `lag` is None while Kafka is out of reach."""
        view = view.under(as_built(self._settings, self._store))
        # Before the totals, so that those hold all that the lag counts as read.
        progress = _progress(self._store, partitions := _partitions(self._store))
        with ThreadPoolExecutor(1) as meanwhile:
            lag = meanwhile.submit(self._ask_lag, progress)
            totals = read_totals(self._store, partitions, None if all_days else _days_read(view))
            effects = self._registry.active_effects()
            summary, chain = summarise_with_chain(totals, view, effects)
            return Reading(summary | {"lag": lag.result()}, chain, view, totals, effects)

    def _ask_lag(self, progress: list[Snapshot]) -> int | None:
        try:
            self._admin = self._admin or Admin(self._settings)
            return _lag(progress, self._admin)
        except KafkaUnavailable as problem:
            log.warning("the lag is unknown: %s", problem)
            self._admin = None
            return None


def live_summary(store: Store, view: View | None = None, effects: Effects | None = None) -> Summary:
    view = view or View()
    return summarise(read_totals(store, _partitions(store), _days_read(view)), view, effects)


def as_built(settings: Settings, store: Store) -> Settings:
    """With the fixed settings that the workers have, whatever the reader's own are."""
    if (fingerprint := stored_fingerprint(store)) is None:
        return settings
    fixed = checked_settings(fingerprint.settings)
    return settings.model_copy(update={name: getattr(fixed, name) for name in FIXED_SETTINGS})


def _days_read(view: View) -> range | None:
    """All days, where the summary speaks of the whole history."""
    is_wide = view.compare or view.on_touch_day or view.conversion
    return None if is_wide else with_lead_in(view.days)


def read_stream_time(store: Store, partitions: int) -> int | None:
    """The newest accepted timestamp of all partitions; None before the first."""
    states = (store.snapshot(number, (META,)) for number in range(partitions))
    newest = max(Position.of(state.tables[META]).stream_time for state in states)
    return newest if newest >= 0 else None


def read_lag(store: Store, admin: Admin) -> int:
    """Input records not yet committed. At 0, a summary read afterwards and the feed are whole.

    A partition that has read everything, but owes timeouts, deliveries or erasures, counts as one.
    """
    return _lag(_progress(store, _partitions(store)), admin)


def _partitions(store: Store) -> int:
    fingerprint = stored_fingerprint(store)
    return fingerprint.partitions if fingerprint else 0


def _progress(store: Store, partitions: int) -> list[Snapshot]:
    return [store.snapshot(number, (META, *_OWED)) for number in range(partitions)]


def _lag(progress: list[Snapshot], admin: Admin) -> int:
    """Redis is read before Kafka, so that a record forwarded in between shows in one of them."""
    topic = admin.input_topic()
    if topic is None:
        return 0
    states = [each.tables for each in progress[: topic.partitions]]
    states += [{name: {} for name in (META, *_OWED)}] * (topic.partitions - len(states))
    positions = [Position.of(state[META]) for state in states]
    newest = max(at.stream_time for at in positions)
    firsts, ends = admin.first_offsets(topic.partitions), admin.end_offsets(topic.partitions)
    lag = 0
    for state, at, first, end in zip(states, positions, firsts, ends, strict=True):
        unread = end - (at.offset if state[META] else first)
        lag += max(unread, any(map(state.get, _OWED)) or at.next_timeout < newest)
    return lag
