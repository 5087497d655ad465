"""Spells: each user's touches and orders in one row, for as long as the user stays active.

A conversion ends a journey, but not an ad's effect. So the rate is fitted on spells, which go on
through any number of orders and end only after `timeout` with no event.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from touchline.models.incremental.evidence import History
from touchline.models.journeys import DAY, HOUR, Categories, Flags, Floats, Ints, Journeys
from touchline.models.splitting import sampling_weights

# Events that are no ads. They say that the user is there, and may shape the baseline.
ORDER, VISIT = "(order)", "(visit)"
_FIRST_ORDERS = 0.7  # of all orders: with fewer that are their spell's first, buyers are regulars
_FEW_REPEATS = 0.02  # of all orders
_HABIT_PRIOR = 1.5  # orders at the usual rate, with which each user starts
_TICKS = (DAY, 6 * HOUR, HOUR)


@dataclass(frozen=True)
class Spells:
    events: Journeys  # one "journey" a spell, in which an order is a row of the channel ORDER
    weight: Floats  # for each row, how many users the time until the next row stands for
    orders: Ints  # the rows of the orders to explain: all but those that open a spell

    @cached_property
    def has_regulars(self) -> bool:
        """Whether people order so often that each can be compared with themselves."""
        is_order = self.events.channel.is_among([ORDER])
        firsts = np.count_nonzero(self.events.total(is_order.astype(np.float64)))
        return bool(firsts < _FIRST_ORDERS * is_order.sum())

    def habits(self, newest: Ints, is_order: Flags | bool) -> Floats:
        """The log of how often the user of each moment orders at other moments, over the usual."""
        events, spell = self.events, self.events.owner[newest]
        orders = np.bincount(events.owner[self.orders], minlength=len(events))
        watched = (events.ended_at - events.time[events.first]).astype(np.float64)
        usual = watched * orders.sum() / max(watched.sum(), 1)
        return np.log((orders[spell] - is_order + _HABIT_PRIOR) / (usual[spell] + _HABIT_PRIOR))


def make_spells(
    history: History, is_timed: Flags, opens: Flags, rng: np.random.Generator
) -> Spells:
    """`is_timed` marks the ads among the touches. Those of `opens` may begin a spell as a VISIT."""
    journeys = history.journeys
    names = [*journeys.channel.names, VISIT]
    codes = np.where(is_timed, journeys.channel.codes, len(names) - 1).astype(np.int32)
    touches = replace(journeys, channel=Categories(codes, names)).take_touches(is_timed | opens)
    buyer, time = history.orders
    orders = _as_rows(buyer, _within_ticks(time, rng), list(journeys.features))
    rows = Journeys.concatenate([touches, orders])
    is_order = np.arange(len(rows.time)) >= len(touches.time)
    weight = sampling_weights(rows.converted, history.negative_rate)[rows.owner]

    user = rows.user[rows.owner]
    order = np.lexsort((is_order, rows.time, user))
    user, time = user[order], rows.time[order]
    begins = np.append(True, (user[1:] != user[:-1]) | (np.diff(time) > history.timeout))
    is_order, spell = is_order[order], begins.cumsum()
    repeats = np.count_nonzero(np.diff(spell[is_order]) == 0)
    # Where hardly anyone orders twice, the time after an order shows only that buyers leave.
    lasts = ~is_order | (repeats > _FEW_REPEATS * is_order.sum())
    begins[1:] |= ~lasts[:-1]
    # A later visit may be the ad's own doing, so holding it fixed would hide the effect.
    kept = begins | ~rows.channel.is_among([VISIT])[order]
    order, user, time, begins = order[kept], user[kept], time[kept], begins[kept]
    until = time + history.timeout * lasts[kept]
    lengths = np.diff(np.flatnonzero(np.append(begins, True)))
    events = Journeys(
        lengths=lengths,
        user=user[begins],
        converted=np.zeros(len(lengths), np.bool_),
        ended_at=np.minimum(until[lengths.cumsum() - 1], max(history.end, time.max())),
        value=np.zeros(len(lengths)),
        time=time,
        channel=rows.channel.take(order),
        campaign=rows.campaign.take(order),
        clicked=rows.clicked[order],
        cost=rows.cost[order],
        features={name: column.take(order) for name, column in rows.features.items()},
    )
    return Spells(events, weight[order], np.flatnonzero(is_order[kept] & ~begins))


def _within_ticks(times: Ints, rng: np.random.Generator) -> Ints:
    """Spread orders that are logged only by the day or the hour over that day or hour.

    Otherwise many would fall at the very moment of a touch, and pass for its whole effect.
    """
    for tick in _TICKS:
        # Two times of day, since a date's midnight moves with summer time.
        commonest = np.sort(np.unique(times % tick, return_counts=True)[1])[-2:]
        if len(times) >= 20 and commonest.sum() > 0.95 * len(times):
            return times + rng.integers(0, tick, len(times))
    return times


def _as_rows(user: NDArray[np.uint64], time: Ints, features: list[str]) -> Journeys:
    def all_named(name: str) -> Categories:
        return Categories(np.zeros(len(time), np.int32), [name])

    return Journeys(
        lengths=np.ones(len(time), np.int64),
        user=user,
        converted=np.ones(len(time), np.bool_),
        ended_at=time,
        value=np.zeros(len(time)),
        time=time,
        channel=all_named(ORDER),
        campaign=all_named(""),
        clicked=np.zeros(len(time), np.bool_),
        cost=np.zeros(len(time)),
        features=dict.fromkeys(features, all_named("")),
    )
