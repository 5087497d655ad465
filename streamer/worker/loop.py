"""The worker: reads its share of the input topic and drives the processor."""

import logging
import threading
import time
from contextlib import suppress
from itertools import filterfalse, groupby

from confluent_kafka import (
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)

from touchline.models.errors import TouchlineError
from touchline.streamer.events.batch import Batch
from touchline.streamer.kafka.backoff import Stopped
from touchline.streamer.kafka.records import (
    BATCH_BYTES,
    BATCH_RECORDS,
    CONSUMER_REQUIRED,
    CONSUMER_TUNING,
    FATAL_ERRORS,
    to_batch,
)
from touchline.streamer.monitoring.monitor import Monitor
from touchline.streamer.monitoring.server import serving
from touchline.streamer.settings import Settings
from touchline.streamer.worker.gathering import Gatherer
from touchline.streamer.worker.processor import Processor

log = logging.getLogger(__name__)

_POLL_SECONDS, _QUIET_SECONDS = 0.1, 0.02
_MANY_BYTES = 1024 * 1024
_MIRROR_SECONDS = 1.0


def run_worker(settings: Settings, stop: threading.Event, skip_lost: bool = False) -> None:
    """Work until `stop` is set. Raises TouchlineError when going on would be wrong."""
    monitor = Monitor()
    with serving(settings.metrics, monitor), suppress(Stopped):
        Worker(settings, stop, monitor, skip_lost).run()


class Worker:
    def __init__(
        self, settings: Settings, stop: threading.Event, monitor: Monitor, skip_lost: bool = False
    ) -> None:
        self._stop = stop
        self._monitor = monitor
        self._processor = Processor(settings, stop, monitor, skip_lost)
        self._loaded = self._processor.partitions
        self._assigned = monitor.assigned
        self._fetched: set[int] = set()  # those of them that the consumer has been told to read
        self._gathered = Gatherer()
        self._mirrored: dict[int, int] = {}
        self._next_mirror = 0.0
        admin = self._processor.admin
        self._topic, self._clients, self._failures = admin.input, admin.clients, 0
        required = CONSUMER_REQUIRED | {"group.id": admin.group, "on_commit": self._on_mirrored}
        self._consumer = admin.clients.make(Consumer, CONSUMER_TUNING, required)

    def run(self) -> None:
        self._consumer.subscribe(
            [self._topic], on_assign=self._on_assign, on_revoke=self._on_revoke
        )
        log.info("reading %s", self._topic)
        try:
            while not self._stop.is_set():
                self._processor.process(self._unbroken(self._read()))
                self._load_assigned()
                self._monitor.on_turn(self._loaded.keys() >= self._assigned)
                if time.monotonic() >= self._next_mirror:
                    self._mirror_offsets()
        finally:
            self._processor.close()
            self._mirror_offsets()
            self._consumer.close()

    def _read(self) -> dict[int, Batch]:
        """Read all that has arrived, so that batches grow with the backlog and need no tuning."""
        first = self._consumer.poll(_QUIET_SECONDS if self._gathered else _POLL_SECONDS)
        arrived, count, size = [] if first is None else [first], 0, 0
        while arrived:
            count, size = count + len(arrived), size + sum(map(len, arrived))
            if any(map(Message.error, arrived)):
                arrived = list(filterfalse(self._is_signal, arrived))
            for number, run in groupby(arrived, Message.partition):
                self._gathered[number or 0].messages += run
            has_room = count < BATCH_RECORDS and size < BATCH_BYTES
            arrived = (
                self._consumer.consume(min(BATCH_RECORDS - count, 4 * count), 0) if has_room else []
            )

        batches = {}
        for number, due in self._gathered.take_due(first is None or size > _MANY_BYTES).items():
            after_last = (due.messages[-1].offset() or 0) + 1 if due.messages else 0
            next_offset = max(after_last, due.end)
            if number in self._loaded and next_offset > self._loaded[number].position.offset:
                batches[number] = to_batch(due.messages, next_offset)
        return batches

    def _is_signal(self, message: Message) -> bool:
        """Act on a message that is no record, and return True for it."""
        if (error := message.error()) is None:
            return False
        if error.code() == KafkaError._PARTITION_EOF:
            # Past any transaction markers, which have offsets but are never delivered.
            self._gathered[message.partition() or 0].end = message.offset() or 0
        else:
            self._on_error(error, message.partition())
        return True

    def _unbroken(self, batches: dict[int, Batch]) -> dict[int, Batch]:
        """After a new leader or a lost connection, other records may have the offsets we know."""
        failures, self._failures = self._failures, self._clients.failures
        for number, partition in list(self._loaded.items()):
            batch, last = batches.get(number), partition.position.bookmark
            newest = batch.bookmark(-1) if batch and batch.records and batch.bookmark else last
            if failures < self._failures or (
                last and newest and newest.leader_epoch != last.leader_epoch
            ):
                self._processor.check_log(number)
        return {number: batch for number, batch in batches.items() if number in self._loaded}

    def _load_assigned(self) -> None:
        for number in sorted(self._assigned - self._loaded.keys()):
            self._gathered.pop(number, None)
            offset = self._processor.load(number)
            if offset is None:
                continue
            start = TopicPartition(self._topic, number, offset)
            try:
                if number in self._fetched:
                    # This also throws away what was fetched from the old position.
                    self._consumer.seek(start)
                else:
                    self._consumer.incremental_assign([start])
                    self._fetched.add(number)
            except KafkaException:  # the partition is just starting, or just leaving
                del self._loaded[number]

    def _stop_fetching(self, numbers: set[int]) -> None:
        stopped = [TopicPartition(self._topic, number) for number in numbers & self._fetched]
        self._fetched -= numbers
        self._consumer.incremental_unassign(stopped)

    def _on_error(self, error: KafkaError, number: int | None) -> None:
        if error.code() in (KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION):
            if number in self._loaded:
                del self._loaded[number]  # loading it finds out what was lost
            if number in self._fetched:
                # The error has stopped the partition's fetcher, and a seek does not start it.
                self._stop_fetching({number})
        elif error.fatal() or error.code() in FATAL_ERRORS:
            raise TouchlineError(f"cannot read {self._topic}: {error.str()}")
        else:
            log.warning("Kafka: %s", error.str())

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        numbers = {partition.partition for partition in partitions}
        if 0 in numbers:
            self._monitor.namespace_metrics.clear()  # from the last time that it led
        self._assigned |= numbers
        # Assign nothing until Redis has given the offsets. Waiting at the end instead is unsafe:
        # librdkafka repeats a look-up of the end that a seek has overtaken, and then jumps there.
        consumer.incremental_assign([])
        self._monitor.has_joined = True
        if partitions:
            log.info("assigned partitions %s", sorted(self._assigned))

    def _on_revoke(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        self._stop_fetching({partition.partition for partition in partitions})
        for partition in partitions:
            self._assigned.discard(partition.partition)
            self._loaded.pop(partition.partition, None)
            self._gathered.pop(partition.partition, None)
            self._mirrored.pop(partition.partition, None)

    def _mirror_offsets(self) -> None:
        """Copy offsets to Kafka, for lag tools and to notice lost state. We never seek to them."""
        self._next_mirror = time.monotonic() + _MIRROR_SECONDS
        moved = [
            TopicPartition(self._topic, number, partition.position.offset)
            for number, partition in self._loaded.items()
            if partition.position.offset != self._mirrored.get(number)
        ]
        if moved:
            with suppress(KafkaException):
                self._consumer.commit(offsets=moved, asynchronous=True)

    def _on_mirrored(self, error: KafkaError | None, partitions: list[TopicPartition]) -> None:
        if error is None:
            self._mirrored |= {at.partition: at.offset for at in partitions}
