"""The checks that an unusual item goes through, in order, and where it goes after them."""

import numpy as np

from touchline.models.journeys import HOUR, Ints
from touchline.streamer.columnar.merging import ACCEPTED, DUPLICATE, OTHER
from touchline.streamer.engine.inbox import Inbox
from touchline.streamer.engine.limits import MAX_CONVERSION_NAMES, MAX_USER_EVENTS, MAX_USER_REFUNDS
from touchline.streamer.engine.links import Links
from touchline.streamer.engine.orders import take_report
from touchline.streamer.engine.outcome import Outcome
from touchline.streamer.engine.transaction import Transaction
from touchline.streamer.events import feed
from touchline.streamer.events.control import Heartbeat, Rescore
from touchline.streamer.events.decoded import Decoded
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
from touchline.streamer.events.notes import Device, Forward, Move, Report, Ruling
from touchline.streamer.events.refusals import read_refusal
from touchline.streamer.events.spend import payer_named
from touchline.streamer.events.times import format_time
from touchline.streamer.events.user_ids import (
    ERASED,
    Link,
    UserKey,
    goes_on,
    key_of,
    keys_in,
)
from touchline.streamer.state.users import Order, RareState
from touchline.streamer.totals.keys import REJECTS, TIMELESS

FUTURE_TOLERANCE = HOUR


def from_the_future(time: int, received_at: int, field: str = "timestamp") -> Rejected:
    return Rejected(
        "future",
        f"{field} {format_time(time)} is over an hour ahead of its arrival at "
        f"{format_time(received_at)}; check the sender's clock, time zone and unit",
    )


class Admission:
    """Applies some of an inbox's items to a transaction whose users are loaded."""

    def __init__(self, inbox: Inbox, transaction: Transaction, outcome: Outcome) -> None:
        self._inbox, self._transaction, self._post = inbox, transaction, transaction.post
        self._at, self._context, self._outcome = transaction.position, transaction.context, outcome
        self._links, self._rare = Links(transaction), transaction.rare_of

    def take(
        self,
        decoded: Decoded,
        keys: list[UserKey],
        rows: list[int],
        clocks: list[int],
        are_here: list[bool],
    ) -> list[int]:
        """Returns what became of each: OTHER, unless it was offered to a user's holdings."""
        inbox, post, outcomes = self._inbox, self._post, []
        for row, self._context.clock, is_here in zip(rows, clocks, are_here, strict=True):
            item, key, user_id = row - inbox.rows.start, keys[row], decoded.users[row]
            outcome = OTHER
            try:
                if item in inbox.others:
                    self._handle_other(item, key, user_id)
                elif decoded.kind.item(row) == IDENTIFY:
                    self._identify(item, key, user_id, decoded.event(row), is_here)
                elif is_here:
                    outcome = self._handle_event(item, key, user_id, decoded.event(row))
                else:
                    self._forward(item, user_id)
            except Rejected as problem:
                self._reject(item, user_id, problem)
            outcomes.append(outcome)
            if post.unstamped:
                post.stamp(inbox.offset(item) + self._at.revision_lead)
        return outcomes

    def forward_all(self, items: Ints, homes: Ints) -> None:
        """As `take` would forward each of these events to its home."""
        self._count_forwards(items.item(0), len(items))
        for home in np.unique(homes).tolist():
            note = self._inbox.as_misplaced(items[homes == home].tolist(), self._at.revision_lead)
            self._post.send_misplaced(home, note)

    def end(self) -> None:
        """Move past the stretch, and do what the `Settled` at its end asks for."""
        stretch, at = self._inbox.stretch, self._at
        self._context.count_events("moved", self._inbox.moved_by_format_1)
        batch, last = stretch.batch, stretch.indexes.stop - 1
        is_whole = last == len(batch.records) - 1
        offset = batch.next_offset if is_whole else stretch.offset(last) + 1
        at.read_to(offset, batch.bookmark(last) if batch.bookmark and last >= 0 else None)
        at.beat(batch.clock if is_whole else -1)
        self._context.clock = at.timeout_clock
        if stretch.settled is not None:
            at.settle(stretch.settled)
            for key, time in stretch.settled.erasures:
                self._links.erase(key, time)
            if self._post.unstamped:
                self._post.stamp(stretch.offset(last) + at.revision_lead)

    def _handle_other(self, item: int, key: UserKey, user_id: str) -> None:
        match other := self._inbox.others[item]:
            case Rejected():
                self._reject(item, user_id, other)
            case Heartbeat():
                self._at.beat(other.time)
            case Rescore():
                for each in other.users:
                    self._transaction.revision_of(each).rescore()
            case Report():
                rare = self._transaction.revision_of(key).rare
                rare.order = rare.order or Order()
                take_report(rare.order, other, self._post)
            case Ruling():
                self._transaction.revision_of(other.to).take_ruling(other)
            case _:
                self._links.receive(key if isinstance(other, Move) else other.to, other)

    def _handle_event(self, item: int, key: UserKey, user_id: str, event: Event) -> int:
        if event.kind == SPEND:
            received_at = self._inbox.origin(item).received_at
            # No later export could replace one from the future.
            if (made := payer_named(event.refers_to).exported_at) > received_at + FUTURE_TOLERANCE:
                raise from_the_future(made, received_at, "exported_at")
            self._transaction.set_spend(event, received_at)
            self._count_event(True)
        elif event.kind == ERASE:
            is_new = self._transaction.ask_erasure(key, event.time)
            if not user_id.startswith(ERASED):  # which was added to a history, and is no event
                self._count_event(is_new)
        elif self._stays(item, key, event):
            return ACCEPTED if self._offer(item, key, user_id, event) else DUPLICATE
        return OTHER

    def _stays(self, item: int, key: UserKey, event: Event) -> bool:
        """Returns False if it has been sent back to its device, or on along this id's link."""
        rare = self._rare(key)
        device = rare.erased_at >= 0 and (forward := self._inbox.forward(item)) and forward.device
        is_later = event.time > rare.erased_at
        if device and self._links.refuse(key, device, [event] * is_later) and is_later:
            self._count_event(True)
            return False
        self._require_not_erased(item, rare, event)
        if rare.link is None or not goes_on(key, keys_in(event.via)):
            return True
        self._require_not_late(event, item)
        self._links.catch_up(key, rare)
        self._send_on(item, rare.link.user_id, event.via, self._links.device(key, rare))
        return False

    def _offer(self, item: int, key: UserKey, user_id: str, event: Event) -> bool:
        revision = self._transaction.revision_of(key)
        if event.time <= (shed_until := revision.rare.shed_until):
            raise Rejected(
                "limit",
                f"user_id has had over {MAX_USER_EVENTS:,} events, so those up to "
                f"{format_time(shed_until)} were let go; filter out bots, and give each "
                "person an id of their own",
            )
        self._require_not_late(event, item)
        if event.kind == REFUND and revision.holdings.refund_count >= MAX_USER_REFUNDS:
            raise Rejected(
                "limit",
                f"user_id already has {MAX_USER_REFUNDS:,} refunds; give each person an id of "
                "their own",
            )
        if event.kind == CONVERSION and event.refers_to not in ("", *self._at.conversion_names):
            if len(self._at.conversion_names) >= MAX_CONVERSION_NAMES:
                raise Rejected(
                    "limit",
                    f"conversion_name is {event.refers_to!r}, but there are already "
                    f"{MAX_CONVERSION_NAMES} others; give each kind of conversion one name",
                )
            self._at.learn_name(event.refers_to)
        revision.id = user_id
        return revision.offer(event)

    def _identify(
        self, item: int, device: UserKey, user_id: str, event: Event, is_here: bool
    ) -> None:
        anonymous_id = event.refers_to
        self._require_not_erased(item, self._rare(key_of(user_id)), event)
        if not is_here:
            self._forward(item, anonymous_id, is_miskeyed=not self._post.is_here(user_id))
        elif anonymous_id == user_id:
            self._count_event(True)
        else:
            self._require_not_erased(item, self._rare(device), event)
            # Trackers repeat a link with each record, so a repeat is no sign of a resend.
            if self._links.identify(device, anonymous_id, Link(event.time, user_id)):
                self._count_event(True)

    def _forward(self, item: int, user_id: str, is_miskeyed: bool = True) -> None:
        self._send_on(item, user_id, None, None)
        if is_miskeyed:
            self._count_forwards(item, 1)

    def _count_forwards(self, first: int, count: int) -> None:
        self._outcome.forwards += count
        self._outcome.first_forward = self._outcome.first_forward or self._inbox.origin(first)

    def _send_on(self, item: int, user_id: str, via: bytes | None, device: Device | None) -> None:
        record = (self._inbox.record(item) or b"")[: MAX_RECORD_BYTES + 1]
        via = (via or b"") + device.hop if device else None
        self._post.send_to(
            user_id, Forward(user_id, record, *self._inbox.origin(item), via, device)
        )

    def _count_event(self, is_new: bool) -> None:
        self._context.count_events("accepted" if is_new else "duplicate")

    def _reject(self, item: int, user_id: str, problem: Rejected) -> None:
        """Only its user's partition knows whether a record's bytes may be kept."""
        inbox, is_bare = self._inbox, problem.reason == "erased"
        if user_id and not (is_bare or inbox.forward(item) or self._post.is_here(user_id)):
            self._send_on(item, user_id, None, None)
            return
        record, origin = inbox.record(item), inbox.origin(item)
        if refused := read_refusal(record):
            record, problem = refused.original, Rejected(refused.reason, refused.message)
            origin = origin._replace(position=refused.position or origin.position)
        if is_bare:
            record = None
        elif self._rare(key_of(user_id)).erasing_at >= 0 or user_id.startswith(ERASED):
            record, problem = (
                None,
                Rejected(problem.reason, "its user was erased, so no more is kept"),
            )
        self._context.totals[REJECTS, TIMELESS, problem.reason] += 1
        self._transaction.rejects.append(feed.reject(record, origin, problem))

    def _require_not_erased(self, item: int, rare: RareState, event: Event) -> None:
        # A forwarded event may have been sent before the erasure, which waits for it.
        if event.time <= rare.erasing_at and (
            event.time <= rare.erased_at or not self._inbox.forward(item)
        ):
            raise Rejected(
                "erased", "the event is from before its user was erased, so it is dropped"
            )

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
