"""The commit protocol: what any runtime does with the records that it has read.

Redis holds the truth, input offset included. A runtime calls `load` for a partition, reads it from
the offset returned, and hands the records to `process`. When a partition is no longer in
`partitions`, the runtime polls Kafka (it may have lost it) and starts over with `load`.
"""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from touchline.models.bundle import ModelBundle
from touchline.models.errors import TouchlineError
from touchline.streamer.engine.engine import Engine
from touchline.streamer.engine.warming import warm_up
from touchline.streamer.events.batch import Batch
from touchline.streamer.kafka.admin import Admin
from touchline.streamer.kafka.backoff import OUTAGES, Stopped
from touchline.streamer.kafka.clients import KafkaUnavailable
from touchline.streamer.kafka.ranges import RangeReader
from touchline.streamer.kafka.sender import Sender
from touchline.streamer.monitoring.background import Background
from touchline.streamer.monitoring.instruments import Instruments, TimedStore
from touchline.streamer.monitoring.monitor import Monitor, WatchedBackoff
from touchline.streamer.monitoring.reporter import Reporter
from touchline.streamer.namespace.fingerprint import Fingerprint
from touchline.streamer.namespace.opening import open_namespace, open_partition
from touchline.streamer.namespace.registry import Registry
from touchline.streamer.namespace.serving import ServingModel
from touchline.streamer.settings import Settings
from touchline.streamer.state.partition import Partition, require_current
from touchline.streamer.stores.base import Fenced
from touchline.streamer.stores.connection import RedisConnection
from touchline.streamer.worker.continuity import is_whole, resume_offset
from touchline.streamer.worker.heartbeats import Heartbeats
from touchline.streamer.worker.outbox import Outbox
from touchline.streamer.worker.settling import Settler
from touchline.streamer.worker.sweeping import Sweeper

log = logging.getLogger(__name__)

_HEARTBEAT_SECONDS = 0.25
_TOPIC_CHECK_SECONDS = 5
_UPKEEP_SECONDS = 0.25
_PROBE_SECONDS = 5
_SLOW_DELIVERY_SECONDS = 3
_STARTING_ATTEMPTS = 6  # a topic that was just made takes a moment to answer


class Processor:
    """Runs the engine on Redis. It fails if it cannot connect, and waits out later outages."""

    def __init__(
        self, settings: Settings, stop: threading.Event, monitor: Monitor, skip_lost: bool
    ) -> None:
        self._settings, self._skip_lost = settings, skip_lost
        self.partitions: dict[int, Partition] = {}
        self.backoff = WatchedBackoff(stop, monitor)
        self._monitor, self._instruments = monitor, Instruments(monitor.metrics)
        connection = RedisConnection(settings.redis.get_secret_value())
        self.admin = admin = Admin(settings)
        connection.require_safe_server(settings.namespace)
        self.fingerprint = Fingerprint.of(settings, admin.create_missing_topics())
        self._store = TimedStore(connection, settings.namespace, monitor.metrics)
        opening = partial(open_namespace, self._store, admin, self.fingerprint, settings, skip_lost)
        self.backoff.retry(opening, _STARTING_ATTEMPTS)

        registry = Registry(connection, settings.namespace)
        self._model = ServingModel(registry, settings)
        warm_up(settings)
        self._engine = Engine(settings, on_commit=self._instruments.on_commit)
        self._engine.scorer.run_model = self._instruments.run_model
        self._score_with(self._model.current())
        if self._engine.scorer.model is None and self._model.refusal:
            raise TouchlineError(self._model.refusal)
        self.backoff.retry(lambda: registry.declare(settings))

        self._sender = Sender(admin.clients, self._on_slow_delivery)
        self._outbox = Outbox(self._store, self._sender, admin)
        self._heartbeats = Heartbeats(self._store, self._sender, admin.input)
        self._reader = RangeReader(admin, _PROBE_SECONDS)
        self._next_heartbeats = 0.0
        self._background = Background()
        self._background.repeat(_TOPIC_CHECK_SECONDS, self._watch_kafka)
        for kind in (Settler, Sweeper):
            chore = kind(
                self._store,
                Sender(admin.clients, self._while_open),
                admin,
                self.fingerprint.partitions,
            )
            self._background.repeat(_UPKEEP_SECONDS, partial(self._if_leading, chore))
        self._reporter = Reporter(settings, self.fingerprint.partitions, connection, admin, monitor)
        monitor.metrics.partitions.set_function(lambda: len(self.partitions))
        monitor.metrics.outbox.set_function(lambda: self._outbox.undelivered)

    def load(self, number: int) -> int | None:
        """Load a partition. Returns the offset to read from, or None if the caller must retry."""
        if number >= self.fingerprint.partitions:
            self.backoff.retry(self.check_topic)
        with self._dropping_on_doubt(number):
            partition = open_partition(
                self._store, self.admin, self.fingerprint, self._settings, number
            )
            if (offset := self._resume_offset(partition)) is not None:
                partition.skip_to(offset)
            # What a predecessor committed may not have reached Kafka.
            while partition.undelivered:
                self._outbox.publish(partition.undelivered.pop(0))
            self._score_with(self._model.current())
            for entry in self._engine.run_timers(partition):
                self._outbox.publish(entry)
            self.partitions[number] = partition
            return partition.position.offset
        return None

    def process(self, batches: dict[int, Batch]) -> None:
        """Process a batch for each of some loaded partitions. Call it often, with none if idle."""
        if batches:
            with self._monitor.metrics.batch.time():
                self._commit(batches)
        # Last: messages leave the store once Kafka has them. No more input is read until then.
        self.backoff.retry(self._outbox.flush)
        self._instruments.on_delivered()

        self._background.raise_failure()
        if time.monotonic() >= self._next_heartbeats:
            self.backoff.retry(self._keep_time)
            self._next_heartbeats = time.monotonic() + _HEARTBEAT_SECONDS

    def check_log(self, number: int) -> None:
        """Unload a partition if Kafka may have lost records that were read from it."""
        with self._dropping_on_doubt(number):
            at = self.partitions[number].position
            if not is_whole(self.admin, self._reader, number, at):
                del self.partitions[number]

    def check_topic(self) -> None:
        self.fingerprint.require_topic(self.admin.input_topic())

    def close(self) -> None:
        self._background.close()
        self._reporter.close()
        self._reader.close()

    def _commit(self, batches: dict[int, Batch]) -> None:
        # Models change only between batches.
        self._score_with(self.backoff.retry(self._model.current))
        with self._dropping_on_doubt(*batches):
            # Only what is committed is published.
            for entry in self._engine.run(
                {self.partitions[n]: each for n, each in batches.items()}
            ):
                self._outbox.publish(entry)

    def _resume_offset(self, partition: Partition) -> int | None:
        self.check_topic()
        number, at = partition.number, partition.position
        return resume_offset(self.admin, self._reader, number, at, self._skip_lost)

    def _if_leading(self, chore: Settler | Sweeper) -> None:
        if 0 in self.partitions:
            chore.advance()

    def _while_open(self, _: float) -> None:
        if self._background.is_closed:
            raise Stopped

    def _score_with(self, model: ModelBundle | None) -> None:
        self._engine.scorer.model = model
        self._instruments.on_model(model)

    @contextmanager
    def _dropping_on_doubt(self, *numbers: int) -> Iterator[None]:
        try:
            yield
        except (Fenced, *OUTAGES) as problem:
            for number in numbers:
                self.partitions.pop(number, None)
            if isinstance(problem, Fenced):
                log.info(
                    "the state has changed in Redis; loading partitions %s again", sorted(numbers)
                )
            else:
                self.backoff.wait(problem)

    def _keep_time(self) -> None:
        """Notice state that was rewound or flushed while idle, and send the heartbeats due."""
        with self._dropping_on_doubt(*self.partitions):
            require_current(self.partitions.values())
        self._heartbeats.send_where_due(self.partitions.values())

    def _watch_kafka(self) -> None:
        try:
            self.check_topic()
        except KafkaUnavailable:
            self._monitor.kafka_answers = False
        else:
            self._monitor.kafka_answers = True

    def _on_slow_delivery(self, waited: float) -> None:
        if waited >= _SLOW_DELIVERY_SECONDS:
            self.backoff.wait(self.admin.clients.unavailable())
