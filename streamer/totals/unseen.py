"""What ads caused with no touch to carry it, such as the effect of TV.

It follows from each day's spend, which often arrives after that day's conversions. So it is not
stored: a summary works it out, and moves it from the conversions that no channel was given.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from touchline.models.catalog import CAUSAL_MODEL
from touchline.models.incremental.curves import LONGEST_DELAY
from touchline.models.incremental.effects import Effects
from touchline.models.incremental.evidence import Activity
from touchline.models.incremental.lines import Daily
from touchline.models.journeys import Categories, Flags, Floats
from touchline.streamer.events.event import BASELINE, MILLIONTHS, UNATTRIBUTED, WHOLE
from touchline.streamer.totals import keys as kinds
from touchline.streamer.totals.columns import Columns
from touchline.streamer.totals.keys import Totals
from touchline.streamer.totals.rows import DAY, FIRST_NAME
from touchline.streamer.totals.spend import without_old_exports

_CHANNEL, _CAMPAIGN, _MODEL = range(FIRST_NAME, FIRST_NAME + 3)  # places in keys
_POOLS = (BASELINE, UNATTRIBUTED)


def activity_of(totals: Columns) -> Activity:
    totals = without_old_exports(totals)
    spend, touches = (totals.rows(kind, width=_MODEL) for kind in (kinds.SPEND, kinds.TOUCHES))
    keys = np.hstack([spend.keys[:_MODEL], touches.keys[:_MODEL]])
    return Activity(
        keys[DAY].astype(np.int64),
        Categories(keys[_CHANNEL], totals.names),
        Categories(keys[_CAMPAIGN], totals.names),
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
    activity: Activity
    daily: Daily
    amounts: Floats  # by conversions or value, pool, line and day

    @classmethod
    def of(cls, totals: Columns, effects: Effects, days: range) -> Unseen:
        """`totals` must hold the lead-in of `days` too."""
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
        daily = Daily(*(each[:, LONGEST_DELAY:] for each in daily))
        return cls(effects, days, activity.within(days), daily, pools[:, :, None, :] * taken)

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

    def as_totals(self, by: str) -> Totals:
        """What moves the credit, told apart only as finely as a summary `by` this needs."""
        amounts = self.amounts if by == "day" else self.amounts.sum(axis=3, keepdims=True)
        campaigns = self._campaign_shares() if by == "campaign" else {}
        moves = Totals()
        for kind, unit, of_kind in zip(
            kinds.CREDIT, (WHOLE, WHOLE * MILLIONTHS), amounts, strict=True
        ):
            for pool, at, offset in np.argwhere(of_kind).tolist():
                line, day = self.effects.lines[at], self.days[offset]
                for campaign, share in campaigns.get(at, {line.campaigns[0]: 1.0}).items():
                    amount = int(of_kind[pool, at, offset] * share * unit)
                    moves[kind, day, line.channel, campaign, CAUSAL_MODEL] += amount
                    moves[kind, day, _POOLS[pool], "", CAUSAL_MODEL] -= amount
        return moves

    def _campaign_shares(self) -> dict[int, dict[str, float]]:
        """Each line's campaigns share by their spend, or by touches if that is not their own."""
        (pairs, pair), lines = self.activity.pairs, self.effects.lines
        spend, touches = (
            np.bincount(pair, x) for x in (self.activity.spend, self.activity.touches)
        )
        sizes: dict[int, dict[str, float]] = {}
        for (channel, campaign), spent, touched in zip(pairs, spend, touches, strict=True):
            if (at := lines.find(channel, campaign)) < len(lines):
                size = spent if lines[at].by_spend and not lines[at].loose_share else touched
                if size > 0:
                    sizes.setdefault(at, {})[campaign] = float(size)
        wholes = {at: sum(each.values()) for at, each in sizes.items()}
        return {at: {c: size / wholes[at] for c, size in sizes[at].items()} for at in sizes}


def _pools(totals: Columns, days: range) -> tuple[Floats, Floats]:
    """By day: the conversions and value of each of _POOLS, and the share that the model scored."""

    def by_day(kind: str, names: dict[int, object]) -> Floats:
        rows = totals.rows(kind, width=max(names) + 1)
        for place, name in names.items():
            rows = rows.where(rows.keys[place] == totals.code_of(name))
        return np.bincount(rows.keys[DAY] - days.start, rows.floats(), len(days)).astype(np.float64)

    pools = [
        [
            by_day(credit, {_CHANNEL: BASELINE, _MODEL: CAUSAL_MODEL}) / WHOLE / unit,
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
