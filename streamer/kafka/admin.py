"""A namespace's topics and their offsets."""

import logging
import time
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

from confluent_kafka import (
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic, OffsetSpec, ResourceType  # type: ignore[attr-defined]

from touchline.models.errors import TouchlineError
from touchline.streamer.events import feed
from touchline.streamer.kafka.clients import MAX_MESSAGE_BYTES, Clients, KafkaUnavailable
from touchline.streamer.kafka.topic_rules import USUAL_MESSAGE_BYTES, check_topic
from touchline.streamer.settings import Settings

log = logging.getLogger(__name__)

CONNECT_SECONDS = 5
_REQUEST_SECONDS = 15
_SUFFIXES = (feed.EVENTS, feed.ATTRIBUTIONS, feed.TIMEOUTS, feed.CHANNELS, feed.REJECTS)
_NOT_LEADER = KafkaError.NOT_LEADER_FOR_PARTITION
_CAPPED = (KafkaError.POLICY_VIOLATION, KafkaError.INVALID_CONFIG)
_DENIED = (
    KafkaError.INVALID_CONFIG,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.INVALID_REPLICATION_FACTOR,
    KafkaError.POLICY_VIOLATION,
    KafkaError.TOPIC_EXCEPTION,
)


class InputTopic(NamedTuple):
    id: str
    partitions: int


class Admin:
    """Connects when made. Every call blocks, and may raise KafkaUnavailable."""

    def __init__(self, settings: Settings) -> None:
        self.clients = Clients(settings)
        self.topics = {suffix: f"{settings.namespace}.{suffix}" for suffix in _SUFFIXES}
        self.input = self.topics[feed.EVENTS]
        self.group = f"{settings.namespace}.workers"
        self.size_limits = dict.fromkeys(self.topics.values(), USUAL_MESSAGE_BYTES)  # of a record
        self._settings = settings
        self._client = self.clients.make(AdminClient, {}, {})
        self._connect()

    def create_missing_topics(self) -> InputTopic:
        """Raises TouchlineError for one that is there already, and cannot be used as it is."""
        missing = [name for name in self.topics.values() if self._describe(name) is None]
        # A cluster may cap the size of records, and then refuses a topic that asks for more.
        if refused := self._create(missing, {"max.message.bytes": str(MAX_MESSAGE_BYTES)}, _CAPPED):
            self._create(refused, {}, ())
        configs = self._configs([name for name in self.topics.values() if name not in missing])
        for suffix, name in self.topics.items():
            check_topic(suffix, name, configs.get(name, {}), self._settings)
            if name in missing and name not in refused:
                self.size_limits[name] = MAX_MESSAGE_BYTES
            elif size := configs.get(name, {}).get("max.message.bytes"):
                self.size_limits[name] = min(int(size), MAX_MESSAGE_BYTES)
        deadline = time.monotonic() + _REQUEST_SECONDS
        while (topic := self.input_topic()) is None:
            if time.monotonic() > deadline:
                raise KafkaUnavailable(f"Kafka has not finished creating {self.input}; try again")
            time.sleep(0.05)
        return topic

    def input_topic(self) -> InputTopic | None:
        return self.topic(self.input)

    def topic(self, name: str) -> InputTopic | None:
        found = self._describe(name)
        return found and InputTopic(str(found.topic_id), len(found.partitions))

    def partition_count(self, topic: str) -> int:
        """Return a topic's number of partitions, or 0 if there is no such topic."""
        found = self._describe(topic)
        return len(found.partitions) if found else 0

    def firsts_of(self, places: list[tuple[str, int]]) -> dict[tuple[str, int], int]:
        """Return the first offset of each (topic, partition)."""
        return self._offsets_of(places, OffsetSpec.earliest())  # type: ignore[no-untyped-call]

    def ends_of(self, places: list[tuple[str, int]]) -> dict[tuple[str, int], int]:
        return self._offsets_of(places, OffsetSpec.latest())  # type: ignore[no-untyped-call]

    def first_offsets(self, partitions: int) -> list[int]:
        return self._offsets(partitions, OffsetSpec.earliest())  # type: ignore[no-untyped-call]

    def end_offsets(self, partitions: int) -> list[int]:
        return self._offsets(partitions, OffsetSpec.latest())  # type: ignore[no-untyped-call]

    def offsets_at(self, partitions: int, time: int) -> list[int]:
        """The first offsets stamped at or after `time`; the end where there is none."""
        ends = self.end_offsets(partitions)
        found = self._offsets(partitions, OffsetSpec.for_timestamp(-(-time // 1000)))
        return [end if offset < 0 else offset for offset, end in zip(found, ends, strict=True)]

    def group_offsets(self, partitions: int) -> list[int]:
        """Return the offsets that workers have copied to Kafka; negative where there is none."""
        request = ConsumerGroupTopicPartitions(self.group, self._partitions(partitions))
        futures = self._client.list_consumer_group_offsets(
            [request], request_timeout=_REQUEST_SECONDS
        )
        found = self._result(futures[self.group], f"read the offsets of {self.group}")
        return [at.offset for at in sorted(found.topic_partitions, key=lambda at: at.partition)]

    def has_workers(self) -> bool:
        groups = self._client.describe_consumer_groups(
            [self.group], request_timeout=_REQUEST_SECONDS
        )
        found = self._result(
            groups[self.group], f"describe {self.group}", KafkaError.GROUP_ID_NOT_FOUND
        )
        return bool(found and found.members)

    def _connect(self) -> None:
        deadline = time.monotonic() + CONNECT_SECONDS
        while True:
            try:
                self._client.describe_cluster(request_timeout=1).result()
            except KafkaException:
                self._client.poll(0)
                if self.clients.denied or time.monotonic() > deadline:
                    raise self.clients.unavailable() from None
            else:
                return

    def _describe(self, name: str) -> Any:
        topics = TopicCollection([name])
        future = self._client.describe_topics(topics, request_timeout=_REQUEST_SECONDS)[name]
        return self._result(future, f"describe {name}", KafkaError.UNKNOWN_TOPIC_OR_PART)

    def _create(
        self, names: list[str], config: dict[str, str], may_fail: Sequence[int]
    ) -> list[str]:
        """Returns those that failed in one of those ways."""
        topics = [self._new_topic(name, config) for name in names]
        created = (
            self._client.create_topics(topics, request_timeout=_REQUEST_SECONDS) if names else {}
        )
        failed = []
        for name, future in created.items():
            if (error := future.exception()) and error.args[0].code() in may_fail:
                failed.append(name)
            else:
                self._result(future, f"create {name}", KafkaError.TOPIC_ALREADY_EXISTS)
        return failed

    def _configs(self, names: list[str]) -> dict[str, dict[str, str]]:
        topics = [ConfigResource(ResourceType.TOPIC, name) for name in names]
        asked = (
            self._client.describe_configs(topics, request_timeout=_REQUEST_SECONDS) if names else {}
        )
        configs = {}
        for topic, future in asked.items():
            action, denied = (
                f"read the settings of {topic.name}",
                KafkaError.TOPIC_AUTHORIZATION_FAILED,
            )
            if (found := self._result(future, action, denied)) is None:
                log.warning("this user may not %s; make sure that it is not compacted", action)
            configs[topic.name] = {k: e.value for k, e in (found or {}).items() if e.value}
        return configs

    def _new_topic(self, name: str, config: dict[str, str]) -> NewTopic:
        config = config | {
            "cleanup.policy": "delete",
            "retention.ms": str(self._settings.retention // 1000),
            "message.timestamp.type": "LogAppendTime",
        }
        busy = name not in (self.topics[feed.CHANNELS], self.topics[feed.REJECTS])
        return NewTopic(name, self._settings.partitions if busy else 1, config=config)

    def _partitions(self, count: int) -> list[TopicPartition]:
        return [TopicPartition(self.input, number) for number in range(count)]

    def _offsets(self, count: int, spec: OffsetSpec) -> list[int]:
        return list(self._offsets_of([(self.input, n) for n in range(count)], spec).values())

    def _offsets_of(
        self, places: list[tuple[str, int]], spec: OffsetSpec
    ) -> dict[tuple[str, int], int]:
        """Waits a little for a partition that has no leader, as just after it is made."""
        deadline = time.monotonic() + CONNECT_SECONDS
        while places and None in (found := self._ask_offsets(places, spec)).values():
            if time.monotonic() > deadline:
                raise KafkaUnavailable(f"a partition of {places[0][0]} has no leader")
            time.sleep(0.05)
        return {place: found[place].offset for place in places}

    def _ask_offsets(
        self, places: list[tuple[str, int]], spec: OffsetSpec
    ) -> dict[tuple[str, int], Any]:
        partitions = {place: TopicPartition(*place) for place in places}
        futures = self._client.list_offsets(
            dict.fromkeys(partitions.values(), spec),
            isolation_level=IsolationLevel.READ_COMMITTED,
            request_timeout=_REQUEST_SECONDS,
        )
        return {
            place: self._result(futures[at], f"read the offsets of {at.topic}", _NOT_LEADER)
            for place, at in partitions.items()
        }

    def _result(self, future: Future[Any], action: str, expected: int | None = None) -> Any:
        """The answer to a request, or None if it failed in the `expected` way."""
        try:
            self._client.poll(0)  # which is also what renews a token
            return future.result()
        except KafkaException as failure:
            error = failure.args[0]
            if error.code() == expected:
                return None
            kind = TouchlineError if error.code() in _DENIED else KafkaUnavailable
            where = f"Kafka at {self.clients.address}"
            raise kind(f"could not {action} on {where}: {error.str()}") from None
