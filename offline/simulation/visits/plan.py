"""One seed's campaigns: their true figures, and how hard each is run on each day."""

from dataclasses import dataclass

import numpy as np

from touchline.offline.simulation.arrays import Floats, between, noise
from touchline.offline.simulation.demand import Demand
from touchline.offline.simulation.response import Curve, draw_curve
from touchline.offline.simulation.visits.parameters import Harvesting, Prospecting, VisitsWorld

_FLAT_NOISE = 0.03


@dataclass(frozen=True)
class Campaign:
    curve: Curve
    level: Floats  # by day: the spend, or if it harvests the bid, over the usual one

    @property
    def reach(self) -> Floats:
        return self.curve(self.level)


@dataclass(frozen=True)
class Prospector(Campaign):
    """Counts and spend are those of a usual day."""

    spend: float
    clickers: float  # whom it brings
    unseen: float  # whom it brings with no click
    passers: float  # who click, and were coming anyway
    quality: float
    delay: float
    delay_shape: float


@dataclass(frozen=True)
class Harvester(Campaign):
    rules: Harvesting
    catch: float
    lift: float  # orders that it adds, over those that it only catches
    cost: float


def draw_prospector(
    rules: Prospecting, world: VisitsWorld, demand: Demand, people: float, rng: np.random.Generator
) -> Prospector:
    """`people` is how many arrive on a usual day."""
    days = len(demand.trend)
    incrementality, unseen = rng.uniform(*rules.incrementality), rng.uniform(*rules.unseen)
    level = _steps(days, rng.uniform(0.2, 0.45), rng) * noise(rng.uniform(0.06, 0.15), days, rng)
    level *= demand.trend ** between(world.follows_demand, rng)
    if rules.flights:
        level *= _flights(days, rng)
    if world.flat_spend:
        level = noise(0 if unseen == 1 else _FLAT_NOISE, days, rng)
    level /= level[level > 0].mean()

    spend = between(rules.budget, rng) * people / level.mean()
    brought = spend / between(rules.cost, rng) / (unseen + (1 - unseen) / incrementality)
    clicks = brought * (1 - unseen) / incrementality
    caused = brought if world.ads_work else 0
    return Prospector(
        draw_curve(rng),
        level,
        spend=spend,
        clickers=caused * (1 - unseen),
        unseen=caused * unseen,
        passers=clicks - caused * (1 - unseen),
        quality=between(rules.quality, rng),
        delay=between(rules.delay, rng),
        delay_shape=rng.uniform(0.8, 1.8),
    )


def draw_harvester(
    rules: Harvesting, world: VisitsWorld, days: int, rng: np.random.Generator
) -> Harvester:
    incrementality = between(rules.incrementality, rng)
    return Harvester(
        draw_curve(rng),
        _steps(days, 0 if world.flat_spend or rules.commission else 0.08, rng),
        rules,
        catch=between(rules.catch, rng),
        lift=incrementality / (1 - incrementality) if world.ads_work else 0,
        cost=between(rules.cost, rng),
    )


def flat(spend: Floats, rng: np.random.Generator) -> Floats:
    """The same total, as a daily cap would spend it."""
    return noise(_FLAT_NOISE, len(spend), rng) * float(spend.mean())


def _steps(days: int, spread: float, rng: np.random.Generator) -> Floats:
    """A budget that is set anew every one to four weeks."""
    weeks = days // 7 + 1
    return np.repeat(noise(spread, weeks, rng), 7 * rng.integers(1, 5, weeks))[:days]


def _flights(days: int, rng: np.random.Generator) -> Floats:
    weeks = days // 7 + 1
    on_air = (np.arange(weeks) + rng.integers(2)) % 2.0
    return np.repeat(on_air, 7 * rng.integers(2, 6, weeks))[:days]
