"""Deciding which events a user holds, where links, orders, refunds or erasures have a say."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from touchline.streamer.columnar.merging import is_worth_a_glance
from touchline.streamer.engine.holdings import Holdings, drop_expired
from touchline.streamer.engine.limits import Limits
from touchline.streamer.engine.post import Post
from touchline.streamer.events.event import CONVERSION, Event
from touchline.streamer.events.notes import Report, Ruling
from touchline.streamer.events.orders import refunded
from touchline.streamer.events.times import NEVER
from touchline.streamer.events.user_ids import Hop, UserKey, id_of_order
from touchline.streamer.state.position import Position
from touchline.streamer.state.users import RareState
from touchline.streamer.totals.keys import EVENTS, TIMELESS, Totals

_MOST_GLANCED = 50_000  # events for one user in one transaction, so that a bot cannot stall it


@dataclass
class Context:
    """What all the revisions of a transaction share."""

    limits: Limits
    post: Post
    totals: Totals  # all but what journeys add
    announces: bool
    clock: int = -1  # the timeout clock, as of the record in hand

    def count_events(self, how: str, count: int = 1) -> None:
        if count:
            self.totals[EVENTS, TIMELESS, how] += count


class Version(NamedTuple):
    """The touches and conversions that count at some moment, in order."""

    events: list[Event]
    money: list[tuple[int, int]]  # for each conversion, its value and what was refunded
    clock: int


class UserRevision:
    """One user's events as objects, while a transaction changes them."""

    def __init__(
        self, key: UserKey, user_id: str, rare: RareState, events: list[Event], context: Context
    ) -> None:
        self.id, self.rare, self.events = user_id, rare, events
        self.is_to_be_rescored = False
        self.glances: list[Version] = []
        self.erased: list[tuple[str, Version]] = []  # their id and events at each erasure
        self._key, self._context, self._post = key, context, context.post
        self._held: Holdings | None = None
        self._is_changed = False
        self._glances_left = _MOST_GLANCED * context.announces
        # Of all the events that they have held in this transaction.
        self._oldest, self._newest = (events[0].time, events[-1].time) if events else (NEVER, -1)
        self._has_conversion = any(event.kind == CONVERSION for event in events)

    @property
    def holdings(self) -> Holdings:
        if self._held is None:
            self._held = Holdings(self.events, self.rare, self._context.limits.timeout)
        return self._held

    @property
    def plain_from(self) -> int:
        """From this time on, a new touch needs no more than to be added to the events."""
        rare = self.rare
        if rare.link or rare.copies or rare.erasing_at >= 0:
            return NEVER
        return 1 + max([rare.shed_until, *(event.time for event in self.events if event.order_id)])

    @property
    def _hop(self) -> Hop:
        return self._post.hop(self._key)

    def offer(self, event: Event) -> bool:
        """Add an event. Returns False for a duplicate."""
        if self.holdings.is_repeat(event):
            return False
        self._glance()  # even for the newest event, since refunds and idle copies prolong nothing
        is_new = self._add(event)
        self._report()
        return is_new

    def take_in(self, user_id: str, moved: list[Event]) -> None:
        """Add events that were counted under another id, however old they are."""
        if moved:
            self._glance()
            self.id, new = user_id, sum(map(self._add, moved))
            self._context.count_events("copies", len(moved) - new)
            self._report()

    def take_out(self, is_leaving: Callable[[Event], bool]) -> list[Event]:
        """Remove events that are to be counted under another id."""
        self._glance()
        before, taken = len(self.holdings), self.holdings.take_out(is_leaving)
        if taken:
            # Copies that part company are no longer known to be duplicates.
            self._context.count_events("copies", before - len(self.holdings) - len(taken))
            self._report()
        return taken

    def take_ruling(self, ruling: Ruling) -> None:
        if self.holdings.first_copy(ruling.order_id):
            self._glance()
            self.rare.verdicts[ruling.order_id], self._is_changed = ruling.verdict, True

    def rescore(self) -> None:
        self.is_to_be_rescored = self._is_changed = True

    def erase(self, until: int) -> None:
        """Forget the events up to a time, and leave what they have added to the totals."""
        later, rare = self.take_out(lambda event: event.time > until), self.rare
        self.erased.append((self.id, self._settle()))
        for order_id in (event.order_id for event in self.events if event.order_id):
            report = Report(order_id, self._hop, None, is_erased=True)
            self._post.send_to(id_of_order(order_id), report)
        for order_id in (id_ for id_, verdict in rare.verdicts.items() if verdict is None):
            self._post.send_to(id_of_order(order_id), Report(order_id, self._hop, None))
        rare.refunds, rare.spares, rare.copies, rare.verdicts = [], [], [], {}
        self.events, self.glances, self._held, self._is_changed = [], [], None, True
        self.take_in(self.id, later)

    def final_version(self) -> Version | None:
        """None if they hold what they held. Nothing may be added or taken out afterwards."""
        return self._settle() if self._is_changed else None

    def let_go(self, kept: list[Event], at: Position) -> None:
        """Keep these of the events, and drop what has waited too long for an order."""
        rare, kept_for = self.rare, self._context.limits.kept_for(is_order=True)
        self.events, waiting, before = kept, [], at.forgetting - kept_for
        if rare.refunds or rare.spares or rare.copies or rare.verdicts:
            held = {event.time for event in rare.refunds + rare.copies if event.time < before}
            waiting = drop_expired(rare, kept, before)
            dropped = held.difference(event.time for event in rare.refunds)
            at.forget(orders=max(dropped, default=-1))  # or a resend would be taken for new
        if rare.order and rare.order.latest < before:
            rare.order = None
        waiting += [rare.order.latest] if rare.order else []
        rare.expires_at = min(waiting) + kept_for if waiting else NEVER

    def _add(self, event: Event) -> bool:
        self._oldest, self._newest = min(self._oldest, event.time), max(self._newest, event.time)
        self._has_conversion |= event.kind == CONVERSION
        return self.holdings.add(event)

    def _report(self) -> None:
        """After each change of the holdings, tell the orders that it bears on."""
        self._is_changed = True
        for order_id, claim in self.holdings.changed_claims():
            if claim is None or claim.time is None:
                self.rare.verdicts.pop(order_id, None)
            self._post.send_to(id_of_order(order_id), Report(order_id, self._hop, claim))

    def _glance(self) -> None:
        """Call it before a change that may undo others."""
        context, held = self._context, (self._has_conversion, self._oldest, self._newest)
        if (
            self._glances_left > 0
            and self._newest >= 0
            and is_worth_a_glance(self._is_changed, *held, context.limits.timeout, context.clock)
        ):
            self._glances_left -= len(self.holdings)
            self.glances.append(self._version()[0])

    def _settle(self) -> Version:
        version, copies = self._version()
        self.holdings.save()
        self._context.count_events("copies", len(copies) - len(self.rare.copies))
        self.rare.copies, self.events = copies, version.events
        return version

    def _version(self) -> tuple[Version, list[Event]]:
        """As of now; and the conversions that do not count."""
        (events, copies), money = self.holdings.counted(), []
        for conversion in (event for event in events if event.kind == CONVERSION):
            verdict, window = self.holdings.verdict(conversion), self._context.limits.refund_window
            money.append((verdict.amount, refunded(verdict, conversion.time, window)))
        return Version(events, money, self._context.clock), copies
