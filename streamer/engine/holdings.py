"""One user's set of events: which copy of each stands, and what they hold of each order."""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import chain
from operator import attrgetter, itemgetter

from msgspec.structs import replace

from touchline.streamer.events.event import CLICK, CONVERSION, REFUND, Event, event_order
from touchline.streamer.events.orders import Amount, Claim, Refunds, Value, Verdict, verdict_on
from touchline.streamer.events.times import NEVER
from touchline.streamer.state.users import RareState, encode

_APART = "\x1f"  # ids are trimmed, so this keeps refunds' and orders' ids apart from the others
_time = itemgetter(0)


class Holdings:
    """The result of any calls depends only on the events that are held, not on their order."""

    def __init__(self, events: Iterable[Event], rare: RareState, timeout: int) -> None:
        self._rare, self._timeout = rare, timeout
        self._standing = {event.id: event for event in chain(events, rare.copies)}
        for refund in rare.refunds:
            self._standing[_name(refund)] = refund
        self._spares: dict[str, list[Event]] = defaultdict(list)
        for spare in rare.spares:
            self._spares[_name(spare)].append(spare)
        self.refund_count = 0
        self._copies: dict[str, dict[str, Event]] = defaultdict(dict)  # by order, then event id
        self._refunds: dict[str, dict[str, Event]] = defaultdict(dict)  # by what they name, then id
        self._order_times: list[tuple[int, str]] = []
        self._conversion_times: list[int] = []  # of the default name
        self._touch_times: list[int] | None = None  # until an order needs them
        self._claims_before: dict[str, Claim | None] = {}
        for event in self._standing.values():
            if event.kind >= CONVERSION:
                self._index(event)

    def __len__(self) -> int:
        return len(self._standing)

    @property
    def _watches_touches(self) -> bool:
        return bool(self._order_times) or self._touch_times is not None

    def is_repeat(self, event: Event) -> bool:
        return self._standing.get(_name(event)) == event

    def add(self, event: Event) -> bool:
        """Returns False for a duplicate, of which only one copy stands."""
        standing = self._standing.get(name := _name(event))
        if standing is None and event.kind < CONVERSION and not self._watches_touches:
            self._standing[name] = event
        elif standing is None:
            self._set(name, [event])
        elif event != standing:
            self._set(name, [standing, *self._spares.get(name, ()), event])
        return standing is None

    def take_out(self, is_leaving: Callable[[Event], bool]) -> list[Event]:
        """Remove events and spare copies, as if they had never come."""
        taken = []
        for name, standing in list(self._standing.items()):
            copies = [standing, *self._spares.get(name, ())]
            if not (leaving := list(filter(is_leaving, copies))):
                continue
            taken += leaving
            if len(copies) == 1 and standing.kind < CONVERSION and not self._watches_touches:
                del self._standing[name]
            else:
                self._set(name, [each for each in copies if each not in leaving])
        return sorted(taken, key=attrgetter("time", "kind", "id"))

    def changed_claims(self) -> list[tuple[str, Claim | None]]:
        """Each order whose claim has changed since the last call."""
        if not self._claims_before:
            return []
        before, self._claims_before = self._claims_before, {}
        now = ((order_id, self.claim(order_id)) for order_id in sorted(before))
        return [(order_id, claim) for order_id, claim in now if claim != before[order_id]]

    def claim(self, order_id: str) -> Claim | None:
        copies, refunds = self._copies.get(order_id, {}), self._refunds_of(_APART + order_id)
        for id_ in copies:
            refunds |= self._refunds_of(id_, unless_by_order=True)
        if not copies:
            return Claim(None, False, None, refunds) if refunds else None
        time = min(copy.time for copy in copies.values())
        value = min(filter(None, map(self._value, copies.values())), default=None)
        return Claim(time, self._has_touches(time), value, refunds)

    def first_copy(self, order_id: str) -> Event | None:
        return min(self.copies_of(order_id), key=event_order, default=None)

    def copies_of(self, order_id: str) -> list[Event]:
        return list(self._copies.get(order_id, {}).values())

    def counted(self) -> tuple[list[Event], list[Event]]:
        """The touches and conversions that count, in order; and the conversions that do not."""
        idle: dict[str, Event] = {}
        for order_id, copies in self._copies.items():
            is_lost = self._rare.verdicts.get(order_id, True) is None
            idle |= {e.id: e for e in sorted(copies.values(), key=event_order)[not is_lost :]}
        events = [e for e in self._standing.values() if e.kind != REFUND and e.id not in idle]
        events.sort(key=event_order)
        return events, sorted(idle.values(), key=event_order) if idle else []

    def verdict(self, conversion: Event) -> Verdict:
        """What a conversion that counts is worth."""
        if not (order_id := conversion.order_id):
            value = self._value(conversion)
            return Verdict(value.amount if value else 0, self._refunds_of(conversion.id))
        claim = self.claim(order_id)
        assert claim is not None
        return self._rare.verdicts.get(order_id) or verdict_on(claim)

    def save(self) -> None:
        """Put the refunds and spare copies into the rare state."""
        if self._refunds:
            refunds = (each for each in self._standing.values() if each.kind == REFUND)
            self._rare.refunds = sorted(refunds, key=event_order)
        if self._spares or self._rare.spares:
            self._rare.spares = sorted(chain(*self._spares.values()), key=_precedence)

    def _set(self, name: str, copies: list[Event]) -> None:
        """Let one of these copies stand, and keep those that may matter later."""
        if len(copies) > 1:
            copies = _worth_keeping(copies)
            copies.insert(0, copies.pop(self._best(copies)))
        old, new, spares = self._standing.get(name), next(iter(copies), None), copies[1:]
        for event in filter(None, (old, new)):
            for order_id in self._orders_affected(event):
                if order_id not in self._claims_before:
                    self._claims_before[order_id] = self.claim(order_id)
        self._spares.pop(name, None)
        if spares:
            self._spares[name] = spares
        if old is not None and old is not new:
            self._unindex(self._standing.pop(name))
        if new is not None and old is not new:
            self._standing[name] = new
            self._index(new)
        if old is not new and CONVERSION in (old and old.kind, new and new.kind):
            self._choose_again()

    def _best(self, copies: list[Event]) -> int:
        """The place of the earliest copy, or of a click with a higher priority than it.

        A click that came after an order must not replace the one that led to the order.
        """
        if copies[0].kind != CLICK:
            return 0
        following = bisect_left(self._conversion_times, copies[0].time)
        end = min(self._conversion_times[following : following + 1], default=NEVER)
        priorities = [each.priority * (each.kind == CLICK) for each in copies if each.time <= end]
        return priorities.index(max(priorities))

    def _choose_again(self) -> None:
        for name, spares in list(self._spares.items()):
            copies = [self._standing[name], *spares]
            if any(each.priority and each.kind == CLICK for each in copies):
                self._set(name, copies)

    def _orders_affected(self, event: Event) -> list[str]:
        if event.order_id:
            return [event.order_id]
        if event.kind == REFUND:
            named = self._standing.get(event.refers_to)
            return [named.order_id] if named and named.order_id else []
        if event.kind == CONVERSION or not (times := self._order_times):
            return []
        first = bisect_left(times, event.time, key=_time)
        stop = bisect_right(times, event.time + self._timeout, key=_time)
        return [order_id for _, order_id in times[first:stop]]

    def _index(self, event: Event) -> None:
        if event.kind == CONVERSION and not event.refers_to:
            insort(self._conversion_times, event.time)
        if event.kind == REFUND:
            self.refund_count += 1
            for target in _targets(event):
                self._refunds[target][event.id] = event
        elif event.order_id:
            self._copies[event.order_id][event.id] = event
            insort(self._order_times, (event.time, event.order_id))
        elif event.kind < CONVERSION and self._touch_times is not None:
            insort(self._touch_times, event.time)

    def _unindex(self, event: Event) -> None:
        if event.kind == CONVERSION and not event.refers_to:
            del self._conversion_times[bisect_left(self._conversion_times, event.time)]
        if event.kind == REFUND:
            self.refund_count -= 1
            for target in _targets(event):
                del self._refunds[target][event.id]
        elif event.order_id:
            del self._copies[event.order_id][event.id]
            del self._order_times[bisect_left(self._order_times, (event.time, event.order_id))]
        elif event.kind < CONVERSION and self._touch_times is not None:
            del self._touch_times[bisect_left(self._touch_times, event.time)]

    def _has_touches(self, time: int) -> bool:
        if (times := self._touch_times) is None:
            touches = (e.time for e in self._standing.values() if e.kind < CONVERSION)
            times = self._touch_times = sorted(touches)
        return bisect_left(times, time - self._timeout) < bisect_right(times, time)

    def _value(self, conversion: Event) -> Value | None:
        copies = (conversion, *self._spares.get(conversion.id, ()))
        return min((Value.of(e) for e in copies if _has_value(e)), default=None)

    def _refunds_of(self, target: str, unless_by_order: bool = False) -> Refunds:
        return {
            refund.id: Amount(refund.time, refund.amount)
            for refund in self._refunds.get(target, {}).values()
            if not (unless_by_order and refund.order_id)
        }


def drop_expired(rare: RareState, events: list[Event], before: int) -> list[int]:
    """Drop what is older than `before` and belongs to none of `events`.

    Returns the times of what is left waiting in that way.
    """
    rare.copies = [copy for copy in rare.copies if copy.time >= before]
    orders = [each for each in chain(events, rare.copies) if each.kind == CONVERSION]
    targets = {name for each in orders for name in (each.id, _APART + each.order_id)}
    waiting = {r.id: r.time for r in rare.refunds if targets.isdisjoint(_targets(r))}
    rare.refunds = [refund for refund in rare.refunds if waiting.get(refund.id, before) >= before]
    rare.verdicts = {id_: each for id_, each in rare.verdicts.items() if _APART + id_ in targets}
    held = set(map(_name, chain(events, rare.copies, rare.refunds)))
    rare.spares = [spare for spare in rare.spares if _name(spare) in held]
    return [
        time for time in chain(waiting.values(), (c.time for c in rare.copies)) if time >= before
    ]


def _name(event: Event) -> str:
    return _APART + event.id if event.kind == REFUND else event.id


def _targets(refund: Event) -> list[str]:
    return [refund.refers_to] * bool(refund.refers_to) + [_APART + refund.order_id] * bool(
        refund.order_id
    )


def _has_value(event: Event) -> bool:
    return event.kind == CONVERSION and event.amount > 0


def _precedence(event: Event) -> tuple[int, bytes, bytes]:
    return event.time, encode(replace(event, via=None)), event.via or b""


def _worth_keeping(copies: list[Event]) -> list[Event]:
    """In order: from each id that they came through, the first copy and each that adds to it.

    That is a click, or a conversion with a value, whose priority is above that of those before it.
    """
    kept, best = list[Event](), dict[tuple[bytes | None, int], int]()
    for copy in sorted(copies, key=_precedence):
        before = best.get((copy.via, copy.kind), 0 if copy.kind == CLICK else -1)
        adds = (copy.kind == CLICK or _has_value(copy)) and copy.priority > before
        if adds or not any(each.via == copy.via for each in kept):
            kept.append(copy)
        if adds:
            best[copy.via, copy.kind] = copy.priority
    return kept
