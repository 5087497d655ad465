"""What every reader of events gives."""

import io
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import msgspec

from touchline.offline.files.flags import FLAG, flagged_records
from touchline.offline.files.spill import Spill
from touchline.streamer.events import Rejected
from touchline.streamer.formats.refusals import refusal


@dataclass
class Records:
    """Some rows of one file, each with the line on which it began."""

    records: list[bytes]
    lines: list[int]
    unread_flag: str | None = None  # a column that seems to mark conversions, and is not mapped
    skipped: int = 0  # rows of another tool's format that mean nothing to attribution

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


class SpilledRecords(NamedTuple):
    """Records that lie end to end in the spill, where any process can find them."""

    rest: Records  # all but the records
    spill: Spill
    start: int
    sizes: list[int]

    @classmethod
    def of(cls, part: Records, spill: Spill) -> "SpilledRecords":
        start = spill.append(b"".join(part.records))
        return cls(replace(part, records=[]), spill, start, list(map(len, part.records)))

    def read(self) -> Records:
        text = io.BytesIO(self.spill.read(self.start, sum(self.sizes)))
        return replace(self.rest, records=list(map(text.read, self.sizes)))
