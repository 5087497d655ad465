"""Recordings as the engine's batches, in their recorded order and partitions."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from operator import le
from pathlib import Path

from touchline.offline.readers.recording import Entry, Header, read_recording
from touchline.offline.tables.opening import open_file
from touchline.streamer.events.batch import Batch, Origin, heartbeat_time
from touchline.streamer.events.control import is_control
from touchline.streamer.events.decoding import Decoder
from touchline.streamer.events.event import Rejected
from touchline.streamer.kafka.records import BATCH_RECORDS
from touchline.streamer.settings import Settings


def recorded_partitions(paths: Sequence[Path]) -> int | None:
    """How many partitions the topic had; None unless all paths are ranges of one recorded log."""
    headers = list(filter(None, map(_header, paths)))
    if len(headers) < len(paths) or len({(h.topic_id, h.partitions) for h in headers}) != 1:
        return None
    starts = sorted((header.first_offsets for header in headers), key=sum)
    in_order = all(all(map(le, earlier, later)) for earlier, later in pairwise(starts))
    return headers[0].partitions if in_order else None


def recorded_batches(
    paths: Sequence[Path], settings: Settings, until: int | None
) -> Iterator[tuple[int, Batch]]:
    """Yield each record once, though the recordings may overlap and come in any order."""
    decoder, next_offsets = Decoder(settings), defaultdict[int, int](int)
    for path in sorted(paths, key=_start):
        with open_file(path) as source:
            header, parts = read_recording(source)
            for recorded in parts:
                # The replay writes its own control messages, which suit its own settings.
                entries = [e for e in recorded if not (e.forwarded and is_control(e.record))]
                if until is not None:
                    entries = [each for each in entries if _time(each.record, decoder) <= until]
                for number, run in _by_partition(entries):
                    if fresh := [each for each in run if each.offset >= next_offsets[number]]:
                        end = next_offsets[number] = fresh[-1].offset + 1
                        records = [each.record for each in fresh]
                        yield number, Batch(records, end, _origins(header, fresh))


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
        return heartbeat_time(record) or 0


def _origins(header: Header, entries: list[Entry]) -> Callable[[int], Origin]:
    def origin(index: int) -> Origin:
        entry = entries[index]
        position = {"topic": header.topic, "partition": entry.partition, "offset": entry.offset}
        return Origin(position, entry.received_at, entry.forwarded)  # type: ignore[arg-type]

    return origin
