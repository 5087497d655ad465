"""Revising a user: their journeys are cut again, and the differences are reported."""

from msgspec.structs import replace

from touchline.streamer.engine.limits import Limits
from touchline.streamer.engine.outcome import Change, Outcome
from touchline.streamer.engine.refunds import drop_expired, refunded, waiting_refunds
from touchline.streamer.events.cutting import CONVERTED, OPEN, TIMED_OUT, Journey, cut
from touchline.streamer.events.event import REFUND, Event, event_order
from touchline.streamer.events.times import NEVER
from touchline.streamer.events.user_ids import UserKey, key_of
from touchline.streamer.state.packing import Packer
from touchline.streamer.state.partition import Position
from touchline.streamer.state.users import RareState, User, encode

_NO_RARE_STATE = RareState()


def stored_journeys(user: User, events: list[Event], limits: Limits) -> list[Journey]:
    """A user's journeys as they were last counted and published."""
    journeys = cut(events, limits.timeout, limits.max_touches)
    if journeys and journeys[-1].status == OPEN and not user.tail:
        journeys[-1].status = TIMED_OUT
    if credits := user.credits():
        for journey in journeys:
            if journey.status == CONVERTED:
                journey.credit = credits[journey.conversion.id]
                journey.refunded = refunded(journey.conversion, user.rare, limits)
    return journeys


class UserRevision:
    """One user's decoded events and journeys, while a transaction changes them."""

    __slots__ = (
        "_at",
        "_by_id",
        "_delays_final",
        "_journeys",
        "_limits",
        "_next_final",
        "_outcome",
        "_repack",
        "stored",
    )

    def __init__(
        self, user: User, events: list[Event], limits: Limits, at: Position, outcome: Outcome
    ) -> None:
        self.stored = user
        self._limits, self._at, self._outcome = limits, at, outcome
        self._journeys = stored_journeys(user, events, limits)
        self._by_id: dict[str, Event] | None = None  # all events, once one has been offered
        self._repack = len(events) > user.count
        self._delays_final = False  # whether no journey may become final in this transaction
        self._next_final = 0  # no journey becomes final before this

    @property
    def rare(self) -> RareState:
        self.stored.rare = self.stored.rare or RareState()
        return self.stored.rare

    def offer(self, event: Event) -> bool:
        """Add an event. Returns False for a duplicate, of which the earliest copy is kept."""
        if event.kind == REFUND:
            standing = next((each for each in self.rare.refunds if each.id == event.id), None)
            others = [each for each in self.rare.refunds if each is not standing]
            self.rare.refunds = [*others, self._earliest(standing, event)]
            return standing is None
        standing = self._events().get(event.id)
        if standing is not None and max(self._at.stream_time, event.time) > self._next_final:
            standing = self._still_known(event)
        if self._earliest(standing, event) is event:
            if standing is not None:
                self._outcome.ledger.count_arrival(standing, -1)
            self._outcome.ledger.count_arrival(event)
            self._events()[event.id] = event
            self._repack = True
            self._next_final = min(self._next_final, event.time + self._limits.lateness)
        return standing is None

    def take_in(self, user_id: str, moved: list[Event]) -> None:
        """Add moved events. Even old ones are kept for now, so that a repeat is recognised."""
        self.stored.id, self._delays_final = user_id, True
        new = sum(map(self.offer, moved))
        self._outcome.ledger.count_moved(new, duplicates=len(moved) - new)

    def take_out(self, via: UserKey | None) -> list[Event]:
        """Remove the events from one anonymous id, or the user's own, as if none had come."""
        taken = [event for event in self._events().values() if event.via == via]
        for event in taken:
            self._outcome.ledger.count_arrival(self._events().pop(event.id), -1)
        taken += [refund for refund in self.rare.refunds if refund.via == via]
        self.rare.refunds = [refund for refund in self.rare.refunds if refund.via != via]
        self._outcome.ledger.count_moved(-len(taken))
        self._repack = True
        spares, self.rare.spares = self.rare.spares, []
        self._outcome.ledger.count_moved(sum(self.offer(e) for e in spares if e.via != via))
        return taken + [event for event in spares if event.via == via]

    def erase(self) -> None:
        """Forget the journeys, and leave what they have added to the totals."""
        self.recut()
        for journey in self._journeys:
            self._outcome.changes.append(Change(self.stored.id, journey, None, is_erased=True))
            self._outcome.finals.append((key_of(self.stored.id).hex(), journey))
        self._journeys, self.rare.refunds, self.rare.spares, self._repack = [], [], [], True

    def recut(self) -> None:
        """Report how the journeys have changed, and let go of those that are final."""
        user, at, before = self.stored, self._at, self._journeys
        after = self._recut(self._by_id) if self._by_id is not None else list(before)
        if (
            after
            and after[-1].status == OPEN
            and after[-1].ends_at < max(at.timeout_clock, at.stream_time)
        ):
            after[-1] = replace(after[-1], status=TIMED_OUT)
        time = at.stream_time
        if user.rare is not None and user.rare.devices:
            # A backlog may hold events of their anonymous ids, which are yet to be moved here.
            time = -1 if self._delays_final else min(time, at.watermark)

        changes, olds = self._outcome.changes, {journey.name: journey for journey in before}
        self._journeys, self._by_id, self._next_final = [], None, NEVER
        for new in after:
            old = olds.pop(new.name, None)
            if old is not None and old.status == new.status and old.events == new.events:
                new = old  # with the credit that it was given
            if new.status == CONVERTED:
                amount = refunded(new.conversion, user.rare, self._limits)
                new = new if amount == new.refunded else replace(new, refunded=amount)
            if new is not old:
                changes.append(Change(user.id, old, new))
            if (final_at := self._limits.final_at(new)) < time:
                self._outcome.finals.append((user.id, new))
                self._repack = True
            else:
                self._journeys.append(new)
                self._next_final = min(self._next_final, final_at)
        for old in olds.values():
            changes.append(Change(user.id, old, None))
        if (rare := user.rare) is not None and (rare.refunds or rare.spares):
            drop_expired(self._journeys, rare, self._limits, time)

    def to_user(self, packer: Packer) -> User:
        """The state to store, once `recut` has run and the conversions are credited."""
        journeys, stored, user = self._journeys, self.stored, User()
        dues: list[int] = []
        if stored.rare is not None and stored.rare != _NO_RARE_STATE:
            user.rare = stored.rare
            dues += waiting_refunds(journeys, stored.rare, self._limits).values()
        if journeys:
            user.id, user.last_time = stored.id, journeys[-1].events[-1].time
            if self._repack:
                packer.append(user, [event for journey in journeys for event in journey.events])
                credits = {j.conversion.id: j.credit for j in journeys if j.status == CONVERTED}
                user.packed_credits = encode(credits) if credits else b""
            else:
                user.packed_events, user.count = stored.packed_events, stored.count
                user.features, user.packed_credits = stored.features, stored.packed_credits
            if journeys[-1].status == OPEN:
                user.tail, journeys = self._outcome.ledger.tail(journeys[-1]), journeys[:-1]
            dues += map(self._limits.final_at, journeys)
        if dues:
            user.expires_at = min(dues)
        return user

    def _still_known(self, event: Event) -> Event | None:
        """Return the stored copy of this event, unless its journey has become final.

        The journeys are cut first, so that the answer depends neither on where batches end nor
        on other users' events.
        """
        self.recut()
        holders = [j for j in self._journeys if any(each.id == event.id for each in j.events)]
        if (
            holders
            and not (self.stored.rare or event.via)
            and self._limits.final_at(holders[0]) < event.time
        ):
            self._at.stream_time = max(
                self._at.stream_time, event.time
            )  # as accepting it is about to do
            self.recut()
        return self._events().get(event.id)

    def _earliest(self, standing: Event | None, event: Event) -> Event:
        """Return the copy to keep. A loser from another id is saved, in case the link ends."""
        if standing is None:
            return event
        first, second = sorted((standing, event), key=lambda each: (each.time, encode(each)))
        if first.via != second.via and second not in self.rare.spares:
            self.rare.spares.append(second)
        return first

    def _events(self) -> dict[str, Event]:
        if self._by_id is None:
            self._by_id = {event.id: event for old in self._journeys for event in old.events}
        return self._by_id

    def _recut(self, by_id: dict[str, Event]) -> list[Journey]:
        timeout, max_touches = self._limits.timeout, self._limits.max_touches
        journeys = cut(sorted(by_id.values(), key=event_order), timeout, max_touches)
        # Keep far more events than a journey shows, so that a truncated one is revised exactly.
        kept = 2 * max_touches + 1000
        for index, whole in enumerate(journeys):
            if len(whole.events) > kept:
                (part,) = cut(whole.events[-kept:], timeout, max_touches)
                part.status = whole.status
                journeys[index] = part
                self._outcome.ledger.count_joined(whole.joined_clicks)
                self._outcome.ledger.count_joined(part.joined_clicks, -1)
        return journeys
