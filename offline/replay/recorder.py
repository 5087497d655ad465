"""Saving the input topic to a file."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from confluent_kafka import (
    Consumer,
    KafkaError,
    Message,
    TopicPartition,
)

from touchline.models.errors import TouchlineError, UsageError
from touchline.offline.readers.recording import FORMAT, Entry, Header, write_recording
from touchline.offline.replay.progress import progress_bar
from touchline.streamer.events.fields import MAX_RECORD_BYTES
from touchline.streamer.events.times import now
from touchline.streamer.kafka.admin import Admin
from touchline.streamer.kafka.clients import KafkaUnavailable
from touchline.streamer.kafka.records import (
    CONSUMER_REQUIRED,
    CONSUMER_TUNING,
    FATAL_ERRORS,
    appended_at,
    is_forwarded,
)
from touchline.streamer.settings import Settings

_PATIENCE_SECONDS, _POLL_SECONDS = 60, 0.05
_RECORDS_AT_ONCE = 1000
# Small fetches, so that no partition runs far ahead of the others in the recording.
_TUNING = CONSUMER_TUNING | {"max.partition.fetch.bytes": 1024 * 1024}


def record(path: Path, settings: Settings, start: int | None = None, end: int | None = None) -> int:
    """Save the records that arrived from `start` and before `end`. Returns how many."""
    if path.is_dir():
        raise UsageError(f"{path} is a folder; name a file to record to, such as history.rec")
    admin = Admin(settings)
    topic = admin.input_topic()
    if topic is None:
        raise TouchlineError(f"there is no topic {admin.input}; check TOUCHLINE_NAMESPACE")
    count = topic.partitions
    ends = admin.end_offsets(count) if end is None else admin.offsets_at(count, end)
    firsts = admin.first_offsets(count) if start is None else admin.offsets_at(count, start)
    stops = {number: ends[number] for number in range(count) if firsts[number] < ends[number]}
    # The client needs a group's name, but neither joins that group nor commits to it.
    required = CONSUMER_REQUIRED | {"group.id": admin.group}
    with (
        closing(admin.clients.make(Consumer, _TUNING, required)) as consumer,
        progress_bar("Recording", sum(stop - firsts[n] for n, stop in stops.items())) as advance,
    ):
        consumer.assign([TopicPartition(admin.input, number, firsts[number]) for number in stops])
        header = Header(FORMAT, admin.input, topic.id, firsts)
        return write_recording(path, header, _read(consumer, stops, admin, advance))


def _read(
    consumer: Consumer, stops: dict[int, int], admin: Admin, advance: Callable[[int], None]
) -> Iterator[list[Entry]]:
    """Read each partition up to its offset in `stops`."""
    unfinished, heard_at = set(stops), time.monotonic()
    while unfinished:
        messages: list[Any] = consumer.consume(_RECORDS_AT_ONCE, _POLL_SECONDS)
        entries, reached, read_at = list[Entry](), dict[int, int](), now()
        for message in messages:
            number, offset = message.partition(), message.offset()
            if (error := message.error()) is None:
                reached[number] = offset + 1
                if offset < stops[number]:
                    entries.append(_entry(message, number, offset, read_at))
            elif error.code() == KafkaError._PARTITION_EOF:
                reached[number] = offset  # a transaction's marker is never delivered
            else:
                _check(error, admin)
        done = {n for n, offset in reached.items() if n in unfinished and offset >= stops[n]}
        if done:
            consumer.pause([TopicPartition(admin.input, number) for number in done])
            unfinished -= done
        if entries or done:
            heard_at = time.monotonic()
        elif time.monotonic() - heard_at > _PATIENCE_SECONDS:
            raise admin.clients.unavailable()
        yield entries
        advance(len(entries))


def _entry(message: Message, number: int, offset: int, read_at: int) -> Entry:
    return Entry.of(
        number,
        offset,
        appended_at(message) or read_at,
        (message.value() or b"")[: MAX_RECORD_BYTES + 1],  # still too large, and no larger
        is_forwarded(message),
    )


def _check(error: KafkaError, admin: Admin) -> None:
    """Raise for an error that ends the recording. The client recovers from others by itself."""
    if error.code() == KafkaError._AUTO_OFFSET_RESET:
        raise TouchlineError("retention removed records during the recording; try again")
    if error.fatal() or error.code() in FATAL_ERRORS:
        problem = admin.clients.without_secrets(error.str())
        raise KafkaUnavailable(f"cannot read Kafka at {admin.clients.address}: {problem}")
