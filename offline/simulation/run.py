"""Runs a world from a seed."""

import numpy as np

from touchline.models.errors import UsageError
from touchline.offline.simulation.arrays import Floats
from touchline.offline.simulation.offers import OffersWorld, run_offers
from touchline.offline.simulation.orders import draw_orders
from touchline.offline.simulation.parameters import Visitors, World
from touchline.offline.simulation.recording import record
from touchline.offline.simulation.result import Simulation
from touchline.offline.simulation.tracking import log_events
from touchline.offline.simulation.traffic import draw_people, draw_touches
from touchline.offline.simulation.truth import Effect, Truth
from touchline.offline.simulation.visits.parameters import VisitsWorld
from touchline.offline.simulation.visits.run import WARM_UP, run_visits
from touchline.offline.simulation.worlds import WORLDS

DEFAULT_START = 1_767_225_600_000_000  # 2026-01-01T00:00:00Z
MAX_TOUCHES = 25_000_000
MAX_DAYS = 3650
MAX_RESIDENT_DAYS = 365  # a resident's touches pile up, and the work grows as their cube


def simulate(
    world: str = "shop",
    *,
    users: int | None = None,
    days: int | None = None,
    seed: int = 0,
    start: int = DEFAULT_START,
) -> Simulation:
    """`days` of a world from `start`, in microseconds. The size defaults to the world's own."""
    if world not in WORLDS:
        raise UsageError(f"there is no world named {world!r}; use {', '.join(WORLDS)}")
    rules = WORLDS[world]
    users = rules.users if users is None else users
    days = rules.days if days is None else days
    _check_size(rules, users, days)
    if seed < 0:
        raise UsageError(f"seed is {seed}; use 0 or more")

    rng = np.random.default_rng(seed)
    if isinstance(rules, VisitsWorld):
        return record(run_visits(rules, users, days, rng), world, start, rng)
    if isinstance(rules, OffersWorld):
        return record(run_offers(rules, users, days, rng), world, start, rng)
    return _run_impressions(rules, world, users, days, start, rng)


def _run_impressions(
    rules: World, world: str, users: int, days: int, start: int, rng: np.random.Generator
) -> Simulation:
    people = draw_people(rules, users, days, rng)
    touches = draw_touches(rules, people, days, rng)
    orders = draw_orders(rules, people, touches, days, rng)
    if not rules.repeat_buyers:
        gone = np.full(users, np.inf)
        gone[orders.user] = orders.time
        touches = touches.until(gone)

    def effect(shares: Floats) -> Effect:
        return Effect(float(shares.sum()), float(shares @ orders.value))

    truth = Truth(
        {each.name: effect(orders.causes[:, at]) for at, each in enumerate(rules.channels)},
        organic=effect(1 - orders.causes.sum(axis=1)),
        world=world,
    )
    return Simulation(log_events(rules, people, touches, orders, start, rng), truth)


def _check_size(world: World | VisitsWorld | OffersWorld, users: int, days: int) -> None:
    piles_up = isinstance(world, World) and not isinstance(world.traffic, Visitors)
    most_days = MAX_RESIDENT_DAYS if piles_up else MAX_DAYS
    if not 1 <= days <= most_days:
        raise UsageError(f"days is {days:,}; use 1 to {most_days:,} in this world")
    most_users = int(MAX_TOUCHES / _load(world, days))
    if not 1 <= users <= most_users:
        raise UsageError(f"users is {users:,}; use 1 to {most_users:,}, or several seeds for more")


def _load(world: World | VisitsWorld | OffersWorld, days: int) -> float:
    """About how many touches' worth of memory a user takes."""
    least = 5  # users with few touches still take memory
    if isinstance(world, VisitsWorld):
        return least * (WARM_UP + days) / days
    if isinstance(world, OffersWorld):
        return max(2 * world.daily_orders * days, least)  # with the offers, and what they cause
    traffic = world.traffic
    each = traffic.mean_touches if isinstance(traffic, Visitors) else traffic.daily_touches * days
    return max(each, least)
