"""What every reader of events gives."""

from dataclasses import dataclass, field
from typing import Any

import msgspec

from touchline.offline.readers.conversion_flags import FLAG, flagged_records
from touchline.streamer.events.event import Rejected
from touchline.streamer.events.refusals import refusal


@dataclass
class Records:
    """Some rows of one file, each with the line on which it began."""

    records: list[bytes]
    lines: list[int]
    unread_flag: str | None = None  # a column that seems to mark conversions, and is not mapped
    skipped: int = 0  # rows of another tool's format that mean nothing to attribution
    converted: set[int] = field(default_factory=set)  # lines in our format, whatever the file's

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
