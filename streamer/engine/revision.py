"""Revising a user: their journeys are cut again, and the differences are reported."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from touchline.streamer.engine.holdings import Holdings, drop_expired
from touchline.streamer.engine.limits import MAX_USER_EVENTS, Limits
from touchline.streamer.engine.outcome import Change, Outcome
from touchline.streamer.engine.post import Post
from touchline.streamer.events.cutting import CONVERTED, OPEN, TIMED_OUT, Journey, cut
from touchline.streamer.events.event import Event
from touchline.streamer.events.notes import Report, Ruling
from touchline.streamer.events.orders import refunded
from touchline.streamer.events.user_ids import ERASED, Hop, UserKey, id_of_order
from touchline.streamer.state.packing import Packer
from touchline.streamer.state.position import Position
from touchline.streamer.state.users import Booking, RareState, User, encode

_NO_RARE_STATE = RareState()
_MOST_GLANCED = 50_000  # events for one user in one transaction, so that a bot cannot stall it

_Name = tuple[bool, str]


class Context(NamedTuple):
    """What all the revisions of a transaction share."""

    limits: Limits
    position: Position
    outcome: Outcome
    post: Post
    announces: bool


def stored_journeys(user: User, events: list[Event], limits: Limits) -> list[Journey]:
    """A user's journeys as they were last counted and published."""
    journeys = cut(events, limits.timeout, limits.max_touches)
    if journeys and journeys[-1].status == OPEN and not user.tail:
        journeys[-1].status = TIMED_OUT
    if bookings := user.bookings():
        for journey in journeys:
            if journey.status == CONVERTED:
                journey.credit, journey.amount, journey.refunded = bookings[journey.conversion.id]
    return journeys


class UserRevision:
    """One user's decoded events and journeys, while a transaction changes them."""

    def __init__(self, key: UserKey, user: User, events: list[Event], context: Context) -> None:
        self.stored, self._key = user, key
        self.rare = user.rare = user.rare or RareState()
        self._limits, self._at, self._outcome, self._post, announces = context
        self._journeys = stored_journeys(user, events, self._limits)
        self._held: Holdings | None = None
        self._is_changed = False  # since the journeys were cut
        self._repack = len(events) > user.count
        self._newest = events[-1].time if events else -1
        self._passing: dict[_Name, Journey] = {}
        self._glances_left = _MOST_GLANCED * announces
        self._expiries: list[int] = []

    @property
    def holdings(self) -> Holdings:
        if self._held is None:
            events = (event for journey in self._journeys for event in journey.events)
            count = self._outcome.ledger.count_arrival
            self._held = Holdings(events, self.rare, self._limits.timeout, count)
        return self._held

    @property
    def _hop(self) -> Hop:
        return self._post.hop(self._key)

    def offer(self, event: Event) -> bool:
        """Add an event. Returns False for a duplicate."""
        holdings = self.holdings
        if holdings.is_repeat(event):
            return False
        due = self._newest + self._limits.timeout
        reopens = event.time <= due < self._at.timeout_clock
        if event.time <= self._newest or reopens or holdings.has(event):
            self._glance()
        is_new, self._newest = holdings.add(event), max(self._newest, event.time)
        self._report()
        return is_new

    def take_in(self, user_id: str, moved: list[Event]) -> None:
        """Add events that were counted under another id, however old they are."""
        if moved:
            self._glance()
            self.stored.id, new = user_id, sum(map(self.holdings.add, moved))
            self._newest = max(self._newest, *(event.time for event in moved))
            self._outcome.ledger.count_events("copies", len(moved) - new)
            self._report()

    def take_out(self, is_leaving: Callable[[Event], bool]) -> list[Event]:
        """Remove events that are to be counted under another id."""
        self._glance()
        before, taken = len(self.holdings), self.holdings.take_out(is_leaving)
        if taken:
            # Copies that part company are no longer known to be duplicates.
            self._outcome.ledger.count_events("copies", before - len(self.holdings) - len(taken))
            self._report()
        return taken

    def take_ruling(self, ruling: Ruling) -> None:
        if self.holdings.first_copy(ruling.order_id):
            self._glance()
            self.rare.verdicts[ruling.order_id], self._is_changed = ruling.verdict, True

    def erase(self, until: int) -> None:
        """Forget the events up to a time, and leave what they have added to the totals."""
        later = self.take_out(lambda event: event.time > until)
        self.recut()
        user_id, rare, outcome = self.stored.id, self.rare, self._outcome
        outcome.passing[:] = [c for c in outcome.passing if c.user_id != user_id]
        for journey in self._journeys:
            outcome.changes.append(Change(user_id, journey, None, is_erased=True))
            if journey.status == OPEN:
                outcome.ledger.revise(journey, journey := replace(journey, status=TIMED_OUT))
            elif journey.status == CONVERTED and (order_id := journey.conversion.order_id):
                report = Report(order_id, self._hop, None, is_erased=True)
                self._post.send_to(id_of_order(order_id), report)
            outcome.finals.append((ERASED + self._key.hex(), journey))
        for order_id in (id_ for id_, verdict in rare.verdicts.items() if verdict is None):
            self._post.send_to(id_of_order(order_id), Report(order_id, self._hop, None))
        rare.refunds, rare.spares, rare.copies, rare.verdicts = [], [], [], {}
        self._journeys, self._held, self._repack = [], None, True
        self.take_in(user_id, later)

    def recut(self) -> None:
        """Report how the journeys have changed."""
        after, copies = self._cut()
        if self._is_changed:
            self.holdings.save()
            self._outcome.ledger.count_events("copies", len(copies) - len(self.rare.copies))
            self.rare.copies, self._repack, self._is_changed = copies, True, False
            after = list(map(self._trimmed, after))
        user_id, changes = self.stored.id, self._outcome.changes
        olds, self._journeys = {journey.name: journey for journey in self._journeys}, []
        for new in after:
            old = olds.pop(new.name, None)
            if old is not None and old.status == new.status and old.events == new.events:
                new = old if _is_same(old, new) else replace(new, credit=old.credit)
            if new is not old:
                changes.append(Change(user_id, old, new))
            self._journeys.append(new)
        changes += [Change(user_id, old, None) for old in olds.values()]
        if self._passing:
            final = {journey.name: journey for journey in self._journeys}
            self._outcome.passing += [
                Change(user_id, seen, final.get(name)) for name, seen in self._passing.items()
            ]
            self._passing = {}

    def let_go(self) -> None:
        """Drop what has expired, and the oldest journeys of a user who is over the limit.

        It comes after the last `recut`, and leaves the totals as they are.
        """
        limits, at, rare, kept = self._limits, self._at, self.rare, []
        excess = sum(len(journey.events) for journey in self._journeys) - MAX_USER_EVENTS
        for journey in self._journeys:
            if journey.status == OPEN or (limits.expiry(journey) >= at.forgetting and excess <= 0):
                kept.append(journey)
                continue
            if limits.expiry(journey) < at.forgetting:
                at.forget(journey.ends_at, journey.ends_at if journey.status == CONVERTED else -1)
            else:
                rare.shed_until = max(rare.shed_until, journey.ends_at)
            self._outcome.finals.append((self.stored.id, journey))
            self._repack, excess = True, excess - len(journey.events)
        self._journeys, self._held = kept, None
        self._expiries = [limits.expiry(journey) for journey in kept if journey.status != OPEN]
        waiting, before = [], at.forgetting - limits.kept_for(is_order=True)
        if rare.refunds or rare.spares or rare.copies or rare.verdicts:
            waiting = drop_expired(rare, [e for each in kept for e in each.events], before)
        if rare.order and rare.order.latest < before:
            rare.order = None
        waiting += [rare.order.latest] if rare.order else []
        self._expiries += [time + limits.kept_for(is_order=True) for time in waiting]

    def to_user(self, packer: Packer) -> User:
        """The state to store, once `let_go` has run and the conversions are credited."""
        journeys, stored = self._journeys, self.stored
        user = User(stored.id if journeys or self.rare.copies else "")
        user.rare = None if self.rare == _NO_RARE_STATE else self.rare
        user.expires_at = min(self._expiries, default=None)
        if not journeys:
            return user
        user.last_time = journeys[-1].events[-1].time
        if journeys[-1].status == OPEN:
            user.tail = self._outcome.ledger.tail(journeys[-1])
        if self._repack:
            packer.append(user, [event for journey in journeys for event in journey.events])
            bookings = {
                each.conversion.id: Booking(each.credit, each.amount, each.refunded)
                for each in journeys
                if each.status == CONVERTED and each.credit
            }
            user.packed_bookings = encode(bookings) if bookings else b""
        else:
            user.packed_events, user.count = stored.packed_events, stored.count
            user.features, user.packed_bookings = stored.features, stored.packed_bookings
        return user

    def _report(self) -> None:
        """After each change of the holdings, tell the orders that it bears on."""
        self._is_changed = True
        for order_id, claim in self.holdings.changed_claims():
            if claim is None or claim.time is None:
                self.rare.verdicts.pop(order_id, None)
            self._post.send_to(id_of_order(order_id), Report(order_id, self._hop, claim))

    def _glance(self) -> None:
        """Before a change that may undo others, note what a batch ending here would publish.

        Such a batch may have been published and then lost with Redis's last commits. So each of
        these journeys gets a record, even if it ends up as it began or does not exist at all.
        """
        last = self._journeys[-1] if self._journeys else None
        is_overdue = last and last.status == OPEN and last.ends_at < self._at.timeout_clock
        if self._glances_left <= 0 or not (self._is_changed or is_overdue):
            return
        self._glances_left -= len(self.holdings)
        olds = {each.name: each for each in self._journeys if each.status != OPEN}
        for new in self._cut()[0]:
            if new.status != OPEN and not (
                (old := olds.pop(new.name, None)) and _is_same(old, new)
            ):
                self._passing[new.name] = new
        self._passing |= olds

    def _cut(self) -> tuple[list[Journey], list[Event]]:
        """The journeys as of now, and the conversions that do not count."""
        limits, journeys, copies = self._limits, list(self._journeys), self.rare.copies
        if self._is_changed:
            events, copies = self.holdings.counted()
            journeys = cut(events, limits.timeout, limits.max_touches)
            for journey in journeys:
                if journey.status == CONVERTED:
                    verdict = self.holdings.verdict(journey.conversion)
                    journey.amount = verdict.amount
                    journey.refunded = refunded(verdict, journey.ends_at, limits.refund_window)
        last = journeys[-1] if journeys else None
        if last and last.status == OPEN and last.ends_at < self._at.timeout_clock:
            journeys[-1] = replace(last, status=TIMED_OUT)
        return journeys, copies

    def _trimmed(self, whole: Journey) -> Journey:
        """Keep far more events than a journey shows, so that a truncated one is revised exactly."""
        kept = 2 * self._limits.max_touches + 1000
        if len(whole.events) <= kept:
            return whole
        (part,) = cut(whole.events[-kept:], self._limits.timeout, self._limits.max_touches)
        self._outcome.ledger.count_joined(whole.joined_clicks)
        self._outcome.ledger.count_joined(part.joined_clicks, -1)
        return replace(part, status=whole.status, amount=whole.amount, refunded=whole.refunded)


def _is_same(old: Journey, new: Journey) -> bool:
    money = old.amount == new.amount and old.refunded == new.refunded
    return money and old.status == new.status and old.events == new.events
