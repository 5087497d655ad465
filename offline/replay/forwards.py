"""Records that a replay finds in the wrong partition.

A recording holds their forwarded copies if a worker had read that far. The others are delivered
at the end of their partitions' logs, where a worker would put them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from xxhash import xxh3_128_intdigest

from touchline.streamer.events.batch import Batch, Origin
from touchline.streamer.events.times import now


class Forwards:
    def __init__(self) -> None:
        self._waiting: dict[int, tuple[int, bytes]] = {}
        self._early = Counter[int]()  # copies that came before their originals were read

    def note_arrivals(self, batch: Batch) -> None:
        for index, record in enumerate(batch.records):
            if record and batch.origin(index).forwarded:
                digest = xxh3_128_intdigest(record)
                if self._waiting.pop(digest, None) is None:
                    self._early[digest] += 1

    def hold(self, partition: int, record: bytes) -> None:
        """Keep a record that the engine has forwarded, unless its copy has already come."""
        copies = self._early.pop(digest := xxh3_128_intdigest(record), 0)
        if not copies:
            self._waiting[digest] = partition, record
        elif copies > 1:
            self._early[digest] = copies - 1

    def undelivered(self, offsets: Sequence[int]) -> Iterator[tuple[int, Batch]]:
        """A batch for each partition that is owed records, to follow its offset in `offsets`."""
        owed: dict[int, list[bytes]] = defaultdict(list)
        for partition, record in self._waiting.values():
            owed[partition].append(record)
        for number, records in owed.items():
            yield number, _appended(number, offsets[number], records)


def _appended(number: int, first: int, records: list[bytes]) -> Batch:
    def origin(index: int) -> Origin:
        return Origin({"partition": number, "offset": first + index}, now(), forwarded=True)

    return Batch(records, first + len(records), origin)
