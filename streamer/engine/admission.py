"""The checks that each item of an inbox goes through, in order, and where it goes after them."""

from touchline.models.journeys import HOUR
from touchline.streamer.engine.inbox import Inbox
from touchline.streamer.engine.limits import MAX_USER_EVENTS
from touchline.streamer.engine.links import Links
from touchline.streamer.engine.orders import take_report
from touchline.streamer.engine.transaction import Transaction
from touchline.streamer.events import feed
from touchline.streamer.events.control import Heartbeat
from touchline.streamer.events.event import (
    CONVERSION,
    ERASE,
    IDENTIFY,
    REFUND,
    SPEND,
    Event,
    Rejected,
)
from touchline.streamer.events.fields import MAX_RECORD_BYTES
from touchline.streamer.events.notes import Device, Forward, Report, Ruling
from touchline.streamer.events.refusals import read_refusal
from touchline.streamer.events.times import format_time
from touchline.streamer.events.user_ids import (
    ERASED,
    Link,
    UserKey,
    goes_on,
    key_of,
    keys_in,
    partition_of,
)
from touchline.streamer.state.users import Order, RareState, User
from touchline.streamer.totals.keys import REJECTS, TIMELESS

FUTURE_TOLERANCE = HOUR
_NOTHING_RARE = RareState()


class Admission:
    """Applies an inbox to a transaction that has loaded its users."""

    def __init__(self, inbox: Inbox, transaction: Transaction) -> None:
        self._inbox, self._transaction, self._post = inbox, transaction, transaction.post
        self._at, self._outcome = transaction.position, transaction.outcome
        self._links = Links(transaction)

    def run(self) -> None:
        inbox, transaction, post, at = self._inbox, self._transaction, self._post, self._at
        items = zip(range(len(inbox.ids)), inbox.keys, inbox.ids, inbox.events, strict=True)
        known, take, unstamped = transaction.known, transaction.take, post.unstamped
        number, count, limits = post.number, post.count, transaction.limits
        forgotten, old = max(at.forgotten_touches, at.forgotten_orders), limits.backfill_age(False)
        accepted = duplicate = horizon = 0
        conversions = []
        for item, key, user_id, event in items:
            try:
                if event is None:
                    self._handle_other(item, key)
                    continue
                if (time := event.time) > horizon:
                    horizon = self._check_not_future(time, item)
                user = known.get(key)
                if event.kind > CONVERSION or (user is not None and user.rare is not None):
                    if self._handle_special(item, key, user_id, event):
                        continue
                    user = known[key]
                elif user is None:
                    if count > 1 and partition_of(user_id, count) != number:
                        self._forward(item, user_id)
                        continue
                    user = known[key] = User(user_id)
                if time <= forgotten:
                    self._require_not_late(event, item)
                if not take(key, user, event):
                    duplicate += 1
                    continue
                accepted += 1
                if event.kind == CONVERSION:
                    conversions.append(item)
                if time > at.stream_time:
                    if event.kind != REFUND:
                        at.advance(time)
                elif (age := at.stream_time - time) > old:  # noqa: SIM102
                    if age > limits.backfill_age(event.kind >= CONVERSION):
                        at.hold()
            except Rejected as problem:
                self._reject(item, key, problem)
            finally:
                if unstamped:
                    post.stamp(inbox.offset(item) + at.revision_lead)
        ledger = self._outcome.ledger
        ledger.count_events("accepted", accepted)
        ledger.count_events("duplicate", duplicate)
        ledger.count_events("moved", inbox.moved_by_format_1)
        self._outcome.conversions = map(inbox.origin, conversions)
        self._end_stretch()

    def _end_stretch(self) -> None:
        stretch, at = self._inbox.stretch, self._at
        batch, last = stretch.batch, stretch.indexes.stop - 1
        is_whole = last == len(batch.records) - 1
        offset = batch.next_offset if is_whole else stretch.offset(last) + 1
        at.read_to(offset, batch.bookmark(last) if batch.bookmark and last >= 0 else None)
        if stretch.settled is not None:
            at.settle(stretch.settled)
            for key, time in stretch.settled.erasures:
                self._links.erase(key, time)
            if self._post.unstamped:
                self._post.stamp(stretch.offset(last) + at.revision_lead)

    def _handle_other(self, item: int, key: UserKey) -> None:
        match other := self._inbox.others[item]:
            case Rejected():
                self._reject(item, key, other)
            case Heartbeat():
                self._check_not_future(other.time, item)
                self._at.beat(other.time)
            case Report():
                rare = self._transaction.revision_of(key).rare
                rare.order = rare.order or Order()
                take_report(rare.order, other, self._post)
            case Ruling():
                self._transaction.revision_of(key).take_ruling(other)
            case _:
                self._links.receive(key, other)

    def _handle_special(self, item: int, key: UserKey, user_id: str, event: Event) -> bool:
        """Handle any event but a touch or conversion of a user with no rare state.

        Returns False if the caller should still apply the event to this user.
        """
        transaction, kind = self._transaction, event.kind
        if kind == IDENTIFY:
            self._identify(item, key, user_id, event)
        elif key not in transaction.known and not self._post.is_here(user_id):
            self._forward(item, user_id)
        elif kind == SPEND:
            transaction.set_spend(event, self._inbox.origin(item).received_at)
            self._count_event(True)
        elif kind == ERASE:
            is_new = transaction.ask_erasure(key, event.time)
            if not user_id.startswith(ERASED):  # which was added to a history, and is no event
                self._count_event(is_new)
        else:
            return self._handle_rare(item, key, user_id, event)
        return True

    def _handle_rare(self, item: int, key: UserKey, user_id: str, event: Event) -> bool:
        user = self._transaction.known.setdefault(key, User())
        rare, forward = user.rare or _NOTHING_RARE, self._inbox.forwards.get(item)
        device = forward.device if forward and rare.erased_at >= 0 else None
        is_later = event.time > rare.erased_at
        if device and self._links.refuse(key, device, [event] * is_later) and is_later:
            self._count_event(True)
            return True
        self._require_not_erased(item, rare, event)
        if rare.link is not None and goes_on(key, keys_in(event.via)):
            self._require_not_late(event, item)
            if user.count:
                self._links.catch_up(key, rare)
            self._send_on(item, rare.link.user_id, event.via, self._links.device(key, rare))
            return True
        if event.time <= rare.shed_until:
            raise Rejected(
                "limit",
                f"user_id has had over {MAX_USER_EVENTS:,} events, so those up to "
                f"{format_time(rare.shed_until)} were let go; filter out bots, and give each "
                "person an id of their own",
            )
        user.id = user_id
        return False

    def _identify(self, item: int, key: UserKey, user_id: str, event: Event) -> None:
        anonymous_id, device = event.refers_to, key_of(event.refers_to)
        self._require_not_erased(item, self._rare(key), event)
        if not self._post.is_here(anonymous_id):
            self._forward(item, anonymous_id, is_miskeyed=not self._post.is_here(user_id))
        elif anonymous_id == user_id:
            self._count_event(True)
        else:
            self._require_not_erased(item, self._rare(device), event)
            self._count_event(self._links.identify(device, anonymous_id, Link(event.time, user_id)))

    def _rare(self, key: UserKey) -> RareState:
        user = self._transaction.known.get(key)
        return (user and user.rare) or _NOTHING_RARE

    def _forward(self, item: int, user_id: str, is_miskeyed: bool = True) -> None:
        self._send_on(item, user_id, None, None)
        if is_miskeyed:
            self._outcome.forwards += 1
            self._outcome.first_forward = self._outcome.first_forward or self._inbox.origin(item)

    def _send_on(self, item: int, user_id: str, via: bytes | None, device: Device | None) -> None:
        record = (self._inbox.record(item) or b"")[: MAX_RECORD_BYTES + 1]
        via = (via or b"") + device.hop if device else None
        self._post.send_to(
            user_id, Forward(user_id, record, *self._inbox.origin(item), via, device)
        )

    def _count_event(self, is_new: bool) -> None:
        self._outcome.ledger.count_events("accepted" if is_new else "duplicate")

    def _reject(self, item: int, key: UserKey, problem: Rejected) -> None:
        """Only its user's partition knows whether a record's bytes may be kept."""
        inbox, user_id = self._inbox, self._inbox.ids[item]
        is_bare = problem.reason == "erased"
        if user_id and not (is_bare or item in inbox.forwards or self._post.is_here(user_id)):
            self._send_on(item, user_id, None, None)
            return
        record, origin = inbox.record(item), inbox.origin(item)
        if refused := read_refusal(record):
            record, problem = refused.original, Rejected(refused.reason, refused.message)
            origin = origin._replace(position=refused.position or origin.position)
        if is_bare:
            record = None
        elif self._rare(key).erasing_at >= 0 or user_id.startswith(ERASED):
            record, problem = (
                None,
                Rejected(problem.reason, "its user was erased, so no more is kept"),
            )
        self._outcome.ledger.totals[REJECTS, TIMELESS, problem.reason] += 1
        self._outcome.rejects.append(feed.reject(record, origin, problem))

    def _require_not_erased(self, item: int, rare: RareState, event: Event) -> None:
        # A forwarded event may have been sent before the erasure, which waits for it.
        if event.time <= (rare.erased_at if item in self._inbox.forwards else rare.erasing_at):
            raise Rejected(
                "erased", "the event is from before its user was erased, so it is dropped"
            )

    def _check_not_future(self, time: int, item: int) -> int:
        """Returns the latest timestamp that this record, and so any after it, may have."""
        received_at = self._inbox.origin(item).received_at
        if time > received_at + FUTURE_TOLERANCE:
            raise Rejected(
                "future",
                f"timestamp {format_time(time)} is over an hour ahead of its arrival at "
                f"{format_time(received_at)}; check the sender's clock, time zone and unit",
            )
        return received_at + FUTURE_TOLERANCE

    def _require_not_late(self, event: Event, item: int) -> None:
        at, is_touch = self._at, event.kind < CONVERSION
        forgotten = at.forgotten_touches if is_touch else at.forgotten_orders
        if event.time <= forgotten:
            what, setting = ("journeys", "lateness") if is_touch else ("orders", "refund_window")
            message = (
                f"timestamp {format_time(event.time)} is too old: {what} up to "
                f"{format_time(forgotten)} have been forgotten, so it cannot be told from a "
                f"repeat. To count it, rebuild; to keep them longer from now on, raise `{setting}`"
            )
            outcome = self._outcome
            outcome.first_late = outcome.first_late or (self._inbox.origin(item), message)
            raise Rejected("late", message)
