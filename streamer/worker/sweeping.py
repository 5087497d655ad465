"""Tombstones for an erased user's older records, which the state no longer knows of."""

import logging

from touchline.streamer.events import feed
from touchline.streamer.events.erased import ErasedRecords, user_tombstone
from touchline.streamer.kafka.admin import Admin
from touchline.streamer.kafka.ranges import RangeReader
from touchline.streamer.kafka.sender import Sender
from touchline.streamer.namespace.rounds import Round
from touchline.streamer.state.erasures import SWEEPING, Erasure, erasures_in
from touchline.streamer.stores.base import Store

log = logging.getLogger(__name__)


class Sweeper:
    """Reads the output topics from their start, once for all the erasures that are waiting."""

    def __init__(self, store: Store, sender: Sender, admin: Admin, partitions: int) -> None:
        self._store, self._sender, self._admin, self._partitions = store, sender, admin, partitions
        self._round: Round | None = None  # after it, the users' last records are in the topics
        self._waiting: dict[int, list[str]] = {}

    def advance(self) -> None:
        if self._round is None and self._look():
            self._round = Round(self._store, self._admin, self._partitions)
        if self._round is not None and self._round.is_over():
            erasures = erasures_in(name for names in self._waiting.values() for name in names)
            attributions = self._admin.topics[feed.ATTRIBUTIONS]
            self._sender.put_all((attributions, user_tombstone(*each), None) for each in erasures)
            with RangeReader(self._admin) as reader:
                for suffix in (feed.ATTRIBUTIONS, feed.TIMEOUTS, feed.REJECTS):
                    self._sweep(reader, self._admin.topics[suffix], erasures)
            self._store.discard(SWEEPING, self._waiting)
            self._round = None
            log.info("the erasure of %s ids is complete", f"{len(erasures):,}")

    def _look(self) -> bool:
        tables = (self._store.snapshot(n, (SWEEPING,)).tables for n in range(self._partitions))
        self._waiting = {n: list(each[SWEEPING]) for n, each in enumerate(tables) if each[SWEEPING]}
        return bool(self._waiting)

    def _sweep(self, reader: RangeReader, topic: str, erasures: list[Erasure]) -> None:
        admin, found = self._admin, ErasedRecords(erasures)
        places = [(topic, number) for number in range(admin.partition_count(topic))]
        firsts, ends = admin.firsts_of(places), admin.ends_of(places)
        for messages in reader.read(topic, {at[1]: range(firsts[at], ends[at]) for at in places}):
            for message in messages:
                found.see((message.key() or b"").decode(errors="replace"), message.value())
        self._sender.put_all((topic, key, None) for key in found.keys())  # noqa: SIM118
        self._sender.flush()
