"""What sending old history asks of a namespace: that it is not too late, and that it may forget."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np

from touchline.models.errors import TouchlineError
from touchline.models.journeys import DAY
from touchline.offline.history.loading import History
from touchline.streamer.engine.limits import Limits
from touchline.streamer.events.control import ANY_STATE, Settled, parse_control
from touchline.streamer.events.times import format_time, now
from touchline.streamer.kafka.admin import Admin
from touchline.streamer.kafka.ranges import RangeReader
from touchline.streamer.kafka.sender import Sender
from touchline.streamer.namespace.registry import Registry
from touchline.streamer.namespace.rounds import Round, send_settled
from touchline.streamer.settings import Settings
from touchline.streamer.state.partition import META
from touchline.streamer.state.position import Position
from touchline.streamer.stores.base import StoreUnavailable
from touchline.streamer.stores.connection import RedisConnection
from touchline.streamer.stores.redis import RedisStore

log = logging.getLogger(__name__)

_STRETCH, _FEWEST_RECORDS = 5 * DAY, 500  # between two `Settled` records
_POLL_SECONDS, _PATIENCE_SECONDS = 0.02, 20


class Forgotten(NamedTuple):
    """Events up to these times would be rejected as late."""

    touches: int
    orders: int

    def require_before(self, history: History) -> None:
        firsts = history.first_touch, history.first_order
        for what, first, forgotten in zip(self._fields, firsts, self, strict=True):
            if first <= forgotten:
                raise TouchlineError(
                    f"nothing was sent: the files have {what} from {format_time(first)}, but the "
                    f"namespace has let go of those up to {format_time(forgotten)}, and would "
                    "reject them as late. If they were sent before, add --skip-late to send the "
                    "rest. If not, send all the history in one command to a new TOUCHLINE_NAMESPACE"
                )


class Backfill:
    """Needs Redis only if the history is older than `lateness` and the topic is not empty."""

    def __init__(self, settings: Settings, admin: Admin, sender: Sender, history: History) -> None:
        self._settings, self._admin, self._sender, self._history = settings, admin, sender, history
        self._partitions = admin.create_missing_topics().partitions
        self._limits = Limits.of(settings)
        self._clock = Position()  # of the history, which may have stray timestamps too
        self._waits = True
        self._records = self._settled_records = self._written = 0
        first = min(history.first_touch, history.first_order)
        self._settled_time = first + self._limits.timeout + self._limits.lateness

    def forgotten(self) -> Forgotten:
        """How far the namespace has let go, or will have when this history is read."""
        history, settings = self._history, self._settings
        is_recent = min(history.first_touch, history.first_order) > now() - settings.lateness
        if is_recent or not any(ends := self._admin.end_offsets(self._partitions)):
            return Forgotten(-1, -1)
        try:
            positions = self._positions()
            limits = Limits.of(Registry(self._redis, settings.namespace).as_workers_have(settings))
        except StoreUnavailable as problem:
            raise TouchlineError(
                "nothing was sent: the topic already holds events, so `send` must ask Redis "
                f"whether old history can still be taken, but {problem}"
            ) from None
        unread = self._unread_settled(positions[0].offset, ends[0])
        return Forgotten(
            max(unread - limits.kept_for(False), *(at.forgotten_touches for at in positions)),
            max(unread - limits.kept_for(True), *(at.forgotten_orders for at in positions)),
        )

    def advance(self, times: Sequence[int]) -> None:
        """After records with these times have been queued, let the workers forget what they can."""
        self._records += len(times)
        self._clock.advance(np.array(times, np.int64))
        until = min(self._clock.proven_time, self._history.last_time)
        is_due = until > self._settled_time + _STRETCH
        if not is_due or self._records - self._settled_records < _FEWEST_RECORDS:
            return
        self._sender.flush()
        self._settled_time, self._settled_records = until, self._records
        is_alone = sum(self._admin.end_offsets(self._partitions)) == self._records + self._written
        # A history that is alone in the topic, with no links or orders left open, needs no notes.
        if is_alone and self._history.is_resolved:
            self._settle(ANY_STATE, until)
        elif self._wait_for_workers():
            self._settle(self._positions()[0].state, until)

    def _settle(self, state: str, until: int) -> None:
        records = [Settled(state, until, is_sorted=True)] * self._partitions
        send_settled(self._sender, self._admin.input, records)
        self._written += len(records)

    def _wait_for_workers(self) -> bool:
        """Returns False if none is at work. They will then hold all the history for a while."""
        if not (self._waits and self._admin.has_workers()):
            return False
        with suppress(StoreUnavailable):
            round_, offsets = Round(self._store, self._admin, self._partitions), None
            while offsets != (offsets := [at.offset for at in self._positions()]):
                deadline = time.monotonic() + _PATIENCE_SECONDS
                while time.monotonic() < deadline:
                    if round_.is_over():
                        return True
                    time.sleep(_POLL_SECONDS)
        log.warning("the workers do not go on, so the rest is sent without waiting for them")
        self._waits = False
        return False

    def _unread_settled(self, offset: int, end: int) -> int:
        """The latest time that an earlier `send` has settled, in records yet to be read."""
        unread = range(max(offset, self._admin.first_offsets(1)[0]), end)
        with RangeReader(self._admin) as reader:
            messages = (
                each for part in reader.read(self._admin.input, {0: unread}) for each in part
            )
            found = (parse_control(message.value()) for message in messages)
            return max(
                (each.time for each in found if isinstance(each, Settled) and each.is_sorted),
                default=-1,
            )

    def _positions(self) -> list[Position]:
        states = (self._store.snapshot(number, (META,)) for number in range(self._partitions))
        return [Position.of(state.tables[META]) for state in states]

    @cached_property
    def _redis(self) -> RedisConnection:
        return RedisConnection(self._settings.redis.get_secret_value())

    @cached_property
    def _store(self) -> RedisStore:
        return RedisStore(self._redis, self._settings.namespace)
