"""The engine with no server: the same steps as a worker's, on the memory store."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from touchline.offline.replay.forwards import Forwards
from touchline.streamer.engine.engine import Engine
from touchline.streamer.engine.revision import stored_journeys
from touchline.streamer.events.batch import Batch, Origin, heartbeat
from touchline.streamer.events.control import Watermark, encode_control
from touchline.streamer.events.cutting import UserJourney
from touchline.streamer.events.feed import REJECTS, Message
from touchline.streamer.events.routing import route
from touchline.streamer.events.times import NEVER
from touchline.streamer.state.partition import OUTBOX, Partition
from touchline.streamer.state.users import decode_user
from touchline.streamer.stores.memory import MemoryStore
from touchline.streamer.totals.keys import Totals

_USERS_AT_ONCE = 20_000

Sink = Callable[[Sequence[Message]], None]


@dataclass
class ReplayResult:
    totals: Totals = field(default_factory=Totals)
    time: int = -1  # when the history ends
    first_problem: str | None = None  # why the first rejected record was

    def add(self, later: "ReplayResult") -> None:
        self.totals.add(later.totals.items())
        self.time = max(self.time, later.time)
        self.first_problem = self.first_problem or later.first_problem


class CohortRun:
    """Replays one cohort and adds it to `result`. `sink` gets what a worker would publish."""

    def __init__(
        self, engine: Engine, partitions: int, result: ReplayResult, sink: Sink | None
    ) -> None:
        self._engine, self._result, self._sink = engine, result, sink
        self._store = MemoryStore()
        self._partitions = [
            Partition(self._store, n, partitions, result.totals) for n in range(partitions)
        ]
        self._forwards = Forwards()
        self._control: dict[int, list[bytes | None]] = {}

    def run(self, number: int, batch: Batch) -> None:
        """Commit a batch, and deliver at once the control messages that it causes."""
        if len(self._partitions) > 1:
            self._forwards.note_arrivals(batch)
        self._commit(number, batch)
        while self._control:
            receiver = next(iter(self._control))
            self._commit(receiver, Batch(self._control.pop(receiver), 0, _no_origin))
        at = self._partitions[number].position
        if (
            at.has_links
            and (time := min(p.position.stream_time for p in self._partitions)) > at.watermark
        ):
            self._commit(number, Batch([encode_control(Watermark(b"", time))], 0, _no_origin))

    def finish(self, end: int | None) -> None:
        """End the history at `end`, or at its newest event, as heartbeats would."""
        offsets = [partition.position.offset for partition in self._partitions]
        for number, batch in self._forwards.undelivered(offsets):
            self.run(number, batch)
        self._result.time = max(
            end or 0, *(each.position.timeout_clock for each in self._partitions)
        )
        for partition in self._partitions:
            self.run(partition.number, Batch([heartbeat(self._result.time)], 0, _no_origin))

    def unfinished(self) -> Iterator[list[UserJourney]]:
        """The journeys that could still have changed."""
        for partition in self._partitions:
            users, unpack = partition.all_users(), partition.packer.events
            for start in range(0, len(users), _USERS_AT_ONCE):
                yield [
                    (user.id, journey)
                    for user in map(decode_user, users[start : start + _USERS_AT_ONCE])
                    for journey in stored_journeys(user, unpack(user), self._engine.limits)
                ]

    def _commit(self, number: int, batch: Batch) -> None:
        partition = self._partitions[number]
        batch = batch._replace(next_offset=max(batch.next_offset, partition.position.offset + 1))
        for entry in self._engine.run({partition: batch}):
            published, returning = route(entry.messages, len(self._partitions))
            for each in returning:
                if each.user_id is None:
                    self._control.setdefault(each.partition, []).append(each.record)
                else:
                    self._forwards.hold(each.partition, each.record or b"")
            for topic, _, record in published:
                if topic == REJECTS and self._result.first_problem is None:
                    self._result.first_problem = json.loads(record or b"")["message"]
            if self._sink is not None:
                self._sink(published)
            self._store.discard(OUTBOX, {number: [entry.name]})


def _no_origin(_: int) -> Origin:
    return Origin({}, received_at=NEVER)
