"""What ads caused with no touch to carry it, such as the effect of TV.

It follows from each day's spend, which often arrives after that day's conversions. So it is not
stored: a summary works it out, and moves it from the conversions that no channel was given.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from touchline.models.catalog import CAUSAL_MODEL
from touchline.models.incremental.curves import LONGEST_DELAY, delayed
from touchline.models.incremental.effects import Effects
from touchline.models.incremental.evidence import Activity
from touchline.models.incremental.lines import Daily
from touchline.models.journeys import Categories, Flags, Floats
from touchline.streamer.events.event import BASELINE, MILLIONTHS, UNATTRIBUTED, WHOLE
from touchline.streamer.events.times import NEVER
from touchline.streamer.totals import keys as kinds
from touchline.streamer.totals.columns import Columns
from touchline.streamer.totals.credits import CAMPAIGN, CHANNEL, MODEL
from touchline.streamer.totals.rows import DAY, FIRST_NAME, Rows
from touchline.streamer.totals.spend import without_old_exports
from touchline.streamer.totals.verdicts import MOST_UNSCORED

_POOLS = (BASELINE, UNATTRIBUTED)


def activity_of(totals: Columns) -> Activity:
    totals = without_old_exports(totals)
    spend, touches = (totals.rows(kind, width=MODEL) for kind in (kinds.SPEND, kinds.TOUCHES))
    keys = np.hstack([spend.keys[:MODEL], touches.keys[:MODEL]])
    return Activity(
        keys[DAY].astype(np.int64),
        Categories(keys[CHANNEL], totals.names),
        Categories(keys[CAMPAIGN], totals.names),
        np.append(spend.floats() / MILLIONTHS, np.zeros(len(touches))),
        np.append(np.zeros(len(spend)), touches.floats()),
    )


def with_lead_in(days: range) -> range:
    """The days whose spend may still have an effect in `days`."""
    return range(days.start - LONGEST_DELAY, days.stop)


@dataclass(frozen=True)
class Unseen:
    effects: Effects
    days: range
    activity: Activity  # of those days and their lead-in
    led_in: Daily  # likewise
    taken: Floats  # by line and day, its share of the conversions in _POOLS

    @classmethod
    def within(
        cls, totals: Columns, effects: Effects | None, days: range = range(-NEVER, NEVER)
    ) -> Unseen | None:
        """None unless these days were scored by a model that has effects.

        `totals` are the default name's, of all customers, and must hold the lead-in of `days` too.
        """
        shown = totals.within(days)
        # Credit from a model that knew only timing must not get the intervals of the active one.
        scored = shown.sums(kinds.SCORED[0], FIRST_NAME).get((CAUSAL_MODEL,), 0)
        with_effects = sum(shown.sums(kinds.WITH_EFFECTS, DAY).values())
        if not (effects and scored and with_effects >= (1 - MOST_UNSCORED) * scored):
            return None
        return cls.of(totals, effects, shown.days(kinds.CONVERTED[0]))

    @classmethod
    def of(cls, totals: Columns, effects: Effects, days: range) -> Unseen:
        activity = activity_of(totals).within(with_lead_in(days))
        daily = effects.daily(activity, with_lead_in(days))
        caused = np.zeros((len(effects.lines), len(days)))
        for at, line in enumerate(effects.lines):
            if line.unseen:
                caused[at] = line.unseen * effects.response(at, daily)[LONGEST_DELAY:]
        pools, scored = _pools(totals.within(days), days)
        caused *= scored
        # Each day gives at most what it has, at the mean value of what it has.
        taken = caused / np.maximum(pools[0].sum(axis=0), caused.sum(axis=0)).clip(1e-12)
        return cls(effects, days, activity, daily, taken)

    @cached_property
    def daily(self) -> Daily:
        return Daily(*(each[:, LONGEST_DELAY:] for each in self.led_in))

    def missing_spend(self, places: list[int]) -> float:
        """The share of these lines' effect that comes from days whose spend the totals lack."""
        own, is_beyond = self._own_spend
        spend, touches = (each[places].sum(axis=0) for each in self.daily)
        stood_in = 1 - own[places].sum() / spend.sum() if spend.any() else 0
        return float(max(stood_in, touches[is_beyond].sum() / max(touches.sum(), 1)))

    @cached_property
    def _own_spend(self) -> tuple[Floats, Flags]:
        """Spend with no stand-in, and the days before all spend begins or after it ends."""
        own = self.effects.lines.daily(self.activity, self.days).spend
        spent, offset = np.flatnonzero(own.any(axis=0)), np.arange(len(self.days))
        if len(spent) < 2:  # one sum may be for all the days
            return own, offset < 0
        step = np.diff(spent).max()  # spend may be booked by the week or the month
        return own, (offset < spent[0] - step) | (offset > spent[-1] + step)

    def names(self) -> list[str]:
        """All that `moved` may add."""
        named = (name for line in self.effects.lines for name in (line.channel, line.campaigns[0]))
        return [*_POOLS, "", CAUSAL_MODEL, *named]

    def moved(self, totals: Columns, on_touch_day: bool, by_campaign: bool) -> Columns:
        """`totals`, which may be some customers' only, with the channels given their part.

        On the touch's day, that part counts on the days of the spend that caused it. Unless
        `by_campaign`, a line's first campaign stands for all of them.
        """
        totals, first = totals.naming(*self.names()), with_lead_in(self.days).start
        pools = _pools(totals.within(self.days), self.days)[0]
        code = {name: at for at, name in enumerate(totals.names)}
        labels = [(name, "") for name in _POOLS]
        led_in = (0, 0), (0, 0), (LONGEST_DELAY, 0)
        amounts = [np.pad(-pools * self.taken.sum(axis=0), led_in)]  # by measure, label and day
        for at in np.flatnonzero(self.taken.any(axis=1)).tolist():
            line, kernel = self.effects.lines[at], self.effects.kernels[at]
            shares = self._campaign_shares(at) if by_campaign else {line.campaigns[0]: np.ones(1)}
            units = self.effects.units(at, self.led_in)
            caused = np.pad(pools.sum(axis=1) * self.taken[at], led_in[1:])
            response = delayed(units, kernel)
            worth = np.divide(caused, response, np.zeros_like(caused), where=response > 0)
            own = [units * share for share in shares.values()]
            if on_touch_day:
                worth = np.array([delayed(each[::-1], kernel)[::-1] for each in worth])
            else:
                own = [delayed(each, kernel) for each in own]
            labels += [(line.channel, campaign) for campaign in shares]
            amounts.append(worth[:, None] * own)
        coded, moves = np.array([(code[a], code[b]) for a, b in labels]), {}
        for kind, unit, of_kind in zip(
            kinds.CREDIT, (WHOLE, WHOLE * MILLIONTHS), np.hstack(amounts), strict=True
        ):
            label, day = np.nonzero(of_kind)
            keys = np.full((MODEL + 1, len(day)), code[CAUSAL_MODEL], np.int32)
            keys[DAY], keys[CHANNEL:MODEL] = first + day, coded[label].T
            moves[kind] = Rows.rounded(keys, of_kind[label, day] * unit)
        return totals.plus_rows(moves)

    def _campaign_shares(self, at: int) -> dict[str, Floats]:
        """By day. A line's campaigns share by their spend, or by touches if that is not their own.

        On a day when none has any, its first campaign stands for them.
        """
        line, (spend, touches), own = (
            self.effects.lines[at],
            self._by_pair,
            self._pairs_of.get(at, {}),
        )
        sizes = (spend if line.by_spend and not line.loose_share else touches)[list(own.values())]
        whole = sizes.sum(axis=0)
        shares = dict(zip(own, sizes / np.where(whole, whole, 1), strict=True))
        return shares | {line.campaigns[0]: shares.get(line.campaigns[0], 0) + (whole == 0)}

    @cached_property
    def _pairs_of(self) -> dict[int, dict[str, int]]:
        """Each line's campaigns, with their places among the activity's pairs."""
        places: dict[int, dict[str, int]] = defaultdict(dict)
        for place, (channel, campaign) in enumerate(self.activity.pairs[0]):
            places[self.effects.lines.find(channel, campaign)][campaign] = place
        return places

    @cached_property
    def _by_pair(self) -> Daily:
        (pairs, pair), days = self.activity.pairs, with_lead_in(self.days)
        cell, size = pair * len(days) + self.activity.day - days.start, len(pairs) * len(days)
        amounts = self.activity.spend, self.activity.touches
        return Daily(
            *(np.bincount(cell, x, size).astype(float).reshape(-1, len(days)) for x in amounts)
        )


def _pools(totals: Columns, days: range) -> tuple[Floats, Floats]:
    """By day: the conversions and value of each of _POOLS, and the share that the model scored."""

    def by_day(kind: str, names: dict[int, object]) -> Floats:
        rows = totals.rows(kind, width=max(names) + 1)
        for place, name in names.items():
            rows = rows.where(rows.keys[place] == totals.code_of(name))
        return np.bincount(rows.keys[DAY] - days.start, rows.floats(), len(days)).astype(np.float64)

    pools = [
        [
            by_day(credit, {CHANNEL: BASELINE, MODEL: CAUSAL_MODEL}) / WHOLE / unit,
            by_day(converted, {FIRST_NAME: False}) / unit,
        ]
        for credit, converted, unit in zip(
            kinds.CREDIT, kinds.CONVERTED, (1, MILLIONTHS), strict=True
        )
    ]
    touched = by_day(kinds.CONVERTED[0], {FIRST_NAME: True})
    scored = by_day(kinds.SCORED[0], {FIRST_NAME: CAUSAL_MODEL})
    # A day with only untouched conversions counts as scored once any earlier day was.
    return np.array(pools), np.where(touched, scored / touched.clip(1), scored.cumsum() > 0)
