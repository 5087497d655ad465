"""What each event and journey adds to the totals."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from operator import mul

import msgspec

from touchline.models.markov.chain import BEFORE_START
from touchline.streamer.events.cutting import CONVERTED, OPEN, TIMED_OUT, Credit, Journey
from touchline.streamer.events.event import BASELINE, CONVERSION, UNATTRIBUTED, Event
from touchline.streamer.events.times import Calendar
from touchline.streamer.totals import keys as kinds
from touchline.streamer.totals.keys import JOURNEYS, SPEND, STEPS, TOUCHES, Totals

Tail = tuple[int | str, ...]  # the day that a journey began, then its Markov state
Models = tuple[str, ...]


class _Transition(msgspec.Struct, gc=False):
    names: Tail  # the tail before it, then the next channel
    tail: Tail  # after it
    count: int = 0


class Ledger:
    """One transaction's change to the totals. A `sign` of -1 takes an earlier entry back."""

    def __init__(self, calendar: Calendar, markov_order: int) -> None:
        self._start = (BEFORE_START,) * markov_order
        self.totals = Totals()
        self._day = calendar.day
        # The commonest entries, added to `totals` in bulk by `close`.
        self._costs: dict[tuple[int, str, str], list[int]] = defaultdict(list)
        self._steps: dict[tuple[Tail | int, str], _Transition] = {}  # by where from, and where to
        self._scored: dict[tuple[int, Models], list[tuple[int, int]]] = defaultdict(list)
        self._credits: dict[tuple[int, str, str, Models], list[tuple[int, ...]]] = defaultdict(list)
        self._timed_out: list[int | str] = []  # the days that they began

    def count_arrival(self, event: Event, sign: int = 1) -> None:
        """A touch and its cost count at once, whatever becomes of its journey."""
        if event.kind < CONVERSION:
            self.totals[TOUCHES, self._day(event.time), event.channel, event.campaign] += sign
            self.count_cost(event, sign)

    def count_cost(self, touch: Event, sign: int = 1) -> None:
        if touch.amount:
            day = self._day(touch.time)
            self.totals[SPEND, day, touch.channel, touch.campaign] += sign * touch.amount

    def count_events(self, how: str, count: int = 1) -> None:
        if count:
            self.totals[kinds.EVENTS, kinds.TIMELESS, how] += count

    def extend(self, tail: Tail, touch: Event) -> Tail:
        """Count a touch's arrival at the end of an open or new journey. Returns the new tail."""
        day, channel = self._day(touch.time), touch.channel
        self._costs[day, channel, touch.campaign].append(touch.amount)
        step = self._steps.get((tail or day, channel))
        if step is None:
            names = (tail or (day, *self._start)) + (channel,)
            step = self._steps[tail or day, channel] = _Transition(names, names[:1] + names[2:])
        step.count += 1
        return step.tail

    def time_out(self, tail: Tail) -> None:
        self._timed_out.append(tail[0])

    def close(self) -> Totals:
        totals = self.totals
        for names, costs in self._costs.items():
            totals[TOUCHES, *names] += len(costs)
            if spent := sum(costs):
                totals[SPEND, *names] += spent
        for step in self._steps.values():
            totals[STEPS, *step.names] += step.count
            if step.names[-2] == BEFORE_START:
                totals[JOURNEYS, step.names[0], OPEN] += step.count
        for day, count in Counter(self._timed_out).items():
            totals[JOURNEYS, day, OPEN] -= count
            totals[JOURNEYS, day, TIMED_OUT] += count
        self._close_credits()
        return totals

    def _close_credits(self) -> None:
        totals, (count, worth) = self.totals, kinds.CREDIT
        for (day, models), pairs in self._scored.items():
            for kind, amounts in zip(kinds.SCORED, zip(*pairs, strict=True), strict=True):
                for model in models:
                    totals[kind, day, model] += sum(amounts)
        for (day, channel, campaign, models), rows in self._credits.items():
            signs, values, *by_model = zip(*rows, strict=True)
            for model, shares in zip(models, by_model, strict=True):
                if any(shares):
                    totals[count, day, channel, campaign, model] += sum(map(mul, shares, signs))
                    totals[worth, day, channel, campaign, model] += sum(map(mul, shares, values))

    def tail(self, journey: Journey) -> Tail:
        newest = [touch.channel for touch in journey.touches[-len(self._start) :]]
        return self._day(journey.touches[0].time), *self._start[len(newest) :], *newest

    def revise(self, old: Journey | None, new: Journey | None) -> None:
        """Count the difference between two versions of a journey."""
        paths = self._path(old), self._path(new)
        for journey, path, sign in zip((old, new), paths, (-1, 1), strict=True):
            if journey is None:
                continue
            self.count_joined(journey.joined_clicks, sign)
            if paths[0] != paths[1]:
                self._count_path(path, sign)
            if journey.status == CONVERTED:
                self._count_conversion(journey, sign)
            else:
                self.totals[JOURNEYS, self._day(journey.touches[0].time), journey.status] += sign

    def count_joined(self, clicks: Iterable[Event], sign: int = 1) -> None:
        """Take back the touch that each click counted as before it joined another touch."""
        for click in clicks:
            self.totals[TOUCHES, self._day(click.time), click.channel, click.campaign] -= sign

    def _path(self, journey: Journey | None) -> list[int | str]:
        """Return the day that a journey began, followed by its channels."""
        if journey is None or not journey.touches:
            return []
        return [self._day(journey.touches[0].time), *[touch.channel for touch in journey.touches]]

    def _count_path(self, path: list[int | str], sign: int) -> None:
        padded, order = [*self._start, *path[1:]], len(self._start)
        for at in range(len(path) - 1):
            self.totals[STEPS, path[0], *padded[at : at + order + 1]] += sign

    def _count_conversion(self, journey: Journey, sign: int) -> None:
        day, value = self._day(journey.conversion.time), journey.value
        self.totals[JOURNEYS, day, CONVERTED] += sign
        self._count_pair(kinds.CONVERTED, (day, bool(journey.touches)), sign, value)
        if journey.touches:
            assert journey.credit is not None
            self._count_pair(kinds.EXITS, self.tail(journey), sign, value)
            self._count_credit(journey.credit, journey.touches, day, sign, value)

    def _count_credit(
        self, credit: Credit, touches: list[Event], day: int, sign: int, value: int
    ) -> None:
        models = tuple(credit.shares)
        self._scored[day, models].append((sign, sign * value))
        if credit.has_effects:
            self.totals[kinds.WITH_EFFECTS, day] += sign
        for touch, shares in zip(touches, zip(*credit.shares.values(), strict=True), strict=True):
            self._credits[day, touch.channel, touch.campaign, models].append(
                (sign, sign * value, *shares)
            )
        baselines = credit.baselines
        for model, share in credit.rest.items():
            names = (day, BASELINE if model in baselines else UNATTRIBUTED, "", model)
            self._count_pair(kinds.CREDIT, names, sign * share, value)

    def _count_pair(self, pair: tuple[str, str], names: Tail, amount: int, value: int) -> None:
        self.totals[pair[0], *names] += amount
        if value:
            self.totals[pair[1], *names] += amount * value
