"""People's visits and orders, under the ids that their browsers had at the time."""

import numpy as np

from touchline.offline.simulation.arrays import Floats, Indexes, delays, expand, noise
from touchline.offline.simulation.outcome import ORGANIC, Contacts, Sales
from touchline.offline.simulation.visits.doors import Doors, enter
from touchline.offline.simulation.visits.people import Arrivals, Decisions

_ORDER_VALUE = 80
_MINUTE = 1 / 1440
_REPEATS = 0.18  # further orders of a buyer, on average
_REPEAT_DAYS = 25


def draw_sessions(
    arrivals: Arrivals,
    decisions: Decisions,
    doors: Doors,
    lost_cookies: float,
    rng: np.random.Generator,
) -> tuple[Contacts, Sales]:
    size, buys = len(arrivals.time), decisions.buys
    buyer = np.isin(np.arange(size), buys)
    wait = decisions.time - arrivals.time

    first = np.where(arrivals.clicked, arrivals.cause, enter(doors.unseen, arrivals.time, rng))
    unprompted = arrivals.cause == ORGANIC
    first[unprompted] = enter(doors.unprompted, arrivals.time[unprompted], rng)

    browser, _ = expand(rng.poisson((wait > 0) * np.where(buyer, 1.3, 1) * noise(0.7, size, rng)))
    browsed = arrivals.time[browser] + wait[browser] * rng.random(len(browser))

    closer = buys[wait[buys] > 0]
    won = decisions.cause[closer] != arrivals.cause[closer]
    closed = decisions.time[closer]
    closing = np.where(won, decisions.cause[closer], enter(doors.closing, closed, rng))

    regular = buys[expand(rng.poisson(_REPEATS, len(buys)))[0]]
    repeated = decisions.time[regular] + _repeat_delays(len(regular), rng)

    visits = (
        (np.arange(size), arrivals.time, first, buyer & (wait == 0)),
        (browser, browsed, enter(doors.browsing, browsed, rng), np.zeros(len(browser), bool)),
        (closer, closed, closing, np.ones(len(closer), bool)),
        (regular, repeated, enter(doors.closing, repeated, rng), np.ones(len(regular), bool)),
    )
    person, time, source, orders = (np.concatenate(each) for each in zip(*visits, strict=True))
    order = np.lexsort((time, person))
    person, time, source, orders = person[order], time[order], source[order], orders[order]
    user = _cookies(person, lost_cookies, rng)

    count = int(orders.sum())
    sales = Sales(
        user[orders],
        time[orders] + _MINUTE * (1 + rng.gamma(2, 4, count)),
        np.round(_ORDER_VALUE * noise(0.55, count, rng), 2),
        cause=decisions.cause[person[orders]],
        last_touch=source[orders],
    )
    return Contacts(user, time, source, "click"), sales


def value_if_buying(decided: Floats, days: range, rng: np.random.Generator) -> Floats:
    """What each person would be expected to spend within `days`, if they bought."""

    def within(time: Floats) -> Floats:
        return ((time >= days.start) & (time < days.stop)).astype(np.float64)

    repeated = decided + _repeat_delays(len(decided), rng)
    return _ORDER_VALUE * (within(decided) + _REPEATS * within(repeated))


def _repeat_delays(size: int, rng: np.random.Generator) -> Floats:
    return delays(_REPEAT_DAYS, 1.5, size, rng)


def _cookies(person: Indexes, lost: float, rng: np.random.Generator) -> Indexes:
    """For visits in order of person and time."""
    new = (np.diff(person, prepend=-1) > 0) | (rng.random(len(person)) < lost)
    return np.cumsum(new) - 1
