"""Recordings as the engine's batches, in their recorded order and partitions."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from operator import le
from pathlib import Path

from msgspec.structs import replace

from touchline.offline.readers.recording import Entry, Header, read_recording
from touchline.offline.tables.opening import open_file
from touchline.streamer.events.batch import Batch, Origin
from touchline.streamer.events.control import ANY_STATE, Heartbeat, Settled, parse_control
from touchline.streamer.events.decoding import Decoder
from touchline.streamer.events.event import Rejected
from touchline.streamer.kafka.records import BATCH_RECORDS
from touchline.streamer.settings import Settings

_Timed = tuple[int, int, Batch]  # when its last record arrived, its partition, and the batch


def recorded_partitions(paths: Sequence[Path]) -> int | None:
    """How many partitions the topic had; None unless all paths are ranges of one recorded log."""
    headers = list(filter(None, map(_header, paths)))
    if len(headers) < len(paths) or len({(h.topic_id, h.partitions) for h in headers}) != 1:
        return None
    starts = sorted((header.first_offsets for header in headers), key=sum)
    in_order = all(all(map(le, earlier, later, strict=True)) for earlier, later in pairwise(starts))
    return headers[0].partitions if in_order else None


def recorded_batches(
    paths: Sequence[Path], settings: Settings, until: int | None
) -> Iterator[tuple[int, Batch]]:
    """Yield each record once, though the recordings may overlap and come in any order."""
    partitions = recorded_partitions(paths) or 1
    return _in_step(_batches(paths, Decoder(settings), until), partitions)


def _batches(paths: Sequence[Path], decoder: Decoder, until: int | None) -> Iterator[_Timed]:
    next_offsets = defaultdict[int, int](int)
    for path in sorted(paths, key=_start):
        with open_file(path) as source:
            header, parts = read_recording(source)
            for entries in parts:
                for number, run in _by_partition(entries):
                    if fresh := [each for each in run if each.offset >= next_offsets[number]]:
                        next_offsets[number] = fresh[-1].offset + 1
                        if until is not None:
                            fresh = [e for e in fresh if _time(e.record, decoder) <= until]
                        yield from _cut_at_settled(header, number, fresh)


def _cut_at_settled(header: Header, number: int, entries: list[Entry]) -> Iterator[_Timed]:
    """A replay writes its own notes, under its own settings, but forgets where workers did."""
    kept: list[Entry] = []

    def batch(last: Entry, settled: Settled | None) -> _Timed:
        records, origins = [each.record for each in kept], _origins(header, kept)
        return last.received_at, number, Batch(records, last.offset + 1, origins, settled=settled)

    for entry in entries:
        if not entry.forwarded:
            kept.append(entry)
        elif isinstance(settled := parse_control(entry.record), Settled):
            yield batch(entry, replace(settled, state=ANY_STATE))
            kept = []
    if kept:
        yield batch(kept[-1], None)


def _in_step(batches: Iterable[_Timed], partitions: int) -> Iterator[tuple[int, Batch]]:
    """Hold each partition at a `Settled` until all have come to one, as they had live."""
    held: dict[int, deque[_Timed]] = {}

    def take(timed: _Timed) -> Iterator[tuple[int, Batch]]:
        time, number, batch = timed
        if number in held:
            held[number].append(timed)
            return
        if batch.records:
            yield number, batch._replace(settled=None)
        if batch.settled:
            held[number] = deque([(time, number, batch._replace(records=[]))])

    def release() -> Iterator[tuple[int, Batch]]:
        waiting = held.pop(min(held, key=lambda number: held[number][0][0]))
        _, number, settling = waiting.popleft()
        yield number, settling
        while waiting and number not in held:
            yield from take(waiting.popleft())
        if waiting:
            waiting.appendleft(held[number][0])
            held[number] = waiting

    for timed in batches:
        yield from take(timed)
        while len(held) == partitions:
            yield from release()
    while held:
        yield from release()


def _header(path: Path) -> Header | None:
    if not path.is_file():  # a pipe can be read only once
        return None
    with open_file(path) as source:
        return read_recording(source)[0] if source.layout == "recording" else None


def _start(path: Path) -> int:
    header = _header(path)
    return sum(header.first_offsets) if header else 0


def _by_partition(entries: list[Entry]) -> Iterator[tuple[int, list[Entry]]]:
    runs: dict[int, list[Entry]] = defaultdict(list)
    for entry in entries:
        runs[entry.partition].append(entry)
    for number, run in runs.items():
        for start in range(0, len(run), BATCH_RECORDS):
            yield number, run[start : start + BATCH_RECORDS]


def _time(record: bytes, decoder: Decoder) -> int:
    try:
        return decoder.decode(record)[1].time
    except Rejected:
        control = parse_control(record)
        return control.time if isinstance(control, Heartbeat) else 0


def _origins(header: Header, entries: list[Entry]) -> Callable[[int], Origin]:
    def origin(index: int) -> Origin:
        entry = entries[index]
        position = {"topic": header.topic, "partition": entry.partition, "offset": entry.offset}
        return Origin(position, entry.received_at)  # type: ignore[arg-type]

    return origin
