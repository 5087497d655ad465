"""Knowing that all which was in the input topic has been read, with all that it set off."""

from touchline.streamer.events.control import Settled, encode_control
from touchline.streamer.events.user_ids import MOST_HOPS
from touchline.streamer.kafka.admin import Admin
from touchline.streamer.kafka.records import FORWARDED_HEADER
from touchline.streamer.kafka.sender import Sender
from touchline.streamer.state.partition import META, OUTBOX
from touchline.streamer.state.position import Position
from touchline.streamer.stores.base import Store

# A forward, a recall along a chain, the return, the move along the new chain, a report, a ruling.
_LONGEST_EXCHANGE = 2 * MOST_HOPS + 4


class Round:
    """Follows the notes wave by wave, since under live traffic the topic is never still.

    A wave is over when each partition has been read to where it ended, and the notes from that
    have been delivered. The next wave holds those notes.
    """

    def __init__(self, store: Store, admin: Admin, partitions: int) -> None:
        self._store, self._admin, self._partitions = store, admin, partitions
        self._waves_left = _LONGEST_EXCHANGE + 1
        self._ends: list[int] = []
        self._unfinished: dict[int, set[str] | None] = {}  # with the outbox entries to wait for
        self._begin_wave()

    def is_over(self) -> bool:
        """Call it again and again."""
        for number, awaited in list(self._unfinished.items()):
            state = self._store.snapshot(number, (META, OUTBOX)).tables
            if Position.of(state[META]).offset < self._ends[number]:
                return False
            awaited = self._unfinished[number] = set(state[OUTBOX] if awaited is None else awaited)
            if not awaited.isdisjoint(state[OUTBOX]):
                return False
            del self._unfinished[number]
        before = self._ends
        self._begin_wave()
        return self._ends == before or self._waves_left < 0

    def _begin_wave(self) -> None:
        self._ends = self._admin.end_offsets(self._partitions)
        self._unfinished = dict.fromkeys(range(self._partitions))
        self._waves_left -= 1


def send_settled(sender: Sender, topic: str, records: list[Settled]) -> None:
    """One for every partition, so that a recording shows which belong together."""
    for number, record in enumerate(records):
        sender.put(topic, None, encode_control(record), number, FORWARDED_HEADER)
    sender.flush()
