"""Saving the input topic to a file."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from kafka import KafkaConsumer, TopicPartition
from kafka.errors import KafkaError, OffsetOutOfRangeError

from touchline.models.errors import TouchlineError, UsageError
from touchline.offline.files.recording import FORMAT, Entry, Header, write_recording
from touchline.offline.progress import progress_bar
from touchline.streamer.fields import MAX_RECORD_BYTES
from touchline.streamer.kafka.admin import Admin
from touchline.streamer.kafka.clients import MAX_MESSAGE_BYTES, KafkaUnavailable, connection_options
from touchline.streamer.outbox import FORWARDED_HEADER
from touchline.streamer.settings import Settings
from touchline.streamer.times import now

_PATIENCE_SECONDS = 60
_LOG_APPEND_TIME = 1
# librdkafka's names for how to connect, and kafka-python's.
_OPTION_NAMES = {
    "bootstrap.servers": "bootstrap_servers",
    "client.id": "client_id",
    "security.protocol": "security_protocol",
    "sasl.mechanism": "sasl_mechanism",
    "sasl.mechanisms": "sasl_mechanism",
    "sasl.username": "sasl_plain_username",
    "sasl.password": "sasl_plain_password",
    "ssl.ca.location": "ssl_cafile",
    "ssl.certificate.location": "ssl_certfile",
    "ssl.key.location": "ssl_keyfile",
    "ssl.key.password": "ssl_password",
}

logging.getLogger("kafka").addHandler(logging.NullHandler())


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
    spans = {
        TopicPartition(admin.input, number): range(first, ends[number])
        for number, first in enumerate(firsts)
        if first < ends[number]
    }
    header = Header(FORMAT, admin.input, topic.id, firsts)
    try:
        with closing(KafkaConsumer(**_consumer_options(settings))) as consumer:
            return write_recording(path, header, _read(consumer, spans, admin))
    except OffsetOutOfRangeError:
        raise TouchlineError("retention removed records during the recording; try again") from None
    except KafkaError as error:
        problem = admin.clients.without_secrets(str(error))
        raise KafkaUnavailable(f"cannot read Kafka at {settings.kafka}: {problem}") from None


def _read(consumer: Any, spans: dict[Any, range], admin: Admin) -> Iterator[list[Entry]]:
    consumer.assign(list(spans))
    for partition, span in spans.items():
        consumer.seek(partition, span.start)
    heard_at = time.monotonic()
    with progress_bar("Recording", sum(map(len, spans.values()))) as advance:
        while spans:
            for partition, records in consumer.poll(timeout_ms=200).items():
                heard_at = time.monotonic()
                yield _entries(records, spans[partition].stop)
                advance(len(records))
            # By position, since a transaction's marker has an offset but is never delivered.
            for partition in [
                at for at in spans if (consumer.position(at, 200) or 0) >= spans[at].stop
            ]:
                consumer.pause(partition)
                del spans[partition]
            if time.monotonic() - heard_at > _PATIENCE_SECONDS:
                raise admin.clients.unavailable()


def _entries(records: list[Any], stop: int) -> list[Entry]:
    read_at = now()
    return [
        Entry.of(
            each.partition,
            each.offset,
            each.timestamp * 1000 if each.timestamp_type == _LOG_APPEND_TIME else read_at,
            (each.value or b"")[: MAX_RECORD_BYTES + 1],  # still too large, and no larger
            bool(each.headers) and FORWARDED_HEADER in dict(each.headers),
        )
        for each in records
        if each.offset < stop
    ]


def _consumer_options(settings: Settings) -> dict[str, Any]:
    given = connection_options(settings)
    options: dict[str, Any] = {ours: given[it] for it, ours in _OPTION_NAMES.items() if it in given}
    options["security_protocol"] = options.get("security_protocol", "plaintext").upper()
    return options | {
        "ssl_check_hostname": given.get("ssl.endpoint.identification.algorithm") != "none",
        "isolation_level": "read_committed",
        "auto_offset_reset": "none",
        "enable_auto_commit": False,
        "max_poll_records": 20_000,
        "fetch_max_wait_ms": 100,
        "receive_message_max_bytes": 8 * MAX_MESSAGE_BYTES,
    }
