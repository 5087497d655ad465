"""Reading the input topic: the consumer's settings, and its messages as the engine's batches."""

from collections.abc import Sequence
from typing import Any

from confluent_kafka import TIMESTAMP_LOG_APPEND_TIME, KafkaError, Message

from touchline.streamer.events.batch import Batch, Bookmark, Origin
from touchline.streamer.events.times import now

FORWARDED_HEADER = "touchline-forwarded"  # marks control records, so that recordings can skip them
BATCH_RECORDS = 16_000  # more would save little, and keep Redis from its other clients for longer
BATCH_BYTES = 16 * 1024 * 1024

CONSUMER_TUNING: dict[str, Any] = {
    "fetch.queue.backoff.ms": 10,  # the default of a second leaves a busy consumer idle
    # Otherwise every request of every producer sets off a fetch.
    "fetch.min.bytes": 256 * 1024,
    "fetch.wait.max.ms": 3,
    "max.partition.fetch.bytes": 4 * 1024 * 1024,  # so that most batches are of one partition
    "fetch.max.bytes": 16 * 1024 * 1024,
    "queued.max.messages.kbytes": 32 * 1024,
    "session.timeout.ms": 10_000,
    "heartbeat.interval.ms": 1000,
}
CONSUMER_REQUIRED: dict[str, Any] = {
    "enable.auto.commit": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "error",
    "isolation.level": "read_committed",
    "partition.assignment.strategy": "cooperative-sticky",
}
FATAL_ERRORS = (
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    # librdkafka would skip records that it cannot unpack.
    KafkaError._BAD_COMPRESSION,
    KafkaError._BAD_MSG,
    KafkaError._NOT_IMPLEMENTED,
)


def to_batch(messages: Sequence[Message], next_offset: int) -> Batch:
    def origin(index: int) -> Origin:
        message = messages[index]
        position: dict[str, str | int] = {
            "topic": message.topic() or "",
            "partition": message.partition() or 0,
            "offset": message.offset() or 0,
        }
        return Origin(position, appended_at(message) or now())

    def arrivals(indexes: list[int]) -> tuple[list[int], list[int]]:
        chosen, moment = list(map(messages.__getitem__, indexes)), now()
        return [each.offset() or 0 for each in chosen], [
            appended_at(each) or moment for each in chosen
        ]

    def bookmark(index: int) -> Bookmark:
        return bookmark_of(messages[index])

    return Batch(
        list(map(Message.value, messages)),
        next_offset,
        origin,
        bookmark=bookmark,
        arrivals=arrivals,
    )


def bookmark_of(message: Message) -> Bookmark:
    epoch = message.leader_epoch()
    return Bookmark(message.offset() or 0, -1 if epoch is None else epoch, message.timestamp()[1])


def appended_at(message: Message) -> int | None:
    """Return when the broker got a message, or None if it has only its producer's timestamp."""
    kind, milliseconds = message.timestamp()
    return milliseconds * 1000 if kind == TIMESTAMP_LOG_APPEND_TIME else None


def is_forwarded(message: Message) -> bool:
    headers = message.headers()
    return headers is not None and FORWARDED_HEADER in dict(headers)
