"""Who comes to the shop and why, and who of them buys.

Every order has one cause: the campaign that brought its buyer, or the one that won over somebody
who came unprompted and would not have bought. So effects add, and switching a campaign off loses
just what it caused.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from touchline.offline.simulation.arrays import Floats, Indexes, delays, expand, noise
from touchline.offline.simulation.demand import Demand
from touchline.offline.simulation.outcome import ORGANIC
from touchline.offline.simulation.visits.plan import Harvester, Prospector

_BUYING_CHANCE = 0.088  # of somebody who comes unprompted
_DECIDE_AT_ONCE = 0.3
_LEAST_WAIT = 0.02  # half an hour, which ends a visit


@dataclass(frozen=True)
class Arrivals:
    time: Floats
    cause: Indexes  # a prospecting campaign, or ORGANIC
    ad_day: Indexes  # when its ad reached them
    clicked: Indexes  # 1 if they came by that ad's click
    quality: Floats


@dataclass(frozen=True)
class Decisions:
    time: Floats  # at which each person buys or gives up: on arrival, or at a later visit
    buys: Indexes  # the people who do
    cause: Indexes  # of each person's orders: a campaign, with the harvesting ones last, or ORGANIC
    chance: Floats  # of buying, with no harvesting campaign
    won_chance: Floats  # [harvesting campaign, person]: of buying only because of it


def draw_arrivals(
    prospectors: Sequence[Prospector], unprompted: float, demand: Demand, rng: np.random.Generator
) -> Arrivals:
    """`unprompted` is how many come by themselves on a usual day."""
    days = len(demand.daily)
    groups = [(unprompted * demand.daily, ORGANIC, 0)]
    for at, each in enumerate(prospectors):
        # Ads work better when people are in the market, and some weeks' ads are better than others.
        luck = np.repeat(noise(0.08, days // 7 + 1, rng), 7)[:days] * noise(0.08, days, rng)
        effect = each.reach * np.sqrt(demand.daily) * luck
        groups += [(each.clickers * effect, at, 1), (each.unseen * effect, at, 0)]
    expected, causes, clicks = (np.array(each) for each in zip(*groups, strict=True))
    group, day = np.divmod(expand(rng.poisson(expected).ravel())[0], days)
    cause, clicked = causes[group], clicks[group]

    time, quality = day + rng.beta(3, 2, len(day)), np.ones(len(day))
    for at, each in enumerate(prospectors):
        unseen = np.flatnonzero((cause == at) & (clicked == 0))
        time[unseen] += delays(each.delay, each.delay_shape, len(unseen), rng)
        quality[cause == at] = each.quality
    # Those who look the shop up later are more like those who come by themselves.
    quality = np.where(clicked, quality, np.sqrt(quality))
    kept = time < days
    return Arrivals(time[kept], cause[kept], day[kept], clicked[kept], quality[kept])


def decide(
    arrivals: Arrivals,
    harvesters: Sequence[Harvester],
    first_harvester: int,
    unprompted_share: float,
    demand: Demand,
    rng: np.random.Generator,
) -> Decisions:
    size, days = len(arrivals.time), len(demand.daily)
    readiness = rng.uniform(1.1, 1.4) ** demand.on_sale * noise(0.03, days, rng)
    mean_wait = rng.uniform(2, 5)
    chance = _BUYING_CHANCE * arrivals.quality * readiness[arrivals.time.astype(np.int64)]
    returns = rng.random(size) >= _DECIDE_AT_ONCE
    time = arrivals.time + returns * (_LEAST_WAIT + delays(mean_wait, 0.8, size, rng))

    winnable = chance * returns * (arrivals.cause == ORGANIC) / unprompted_share
    day = day_of(time, days)
    won_chance = np.array([each.lift * each.catch * each.reach[day] for each in harvesters])
    won_chance *= winnable
    # 0: buys in any case; then one for each harvesting campaign; the last: does not buy.
    fate = (rng.random(size) >= np.cumsum(np.vstack([chance, won_chance]), axis=0)).sum(axis=0)
    buys = fate <= len(harvesters)
    cause = np.where(buys & (fate > 0), first_harvester + fate - 1, arrivals.cause)
    return Decisions(time, np.flatnonzero(buys), cause, chance, won_chance)


def day_of(time: Floats, days: int) -> Indexes:
    """What comes after the last day is never logged, and may as well be like it."""
    return np.minimum(time.astype(np.int64), days - 1)
