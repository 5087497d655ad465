"""Reading given offsets of a topic, beside the workers and without moving theirs."""

import time
from collections.abc import Generator, Mapping
from typing import Any, Self

from confluent_kafka import Consumer, KafkaError, Message, TopicPartition

from touchline.models.errors import TouchlineError
from touchline.streamer.kafka.admin import Admin
from touchline.streamer.kafka.clients import KafkaUnavailable
from touchline.streamer.kafka.records import CONSUMER_REQUIRED, CONSUMER_TUNING, FATAL_ERRORS

_POLL_SECONDS, _RECORDS_AT_ONCE = 0.05, 1000
# Small fetches, so that no partition runs far ahead of the others.
_TUNING = CONSUMER_TUNING | {"max.partition.fetch.bytes": 1024 * 1024}


class RangeReader:
    """Raises KafkaUnavailable if Kafka sends nothing for `patience` seconds."""

    def __init__(self, admin: Admin, patience: float = 60) -> None:
        self._clients, self._patience = admin.clients, patience
        # The client needs a group's name, but neither joins that group nor commits to it.
        required = CONSUMER_REQUIRED | {"group.id": admin.group}
        self._consumer = admin.clients.make(Consumer, _TUNING, required)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._consumer.close()

    def read(
        self, topic: str, ranges: Mapping[int, range], at_once: int = _RECORDS_AT_ONCE
    ) -> Generator[list[Message]]:
        """The records at each partition's offsets."""
        unfinished, heard_at = {n for n in ranges if ranges[n]}, time.monotonic()
        self._consumer.assign([TopicPartition(topic, n, ranges[n].start) for n in unfinished])
        try:
            while unfinished:
                found, reached = self._poll(ranges, at_once)
                done = {n for n in unfinished & reached.keys() if reached[n] >= ranges[n].stop}
                self._consumer.incremental_unassign([TopicPartition(topic, n) for n in done])
                unfinished -= done
                if found or done:
                    heard_at = time.monotonic()
                elif time.monotonic() - heard_at > self._patience:
                    raise self._clients.unavailable()
                yield found
        finally:
            self._consumer.unassign()

    def record_at(self, topic: str, number: int, offset: int, end: int) -> Message | None:
        """The first record from `offset` on, if there is one before `end`."""
        for found in self.read(topic, {number: range(offset, end)}, at_once=1):
            if found:
                return found[0]
        return None

    def _poll(
        self, ranges: Mapping[int, range], count: int
    ) -> tuple[list[Message], dict[int, int]]:
        messages: list[Any] = self._consumer.consume(count, _POLL_SECONDS)
        found, reached = [], {}
        for message in messages:
            number, offset = message.partition(), message.offset()
            if (error := message.error()) is None:
                reached[number] = offset + 1
                if offset in ranges[number]:
                    found.append(message)
            elif error.code() == KafkaError._PARTITION_EOF:
                reached[number] = offset  # a transaction's marker is never delivered
            elif error.code() == KafkaError._AUTO_OFFSET_RESET:
                raise KafkaUnavailable("retention removed records before they were read; try again")
            elif error.fatal() or error.code() in FATAL_ERRORS:
                problem = self._clients.without_secrets(error.str())
                raise TouchlineError(f"cannot read Kafka at {self._clients.address}: {problem}")
        return found, reached
