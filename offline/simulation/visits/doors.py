"""Which source a visit comes through. That is what gets logged, and it need not be the cause."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from touchline.offline.simulation.arrays import Floats, Indexes
from touchline.offline.simulation.demand import Demand
from touchline.offline.simulation.visits.people import day_of
from touchline.offline.simulation.visits.plan import Harvester, Prospector

UNPAID = ("Direct", "Organic Search")
_MOST_PAID = 0.95


@dataclass(frozen=True)
class Doors:
    """Each is [source, day]: the chances of the prospecting, harvesting and unpaid sources."""

    unprompted: Floats  # a first visit that no ad caused
    unseen: Floats  # a first visit that an ad caused with no click
    browsing: Floats
    closing: Floats  # a return visit that ends in an order


def draw_doors(
    prospectors: Sequence[Prospector],
    harvesters: Sequence[Harvester],
    unprompted: float,
    people: float,
    demand: Demand,
    rng: np.random.Generator,
) -> Doors:
    """On a usual day `people` arrive, `unprompted` of them by themselves."""
    passing = np.array([each.passers * each.reach for each in prospectors])
    passing = _capped(passing / (unprompted * np.sqrt(demand.daily)))
    clicks = np.array([(each.clickers + each.passers) * each.reach for each in prospectors])
    again = rng.uniform(0.15, 0.4) * clicks / people
    catch = np.array([each.catch * each.reach for each in harvesters])
    entry = catch * np.array([[each.rules.entry] for each in harvesters])
    browsing = catch * np.array([[each.rules.browsing] for each in harvesters])
    direct_first, direct_later = rng.uniform(0.3, 0.55), rng.uniform(0.55, 0.8)
    return Doors(
        unprompted=_chances(passing, entry * (1 - passing.sum(axis=0)), direct_first),
        unseen=_chances(0 * passing, entry, direct_first),
        browsing=_chances(again, browsing, direct_later),
        closing=_chances(again / 2, catch, direct_later),
    )


def enter(chances: Floats, time: Floats, rng: np.random.Generator) -> Indexes:
    edges = np.cumsum(chances[:-1], axis=0)[:, day_of(time, chances.shape[1])]
    source: Indexes = (rng.random(len(time)) >= edges).sum(axis=0)
    return source


def _chances(prospecting: Floats, harvesting: Floats, direct: float) -> Floats:
    """Whoever meets no ad comes by an unpaid source."""
    paid = _capped(np.vstack([prospecting, harvesting]))
    unpaid = 1 - paid.sum(axis=0)
    return np.vstack([paid, direct * unpaid, (1 - direct) * unpaid])


def _capped(chances: Floats) -> Floats:
    capped: Floats = chances / np.maximum(chances.sum(axis=0) / _MOST_PAID, 1)
    return capped
