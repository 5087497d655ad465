"""What every reader of events gives."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import msgspec

from touchline.offline.readers.conversion_flags import FLAG, flagged_records
from touchline.streamer.events.event import Rejected
from touchline.streamer.events.fields import Fields
from touchline.streamer.events.refusals import refusal


class Part(Protocol):
    """Some rows of one file. The work of `read` is left to whichever process takes the part."""

    def read(self) -> Records: ...


@dataclass
class Records:
    """Some rows of one file, each with the line on which it began."""

    records: list[bytes]
    lines: list[int]
    unread_flag: str | None = None  # a column that seems to mark conversions, and is not mapped
    # Rows that mean nothing to attribution, by their event's name or the reason.
    skipped: Counter[str] = field(default_factory=Counter)
    converted: set[int] = field(default_factory=set)  # lines in our format, whatever the file's
    written: list[Fields] | None = None  # each record's fields, where they need no parsing

    def read(self) -> Records:
        return self

    def add(self, record: bytes, line: int) -> None:
        self.records.append(record)
        self.lines.append(line)

    def add_refused(self, original: bytes, problem: Rejected, line: int) -> None:
        """A row that could not be made a record. It ends in the rejects, with this cause."""
        self.add(refusal(original, problem), line)

    def add_flagged(self, row: dict[str, Any], flag: object, line: int) -> None:
        try:
            for record in flagged_records(row, flag):
                self.add(record, line)
        except Rejected as problem:
            self.add_refused(msgspec.json.encode(row | {FLAG: flag}), problem, line)


class Lines(NamedTuple):
    """Whole lines of JSON, each ending in LF alone but perhaps the last."""

    text: bytes
    first: int

    def read(self) -> Records:
        records = self.text.removesuffix(b"\n").split(b"\n")
        lines = list(range(self.first, self.first + len(records)))
        if not all(map(bytes.strip, records)):
            lines = [at for at, record in zip(lines, records, strict=True) if record.strip()]
            records = list(filter(bytes.strip, records))
        return Records(records, lines)
