"""The temporary file that a history is sorted in. One process writes it, and any may read."""

import io
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from touchline.models.errors import TouchlineError
from touchline.offline.readers.records import Records


class Spill(NamedTuple):
    descriptor: int  # which a pool's processes inherit

    def append(self, content: bytes | memoryview) -> int:
        """Write `content` at the end of the file, and return the position where it starts."""
        with _explained(), open(self.descriptor, "ab", closefd=False) as file:
            start = file.tell()
            file.write(content)
        return start

    def read(self, start: int, size: int) -> bytes:
        return os.pread(self.descriptor, size, start)


@contextmanager
def open_spill() -> Iterator[Spill]:
    # A file with no name is removed even when the process is killed.
    with _explained():
        file = tempfile.TemporaryFile(prefix="touchline-")  # noqa: SIM115
    with file:
        yield Spill(file.fileno())


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TouchlineError(
            f"events cannot be sorted in the temporary folder ({error.strerror}); free some "
            "space, or point TMPDIR at a disk with room for twice the unzipped events"
        ) from None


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
