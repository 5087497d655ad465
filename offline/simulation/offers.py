"""A known customer base that buys often, and is sent offers in randomised waves."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from touchline.offline.simulation.arrays import Floats, Indexes, between, delays, expand, noise
from touchline.offline.simulation.demand import draw_demand
from touchline.offline.simulation.outcome import ORGANIC, Contacts, Outcome, Sales
from touchline.offline.simulation.response import Response


@dataclass(frozen=True)
class OffersWorld:
    logs: ClassVar[str] = "offers sent"
    intent_visible: ClassVar[bool] = False

    description: str
    users: int
    days: int
    campaigns: tuple[tuple[str, str], ...]  # the channel and name of each
    daily_orders: float  # of an average customer, with no offers
    reached: float  # the share of customers that a wave sends an offer to
    order_value: float


def run_offers(world: OffersWorld, users: int, days: int, rng: np.random.Generator) -> Outcome:
    count = len(world.campaigns)
    lift = np.array([between((0.12, 0.9), rng) for _ in range(count)])  # over a week
    price = np.array([round(between((1.5, 8), rng), 2) for _ in range(count)])  # with the discount
    mean_delay, delay_shape = rng.uniform(2.5, 4.5, count), rng.uniform(1.2, 2, count)
    variety, follows_habit = rng.uniform(1, 2.5), rng.uniform(0.4, 1)
    demand = draw_demand(days, (0.03, 0.12), None, rng).daily

    habit = rng.gamma(variety, 1 / variety, users)
    basket = world.order_value * noise(0.4, users, rng)
    regular, _ = expand(rng.poisson(world.daily_orders * habit * demand.sum()))
    day = rng.choice(days, len(regular), p=demand / demand.sum())

    user, sent, campaign = _waves(world, users, days, rng)
    keenness = habit**follows_habit * noise(0.5, users, rng)
    extra = 7 * world.daily_orders * lift[campaign] * (keenness / keenness.mean())[user]

    def answers(offer: Indexes) -> Floats:
        at = campaign[offer]
        return sent[offer] + delays(mean_delay[at], delay_shape[at], len(offer), rng)

    offer, _ = expand(rng.poisson(extra))
    buyer = np.append(regular, user[offer])
    time = np.append(day + rng.beta(3, 2.5, len(day)), answers(offer))
    cause = np.append(np.full(len(regular), ORGANIC), campaign[offer])
    buyer, time, cause = buyer[time < days], time[time < days], cause[time < days]
    value = np.round(basket[buyer] * noise(0.4, len(buyer), rng), 2)
    offers = Contacts(user, sent, campaign, "impression", price[campaign])

    spend = np.zeros((count, days))
    np.add.at(spend, (campaign, sent.astype(np.int64)), price[campaign])
    expected = extra * basket[user] * (answers(np.arange(len(user))) < days)
    share = np.array([world.reached / count])
    responses = tuple(
        Response(channel, _up_to_everyone, share, np.array([expected[campaign == at].sum()]))
        for at, (channel, _) in enumerate(world.campaigns)
    )
    sales = Sales(buyer, time, value, cause, _last_offer(offers, buyer, time, days))
    return Outcome(world.campaigns, (), offers, sales, spend, responses)


def _waves(
    world: OffersWorld, users: int, days: int, rng: np.random.Generator
) -> tuple[Indexes, Floats, Indexes]:
    """Each offer's customer, time and campaign, by customer and then by time."""
    day = rng.integers(min(days, 5)) + np.append(0, np.cumsum(rng.integers(4, 11, days)))
    day = day[day < days]
    user, wave = np.nonzero(rng.random((users, len(day))) < world.reached)
    sent = day[wave] + rng.uniform(0.35, 0.4, len(user))
    return user, sent, rng.integers(len(world.campaigns), size=len(user))


def _last_offer(offers: Contacts, buyer: Indexes, time: Floats, days: int) -> Indexes:
    later = np.searchsorted(offers.user * days + offers.time, buyer * days + time)
    user, source = (np.append(ORGANIC, each)[later] for each in (offers.user, offers.source))
    return np.where(user == buyer, source, ORGANIC)


def _up_to_everyone(share: Floats) -> Floats:
    """Recipients are drawn at random, so each further one is worth as much as the last."""
    return np.minimum(share, 1)
