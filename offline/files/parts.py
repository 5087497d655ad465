"""What every reader of events gives."""

import io
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from touchline.offline.files.flags import BadFlag, flagged_records
from touchline.offline.files.spill import Spill


@dataclass
class Records:
    """Some rows of one file, each with the line on which it began."""

    records: list[bytes]
    lines: list[int]
    problems: dict[int, str] = field(default_factory=dict)  # by line, where the reader knows best
    unread_flag: str | None = None  # a column that seems to mark conversions, and is not mapped
    skipped: int = 0  # rows of another tool's format that mean nothing to attribution

    def add(self, record: bytes, line: int) -> None:
        self.records.append(record)
        self.lines.append(line)

    def add_problem(self, problem: str, line: int) -> None:
        # A sentence is not JSON, so whoever decodes it rejects it, and the reject shows why.
        self.add(problem.encode(), line)
        self.problems[line] = problem

    def add_flagged(self, row: dict[str, Any], flag: object, line: int) -> None:
        try:
            for record in flagged_records(row, flag):
                self.add(record, line)
        except BadFlag as problem:
            self.add_problem(str(problem), line)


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
