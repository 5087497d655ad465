"""Every row of an event file as one JSON record in Touchline's format."""

from collections.abc import Callable, Iterator

from touchline.offline.readers.event_keys import noting_flag, renamed_records
from touchline.offline.readers.event_tables import table_records
from touchline.offline.readers.exports import exported_records
from touchline.offline.readers.recording import read_recording
from touchline.offline.readers.records import Records
from touchline.offline.readers.rejects import unwrapped
from touchline.offline.tables.opening import InputFile
from touchline.streamer.events.control import parse_control
from touchline.streamer.events.fields import MAX_RECORD_BYTES
from touchline.streamer.formats.converter import FORMATS
from touchline.streamer.settings import Settings


def read_records(
    source: InputFile, settings: Settings, flag_matters: Callable[[], bool]
) -> Iterator[Records]:
    """Yield a file's rows as JSON records. One that is too large is cut, but stays too large."""
    if source.layout == "recording":
        parts = _recorded_events(source)
    elif settings.format in FORMATS:
        parts = exported_records(source, _json_lines(source), settings)
    elif source.layout != "jsonl":
        parts = table_records(source, settings)
    elif settings.column_map:
        parts = renamed_records(source.path, _json_lines(source), settings)
    else:
        parts = noting_flag(_json_lines(source), flag_matters)
    for part in parts:
        if max(map(len, part.records), default=0) > MAX_RECORD_BYTES:
            part.records[:] = [record[: MAX_RECORD_BYTES + 1] for record in part.records]
        yield part


def _recorded_events(source: InputFile) -> Iterator[Records]:
    """What producers sent, without what workers added."""
    first_line = 2
    for entries in read_recording(source)[1]:
        kept = {
            line: record
            for line, entry in enumerate(entries, first_line)
            if not entry.forwarded and not parse_control(record := entry.record)
        }
        first_line += len(entries)
        yield Records(list(kept.values()), list(kept))


def _json_lines(source: InputFile) -> Iterator[Records]:
    return unwrapped(_lines(source))


def _lines(source: InputFile) -> Iterator[Records]:
    line = 1
    # With surrogateescape, bytes that are not UTF-8 come back as they were, for the reject.
    for text in source.text(MAX_RECORD_BYTES, "utf-8", "surrogateescape"):
        block = text.encode(errors="surrogateescape")
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n")
        records = block.split(b"\n")
        if not records[-1]:
            records.pop()
        lines = list(range(line, line + len(records)))
        line += len(records)
        if not all(map(bytes.strip, records)):
            lines = [at for at, record in zip(lines, records, strict=True) if record.strip()]
            records = list(filter(bytes.strip, records))
        yield Records(records, lines)
