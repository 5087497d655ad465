"""The temporary file that a history is sorted in. Any of its processes may write and read it."""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from touchline.models.errors import TouchlineError
from touchline.offline.readers.records import Lines, Records


class Spill(NamedTuple):
    descriptor: int  # which a pool's processes inherit

    def append(self, content: bytes | memoryview) -> int:
        """Write `content` at the end of the file, and return the position where it starts."""
        with _explained(), open(self.descriptor, "wb", closefd=False) as file:
            fcntl.lockf(file, fcntl.LOCK_EX)  # the processes share one position in the file
            try:
                start = file.seek(0, os.SEEK_END)
                file.write(content)
                file.flush()
            finally:
                fcntl.lockf(file, fcntl.LOCK_UN)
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


class SpilledLines(NamedTuple):
    """Lines that lie in the spill, which is a quicker way to another process than a pipe."""

    spill: Spill
    start: int
    size: int
    first: int

    @classmethod
    def of(cls, lines: Lines, spill: Spill) -> SpilledLines:
        return cls(spill, spill.append(lines.text), len(lines.text), lines.first)

    def read(self) -> Records:
        return Lines(self.spill.read(self.start, self.size), self.first).read()
