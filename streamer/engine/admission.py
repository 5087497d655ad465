"""The checks that each record of a batch goes through, in order, and where it goes after them."""

from touchline.models.journeys import HOUR
from touchline.streamer.engine.links import Links
from touchline.streamer.engine.transaction import Transaction
from touchline.streamer.events import feed
from touchline.streamer.events.batch import Batch, heartbeat_time, partition_of
from touchline.streamer.events.control import ControlMessage, parse_control
from touchline.streamer.events.decoding import Decoded, Decoder
from touchline.streamer.events.event import (
    CONVERSION,
    ERASE,
    IDENTIFY,
    REFUND,
    SPEND,
    Event,
    Rejected,
)
from touchline.streamer.events.refusals import read_refusal
from touchline.streamer.events.times import format_time
from touchline.streamer.events.user_ids import Link, UserKey, key_of, keys_of
from touchline.streamer.settings import format_duration
from touchline.streamer.state.partition import Partition
from touchline.streamer.state.users import User
from touchline.streamer.totals.keys import EVENTS, REJECTS, TIMELESS

FUTURE_TOLERANCE = HOUR
_SIGNAL = Event(-1, ERASE + 1, "")  # stands for a control message or a heartbeat in the batch


class Admission:
    """Decodes a batch when it is made. Load its `users` into the transaction, then call `run`."""

    def __init__(
        self, batch: Batch, transaction: Transaction, decoder: Decoder, partition: Partition
    ) -> None:
        self._messages = transaction.outcome.side_messages
        self._batch, self._transaction = batch, transaction
        self._number, self._count = partition.number, partition.count
        self._totals = transaction.outcome.ledger.totals
        self._links = Links(transaction, self._number, self._count, self._messages)
        self._control: dict[int, ControlMessage] = {}
        self._heartbeats: dict[int, int] = {}
        self._ids, self._events = self._decode_all(decoder)
        self._keys = keys_of(self._ids)

    def users(self) -> set[UserKey]:
        linked = [key_of(e.refers_to) for e in self._events if e is not None and e.kind == IDENTIFY]
        return {
            *self._keys,
            *linked,
            *(message.to for message in self._control.values() if message.to),
        }

    def run(self) -> None:
        transaction, number, count = self._transaction, self._number, self._count
        records = zip(range(len(self._ids)), self._keys, self._ids, self._events, strict=True)
        at, known, take, lateness = (
            transaction.position,
            transaction.known,
            transaction.take,
            transaction.limits.lateness,
        )
        accepted = duplicate = horizon = 0
        conversions = []
        for index, key, user_id, event in records:
            if event is None:
                continue
            try:
                if (time := event.time) > horizon:
                    horizon = self._check_not_future(time, index)
                user = known.get(key)
                if event.kind > CONVERSION or (user is not None and user.rare is not None):
                    if self._handle_special(index, key, user_id, event):
                        continue
                    user = known[key]
                elif user is None:
                    if count > 1 and partition_of(user_id, count) != number:
                        self._forward(index, user_id)
                        continue
                    user = known[key] = User(user_id)
                if time < at.stream_time - lateness:
                    raise self._late(event, index)
                if not take(key, user, event):
                    duplicate += 1
                    continue
                accepted += 1
                if event.kind == CONVERSION:
                    conversions.append(index)
                if time > at.stream_time and event.kind != REFUND:
                    at.stream_time = time
            except Rejected as problem:
                self._reject(index, problem)
        self._totals[EVENTS, TIMELESS, "accepted"] += accepted
        self._totals[EVENTS, TIMELESS, "duplicate"] += duplicate
        at.offset = self._batch.next_offset
        transaction.outcome.conversions = map(self._batch.origin, conversions)

    def _decode_all(self, decoder: Decoder) -> Decoded:
        """Return each record's user id and event. The event is None if it was rejected."""
        records = self._batch.records
        known = self._batch.decoded or decoder.decode_all(records)
        ids, events = list(known[0]), list(known[1])
        for index in [index for index, event in enumerate(events) if event is None]:
            try:
                ids[index], events[index] = decoder.decode(records[index])
            except Rejected as problem:
                if message := parse_control(records[index]):
                    events[index], self._control[index] = _SIGNAL, message
                    continue
                time = heartbeat_time(records[index])
                if time is None or time > self._horizon(index):
                    self._reject(index, problem)
                else:
                    events[index], self._heartbeats[index] = _SIGNAL, time
        return ids, events

    def _handle_special(self, index: int, key: UserKey, user_id: str, event: Event) -> bool:
        """Handle any record but a touch or conversion of a user with no rare state.

        Returns False if the caller should still apply the event to this user.
        """
        transaction, kind = self._transaction, event.kind
        if index in self._heartbeats:
            transaction.position.timeout_clock = max(
                transaction.position.timeout_clock, self._heartbeats[index]
            )
        elif index in self._control:
            self._links.receive(self._control[index])
        elif kind == IDENTIFY:
            self._identify(index, key, user_id, event)
        elif not self._is_here(user_id):
            self._forward(index, user_id)
        elif kind == SPEND:
            transaction.set_spend(event)
            self._count_event(True)
        elif kind == ERASE:
            self._count_event(self._links.erase(key, event.time))
        else:
            self._require_not_erased(key, event)
            user = transaction.user(key)
            if user.rare is None or user.rare.link is None:
                user.id = user_id
                return False
            self._links.pass_on(key, event)
            self._count_event(True)
            if kind != REFUND:
                transaction.position.stream_time = max(transaction.position.stream_time, event.time)
        return True

    def _identify(self, index: int, key: UserKey, user_id: str, event: Event) -> None:
        anonymous_id = event.refers_to
        if self._is_here(user_id) and anonymous_id != user_id:
            self._require_not_erased(key, event)
            self._links.expect(key, anonymous_id)
        if not self._is_here(anonymous_id):
            self._forward(index, anonymous_id)
        elif anonymous_id == user_id:
            self._count_event(True)
        else:
            self._require_not_erased(device := key_of(anonymous_id), event)
            self._count_event(self._links.identify(device, anonymous_id, Link(event.time, user_id)))

    def _is_here(self, user_id: str) -> bool:
        return partition_of(user_id, self._count) == self._number

    def _forward(self, index: int, user_id: str) -> None:
        self._messages.append((feed.EVENTS, user_id, self._batch.records[index]))

    def _count_event(self, is_new: bool) -> None:
        self._totals[EVENTS, TIMELESS, "accepted" if is_new else "duplicate"] += 1

    def _reject(self, index: int, problem: Rejected) -> None:
        record = None if problem.reason == "erased" else self._batch.records[index]
        origin = self._batch.origin(index)
        if refused := read_refusal(record):
            record, problem = refused.original, Rejected(refused.reason, refused.message)
            origin = origin._replace(position=refused.position or origin.position)
        self._totals[REJECTS, TIMELESS, problem.reason] += 1
        self._messages.append(feed.reject(record, origin, problem))

    def _require_not_erased(self, key: UserKey, event: Event) -> None:
        rare = self._transaction.user(key).rare
        if rare is not None and event.time <= rare.erased_at:
            raise Rejected(
                "erased", "the event is from before its user was erased, so it is dropped"
            )

    def _horizon(self, index: int) -> int:
        """The latest timestamp that this record, and so any after it, may have."""
        return self._batch.origin(index).received_at + FUTURE_TOLERANCE

    def _check_not_future(self, time: int, index: int) -> int:
        if time > (horizon := self._horizon(index)):
            raise Rejected(
                "future",
                f"timestamp {format_time(time)} is over an hour ahead of its arrival at "
                f"{format_time(horizon - FUTURE_TOLERANCE)}; check the sender's clock, time zone "
                "and unit",
            )
        return horizon

    def _late(self, event: Event, index: int) -> Rejected:
        fix = "send history in time order, or replay it into a new namespace"
        if self._batch.origin(index).forwarded:
            fix = (
                "it had to be forwarded from another partition: key records by user_id with the "
                "murmur2 partitioner (in librdkafka, partitioner=murmur2_random)"
            )
        return Rejected(
            "late",
            f"timestamp {format_time(event.time)} is more than `lateness` "
            f"({format_duration(self._transaction.limits.lateness)}) behind stream time "
            f"{format_time(self._transaction.position.stream_time)}; {fix}",
        )
