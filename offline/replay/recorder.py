"""Saving the input topic to a file."""

from collections.abc import Iterator
from pathlib import Path

from confluent_kafka import Message

from touchline.models.errors import TouchlineError, UsageError
from touchline.offline.readers.recording import FORMAT, Entry, Header, write_recording
from touchline.offline.replay.progress import progress_bar
from touchline.streamer.events.fields import MAX_RECORD_BYTES
from touchline.streamer.events.times import now
from touchline.streamer.kafka.admin import Admin
from touchline.streamer.kafka.ranges import RangeReader
from touchline.streamer.kafka.records import appended_at, is_forwarded
from touchline.streamer.settings import Settings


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
    ranges = dict(enumerate(map(range, firsts, ends, strict=True)))
    with (
        RangeReader(admin) as reader,
        progress_bar("Recording", sum(map(len, ranges.values()))) as advance,
    ):

        def parts() -> Iterator[list[Entry]]:
            for messages in reader.read(admin.input, ranges):
                read_at = now()
                yield [_entry(message, read_at) for message in messages]
                advance(len(messages))

        return write_recording(path, Header(FORMAT, admin.input, topic.id, firsts), parts())


def _entry(message: Message, read_at: int) -> Entry:
    return Entry.of(
        message.partition() or 0,
        message.offset() or 0,
        appended_at(message) or read_at,
        (message.value() or b"")[: MAX_RECORD_BYTES + 1],  # still too large, and no larger
        is_forwarded(message),
    )
