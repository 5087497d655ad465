"""An event file as parts, which give each row as one JSON record in Touchline's format."""

from collections.abc import Iterator, Sequence

import numpy as np

from touchline.models.errors import UsageError
from touchline.offline.readers.event_keys import renamed_records
from touchline.offline.readers.event_tables import table_parts
from touchline.offline.readers.exports import exported_parts
from touchline.offline.readers.recording import read_recording
from touchline.offline.readers.records import Lines, Part, Records
from touchline.offline.readers.rejects import unwrapped
from touchline.offline.tables.opening import InputFile
from touchline.streamer.events.control import parse_control
from touchline.streamer.events.fields import MAX_RECORD_BYTES
from touchline.streamer.formats.campaigns import Campaign
from touchline.streamer.formats.converter import FORMATS
from touchline.streamer.settings import Settings


def read_parts(
    source: InputFile, settings: Settings, campaigns: Sequence[Campaign] = ()
) -> Iterator[Part]:
    if source.layout == "recording":
        return _recorded_events(source)
    lines = unwrapped(_lines(source))
    if settings.format in FORMATS:
        return exported_parts(source, lines, settings, campaigns)
    if source.layout != "jsonl":
        return table_parts(source, settings)
    if settings.source.changes_rows:
        raise UsageError(
            f"{source.path} is JSON, so sources.{settings.source.name} can only rename its keys; "
            'for more, give it format = "flat"'
        )
    if settings.column_map:
        return renamed_records(source.path, (each.read() for each in lines), settings)
    return lines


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


def _lines(source: InputFile) -> Iterator[Lines]:
    line = 1
    # With surrogateescape, bytes that are not UTF-8 come back as they were, for the reject.
    for text in source.text(MAX_RECORD_BYTES, "utf-8", "surrogateescape"):
        block = text.encode(errors="surrogateescape")
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n")
        yield Lines(block, line)
        line += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
