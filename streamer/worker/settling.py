"""Writing the `Settled` records on which partitions forget and erase."""

import time

from touchline.streamer.events.control import Settled
from touchline.streamer.kafka.admin import Admin
from touchline.streamer.kafka.sender import Sender
from touchline.streamer.namespace.rounds import Round, send_settled
from touchline.streamer.state.erasures import ERASING, erasures_in
from touchline.streamer.state.partition import META
from touchline.streamer.state.position import Position
from touchline.streamer.stores.base import Store

_BETWEEN_ROUNDS = 1.0  # seconds
_MOST_ERASURES = 2000  # in one record


class Settler:
    """Notes how far each partition has come, waits for a round, and then tells it so.

    One worker does this for all. If two do so for a moment, no harm is done.
    """

    def __init__(self, store: Store, sender: Sender, admin: Admin, partitions: int) -> None:
        self._store, self._sender, self._admin, self._partitions = store, sender, admin, partitions
        self._round: Round | None = None
        self._records: list[Settled] = []
        self._next_round = 0.0

    def advance(self) -> None:
        if self._round is None and time.monotonic() >= self._next_round:
            self._next_round = time.monotonic() + _BETWEEN_ROUNDS
            self._begin_if_due()
        if self._round is not None and self._round.is_over():
            send_settled(self._sender, self._admin.input, self._records)
            self._round, self._next_round = None, time.monotonic() + _BETWEEN_ROUNDS

    def _begin_if_due(self) -> None:
        self._records, is_due = [], False
        for number in range(self._partitions):
            state = self._store.snapshot(number, (META, ERASING)).tables
            at, erasures = Position.of(state[META]), erasures_in(state[ERASING])[:_MOST_ERASURES]
            if not at.state:
                return  # Redis was emptied, which the worker is about to notice
            self._records.append(Settled(at.state, at.proven_time, erasures))
            is_due |= bool(erasures) or (at.next_expiry < at.proven_time and not at.is_held)
        if is_due:
            self._round = Round(self._store, self._admin, self._partitions)
