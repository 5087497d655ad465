"""The consumer of `ingest`: which topics this process reads, from where, and its commits."""

import logging
from collections.abc import Callable, Sequence

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from touchline.models.errors import TouchlineError
from touchline.streamer.ingest.lanes import Lane
from touchline.streamer.ingest.merging import Place
from touchline.streamer.kafka.admin import CONNECT_SECONDS, Admin
from touchline.streamer.kafka.clients import KafkaUnavailable
from touchline.streamer.kafka.records import (
    BATCH_RECORDS,
    CONSUMER_REQUIRED,
    CONSUMER_TUNING,
    FATAL_ERRORS,
)

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.1
_TUNING = CONSUMER_TUNING | {"max.partition.fetch.bytes": 1024 * 1024}


class Reader:
    """Reads whole topics, because the merge must see all of their partitions.

    The group member that is given a topic's first partition reads it all, and the others stand by.
    """

    def __init__(self, admin: Admin, group: str, on_revoke: Callable[[], None]) -> None:
        self.group = group
        self.pending: list[str] | None = None  # topics that were given, and are not yet started
        self.paused: set[Place] = set()
        self._admin = admin
        self._on_revoke = on_revoke
        self._committed: dict[Place, tuple[int, str]] = {}
        # The range assignor gives the first partitions of all topics to one member.
        required = CONSUMER_REQUIRED | {"group.id": group, "partition.assignment.strategy": "range"}
        self._consumer = admin.clients.make(Consumer, _TUNING, required)

    def join(self, topics: Sequence[str]) -> None:
        self._consumer.subscribe(list(topics), on_assign=self._given, on_revoke=self._taken)

    def start(self, skip_lost: bool) -> dict[Place, Lane]:
        """Read the pending topics from their committed offsets. Raises KafkaUnavailable."""
        places = [(t, n) for t in self.pending or () for n in range(self._admin.partition_count(t))]
        lanes: dict[Place, Lane] = {}
        if places:
            try:
                stored = self._consumer.committed(_partitions(places), CONNECT_SECONDS)
            except KafkaException as error:
                self.check(error.args[0], log.debug)
                raise self._admin.clients.unavailable() from None
            firsts, ends = self._admin.firsts_of(places), self._admin.ends_of(places)
            for at in stored:
                if at.error:
                    raise KafkaUnavailable(f"cannot read {self.group}'s offsets: {at.error}")
                place = at.topic, at.partition
                lanes[place] = self._lane(at, firsts[place], ends[place], skip_lost)
                lanes[place].end = ends[place]
        # Real offsets only: librdkafka may jump to a logical one again later.
        self._consumer.assign([TopicPartition(*at, lane.position) for at, lane in lanes.items()])
        self.pending, self._committed = None, {}
        return lanes

    def read(self) -> list[Message]:
        first = self._consumer.poll(_POLL_SECONDS)
        return [] if first is None else [first, *self._consumer.consume(BATCH_RECORDS, 0)]

    def pause(self, places: set[Place]) -> None:
        """Pause these partitions, and resume all others."""
        if places != self.paused:
            self._consumer.pause(_partitions(places - self.paused))
            self._consumer.resume(_partitions(self.paused - places))
            self.paused = places

    def commit(self, lanes: dict[Place, Lane]) -> bool:
        """Commit the offsets and wait. Returns False if Kafka is down or is rebalancing."""
        marks = {place: lane.mark() for place, lane in lanes.items()}
        if marks == self._committed or not marks:
            return True
        offsets = [
            TopicPartition(*place, offset, metadata) for place, (offset, metadata) in marks.items()
        ]
        try:
            errors = [at.error for at in self._consumer.commit(offsets=offsets, asynchronous=False)]
        except KafkaException as error:
            errors = [error.args[0]]
        for problem in filter(None, errors):
            self.check(problem, log.debug)
            return False
        self._committed = marks
        return True

    def check(self, error: KafkaError, tell: Callable[..., None] = log.warning) -> None:
        if error.fatal() or error.code() in FATAL_ERRORS:
            raise TouchlineError(f"the group {self.group} cannot read: {error.str()}")
        tell("Kafka: %s", error.str())

    def restart(self, topics: set[str]) -> None:
        self.pause(set())
        self._consumer.assign([])
        self.pending = sorted(topics)

    def close(self) -> None:
        self._consumer.close()

    def _lane(self, at: TopicPartition, first: int, end: int, skip_lost: bool) -> Lane:
        if first <= at.offset <= end:
            return Lane(at.offset, at.metadata or "")
        if at.offset >= 0:
            problem = (
                f"{at.topic} partition {at.partition} was read up to offset {at.offset}, but Kafka "
                f"now holds {first} to {end}: records were deleted, or the topic was made anew"
            )
            if not skip_lost:
                raise TouchlineError(f"{problem}. To go on from the first, add --skip-lost")
            log.warning("%s", problem)
        return Lane(first)

    def _given(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        consumer.assign([])
        self.pending = sorted(at.topic for at in partitions if at.partition == 0)

    def _taken(self, _: Consumer, __: list[TopicPartition]) -> None:
        self._on_revoke()
        self.pause(set())
        self.pending = None


def _partitions(places: Sequence[Place] | set[Place]) -> list[TopicPartition]:
    return [TopicPartition(*place) for place in places]
