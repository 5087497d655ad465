"""The engine with no server: the same steps as a worker's, on the memory store."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from touchline.streamer.columnar.journeys import JourneyTable
from touchline.streamer.engine.engine import Engine
from touchline.streamer.events.batch import Batch, Origin
from touchline.streamer.events.control import ANY_STATE, Settled
from touchline.streamer.events.feed import ERASED, REJECTS, Message
from touchline.streamer.events.routing import route
from touchline.streamer.events.times import NEVER
from touchline.streamer.state.erasures import ERASING, SWEEPING, erasures_in
from touchline.streamer.state.partition import OUTBOX, Partition
from touchline.streamer.stores.memory import MemoryStore
from touchline.streamer.totals.columns import Columns
from touchline.streamer.totals.tally import Tally

Sink = Callable[[Sequence[Message]], None]


@dataclass
class ReplayResult:
    tally: Tally = field(default_factory=Tally)
    time: int = -1  # when the history ends
    first_problem: str | None = None  # why the first rejected record was

    @cached_property
    def totals(self) -> Columns:
        """Once all has been added."""
        return self.tally.columns()

    def add(self, later: ReplayResult) -> None:
        self.tally.add_all(later.tally)
        self.time = max(self.time, later.time)
        self.first_problem = self.first_problem or later.first_problem


class CohortRun:
    """Replays one cohort and adds it to `result`. `sink` gets what a worker would publish.

    If the cohort `is_resolved`, its links and orders have been applied, so notes change nothing.
    """

    def __init__(
        self,
        engine: Engine,
        partitions: int,
        is_resolved: bool,
        result: ReplayResult,
        sink: Sink | None,
    ) -> None:
        self._engine, self._is_resolved, self._result, self._sink = (
            engine,
            is_resolved,
            result,
            sink,
        )
        self._store = MemoryStore()
        self._partitions = [
            Partition(self._store, n, partitions, result.tally) for n in range(partitions)
        ]
        self._parcels: dict[int, list[bytes | None]] = defaultdict(list)

    def run(self, number: int, batch: Batch) -> None:
        """Commit a batch, and deliver at once the notes that it causes."""
        if batch.settled and batch.records and not self._is_resolved:
            self.run(number, batch._replace(settled=None, clock=-1))
            batch = Batch([], 0, _no_origin, settled=batch.settled, clock=batch.clock)
        self._commit(number, batch)
        while self._parcels:
            receiver = next(iter(self._parcels))
            self._commit(receiver, Batch(self._parcels.pop(receiver), 0, _no_origin))

    def finish(self, end: int | None) -> None:
        """End the history at `end`, or at its newest event, as heartbeats and a round would."""
        clocks = (each.position.timeout_clock for each in self._partitions)
        self._result.time = max(end or 0, *clocks)
        for number in range(len(self._partitions)):
            settled = Settled(ANY_STATE, -1, erasures_in(self._table(number, ERASING)))
            if (
                settled.erasures
                or self._partitions[number].position.timeout_clock < self._result.time
            ):
                self.run(number, Batch([], 0, _no_origin, settled=settled, clock=self._result.time))
        if self._sink is not None:
            names = (
                name for n in range(len(self._partitions)) for name in self._table(n, SWEEPING)
            )
            self._sink([(ERASED, name, None) for name in names])

    def unfinished(self) -> Iterator[JourneyTable]:
        """The journeys that could still have changed."""
        for partition in self._partitions:
            yield from self._engine.stored_journeys(partition)

    def _table(self, number: int, name: str) -> list[str]:
        return list(self._store.snapshot(number, (name,)).tables[name])

    def _commit(self, number: int, batch: Batch) -> None:
        partition = self._partitions[number]
        # Notes take offsets here too, so those of a recording may have to be moved on.
        least = partition.position.offset + max(len(batch.records), 1)
        batch = batch._replace(next_offset=max(batch.next_offset, least))
        for entry in self._engine.run({partition: batch}):
            published, parcels = route(entry.messages)
            for receiver, parcel in () if self._is_resolved else parcels:
                self._parcels[receiver].append(parcel)
            for topic, _, record in published:
                if topic == REJECTS and self._result.first_problem is None:
                    self._result.first_problem = json.loads(record or b"")["message"]
            if self._sink is not None:
                self._sink(published)
            self._store.discard(OUTBOX, {number: [entry.name]})


def _no_origin(_: int) -> Origin:
    return Origin({}, received_at=NEVER)
