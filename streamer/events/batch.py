"""The engine's input: some records of one partition, in order."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from touchline.streamer.events.control import ANY_STATE, PREFIX, Control, Settled, parse_control
from touchline.streamer.events.decoded import Decoded
from touchline.streamer.events.notes import Place


class Origin(NamedTuple):
    """Where a record came from."""

    position: Place
    received_at: int  # the broker's clock; for files, the wall clock


class Bookmark(NamedTuple):
    """Tells a record from one that has taken its offset since Kafka lost it."""

    offset: int
    leader_epoch: int
    timestamp: int


class Batch(NamedTuple):
    records: Sequence[bytes | None]
    next_offset: int
    origin: Callable[[int], Origin]  # looks up a record's origin by index, which is seldom needed
    decoded: Decoded | None = None  # where the source has checked the records already
    bookmark: Callable[[int], Bookmark] | None = None  # without it, offsets run on with no gap
    settled: Settled | None = None  # what follows the last record
    clock: int = -1  # as a heartbeat after the last record
    # The offsets and times of arrival of many records at once, where that is quicker.
    arrivals: Callable[[list[int]], tuple[list[int], list[int]]] | None = None


class Stretch(NamedTuple):
    """The part of a batch that one transaction takes."""

    batch: Batch
    indexes: range
    control: Mapping[int, Control]  # the batch's control records, by index
    settled: Settled | None

    def offset(self, index: int) -> int:
        batch = self.batch
        if batch.bookmark and index < len(batch.records):
            return batch.bookmark(index).offset
        return batch.next_offset - len(batch.records) + index


def stretches(batch: Batch, state: str) -> Iterator[Stretch]:
    """Cut a batch after each `Settled`, so that what is forgotten never depends on batch sizes."""
    control: dict[int, Control] = {}
    if batch.decoded is None:
        marked = [at for at, each in enumerate(batch.records) if each and each.startswith(PREFIX)]
        control = {at: found for at in marked if (found := parse_control(batch.records[at]))}
    start, stop = 0, len(batch.records)
    for at, each in control.items():
        if isinstance(each, Settled) and each.state in (state, ANY_STATE):
            yield Stretch(batch, range(start, at + 1), control, each)
            start = at + 1
    if start < stop or not stop or batch.settled:
        yield Stretch(batch, range(start, stop), control, batch.settled)
