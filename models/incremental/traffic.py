"""The history day by day: how many journeys visits opened, and how many orders came."""

from dataclasses import dataclass

import numpy as np

from touchline.models.incremental.curves import LONGEST_DELAY, delayed
from touchline.models.incremental.evidence import History
from touchline.models.incremental.lines import Lines
from touchline.models.journeys import Flags, Floats, Ints, Journeys

MOST_DAYS = 1096
_STRAY = 0.001  # of touches, which may lie long before the history really begins
_PRIOR_JOURNEYS = 30  # of the usual kind, with which each line's conversion rate starts
_REPEATS_CAUSED = 0.75  # of the orders that a new user soon places after their first journey


@dataclass(frozen=True)
class Traffic:
    """An arrival is a journey that a visit opened. Unpaid lines have their rows too."""

    days: range
    arrivals: Floats  # one row a line, one column a day
    orders: Floats  # by day
    foreseen: Floats  # the orders that each day's and earlier days' arrivals usually bring
    order_delay: Floats  # the share of an arrival's orders on each day after it
    # One entry for each line.
    visits: Floats
    worth: Floats  # the orders that an arrival leads to
    first_orders: Floats  # the conversions whose journey it opened
    later_orders: Floats  # its equal share among the later visits of converted journeys
    closing: Floats  # by line and day, the conversions that it was the last ad's visit of


def history_days(history: History) -> range:
    days = np.sort(history.touch_days)
    last = int(max(days[-1], history.days_of(history.orders.time).max(initial=0)))
    first = int(days[days >= days[int(_STRAY * len(days))] - 7][0])
    return range(max(first, last + 1 - MOST_DAYS), last + 1)


def count_traffic(
    history: History, lines: Lines, line: Ints, is_visit: Flags, days: range
) -> Traffic:
    """`line` is that of each touch. `is_visit` marks the visits that timing does not credit."""
    journeys, size = history.journeys, len(lines)
    day, ended = history.touch_days - days.start, history.days_of(journeys.ended_at) - days.start
    won = history.weights * (journeys.converted & (ended >= 0))

    def by_line(rows: Ints, weights: Floats) -> Floats:
        return np.bincount(line[rows], weights, size)[:size].astype(np.float64)

    def by_line_and_day(rows: Ints, day: Ints, weights: Floats) -> Floats:
        sums = np.bincount(line[rows] * len(days) + day, weights, size * len(days))
        return sums.reshape(size, len(days)).astype(np.float64)

    opened = np.flatnonzero(is_visit[journeys.first] & (day[journeys.first] >= 0))
    first = journeys.first[opened]
    arrivals = by_line_and_day(first, day[first], history.weights[opened])
    first_orders, counts = by_line(first, won[opened]), arrivals.sum(axis=1)

    def rate(orders: Floats) -> Floats:
        usual = orders.sum() / max(counts.sum(), 1)
        return (orders + _PRIOR_JOURNEYS * usual) / (counts + _PRIOR_JOURNEYS)

    waits = (ended[opened] - day[first]).clip(0, LONGEST_DELAY - 1)
    order_delay = np.bincount(waits, won[opened], LONGEST_DELAY) + 1e-9 * (
        np.arange(LONGEST_DELAY) == 0
    )
    order_delay /= order_delay.sum()
    repeats = np.minimum(by_line(first, (won * _soon_after(history))[opened]), first_orders)

    visits = np.flatnonzero(is_visit & (day >= 0))
    is_ad = np.array([each.kind != "unpaid" for each in lines] + [False])[line] & is_visit
    last_ad = np.maximum.reduceat(np.where(is_ad, np.arange(len(line)), -1), journeys.first)
    closed = np.flatnonzero((last_ad >= 0) & (won > 0))
    order_days = history.days_of(history.orders.time) - days.start
    return Traffic(
        days=days,
        arrivals=arrivals,
        orders=np.bincount(order_days[order_days >= 0], minlength=len(days))
        / history.evidence.positive_rate,
        foreseen=delayed(rate(first_orders) @ arrivals, order_delay),
        order_delay=order_delay,
        visits=by_line(visits, history.weights[journeys.owner[visits]]),
        worth=rate(first_orders + _REPEATS_CAUSED * repeats),
        first_orders=first_orders,
        later_orders=by_line(
            np.arange(len(line)), later_shares(journeys, is_visit) * won[journeys.owner]
        ),
        closing=by_line_and_day(last_ad[closed], ended[closed], won[closed]),
    )


def later_shares(journeys: Journeys, is_visit: Flags) -> Floats:
    """Equal shares for each journey's visits, but for a visit that opens it."""
    later = is_visit.astype(np.float64)
    later[journeys.first] = 0
    shares: Floats = later / journeys.total(later).clip(1)[journeys.owner]
    return shares


def _soon_after(history: History) -> Floats:
    """For a user's first journey, the orders of their other journeys within two timeouts of it."""
    journeys = history.journeys
    order = np.lexsort((journeys.time[journeys.first], journeys.user))
    user, ended = journeys.user[order], journeys.ended_at[order]
    is_first = np.append(True, user[1:] != user[:-1])
    first = np.flatnonzero(is_first)[is_first.cumsum() - 1]
    counts = journeys.converted[order] & ~is_first & (ended - ended[first] < 2 * history.timeout)
    return np.bincount(order[first], counts, len(journeys)).astype(np.float64)
