"""Runs a shop that logs only visits."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from touchline.offline.simulation.arrays import Floats, between, noise, sums
from touchline.offline.simulation.demand import SALE_DAYS, draw_demand
from touchline.offline.simulation.outcome import Contacts, Outcome, Sales
from touchline.offline.simulation.response import Response
from touchline.offline.simulation.visits.doors import UNPAID, draw_doors
from touchline.offline.simulation.visits.parameters import Harvesting, Prospecting, VisitsWorld
from touchline.offline.simulation.visits.people import day_of, decide, draw_arrivals
from touchline.offline.simulation.visits.plan import (
    Harvester,
    draw_harvester,
    draw_prospector,
    flat,
)
from touchline.offline.simulation.visits.sessions import draw_sessions, value_if_buying

WARM_UP = 42  # days before the log begins: the shop and its ads were there already
_LEAST_UNPROMPTED = 0.35


def run_visits(
    world: VisitsWorld,
    users: int,
    days: int,
    rng: np.random.Generator,
    multiples: Mapping[str, float] | None = None,
) -> Outcome:
    """`multiples` scales channels' spend, and leaves the seed's demand and true figures alone."""
    span, people = WARM_UP + days, users / days
    sale = None
    if days >= 4 * SALE_DAYS:
        begin = int(rng.integers(SALE_DAYS, days - 2 * SALE_DAYS))
        sale = range(begin, begin + SALE_DAYS)
    demand = draw_demand(span, world.season, WARM_UP + sale.start if sale else None, rng)
    prospectors = [draw_prospector(each, world, demand, people, rng) for each in world.prospecting]
    harvesters = [draw_harvester(each, world, span, rng) for each in world.harvesting]
    brought = sum((each.clickers + each.unseen) * each.reach.mean() for each in prospectors)
    unprompted = max(people - brought, _LEAST_UNPROMPTED * people)
    lost_cookies = between(world.lost_cookies, rng)

    rules: list[Prospecting | Harvesting] = [*world.prospecting, *world.harvesting]
    scale = [(multiples or {}).get(each.channel, 1) for each in rules]
    first = len(prospectors)
    prospectors = [replace(c, level=c.level * scale[at]) for at, c in enumerate(prospectors)]
    harvesters = [replace(c, level=c.level * scale[at]) for at, c in enumerate(harvesters, first)]

    # Each step has a generator of its own, so that its figures do not depend on how many came.
    arriving, deciding, visiting, billing = rng.spawn(4)
    doors = draw_doors(prospectors, harvesters, unprompted, people, demand, rng)
    arrivals = draw_arrivals(prospectors, unprompted, demand, arriving)
    decisions = decide(arrivals, harvesters, first, unprompted / people, demand, deciding)
    contacts, sales = draw_sessions(arrivals, decisions, doors, lost_cookies, visiting)
    contacts, sales = _logged(contacts, sales, days)

    spend = [each.spend * each.level[WARM_UP:] for each in prospectors]
    for at, each in enumerate(harvesters, first):
        bill = _bill(each, at, contacts, sales, billing)
        spend.append(flat(bill, billing) if world.flat_spend else bill)

    worth = value_if_buying(decisions.time, range(WARM_UP, span), visiting)
    values = [
        sums(arrivals.ad_day, worth * decisions.chance * (arrivals.cause == at), span)
        for at in range(first)
    ]
    values += [
        sums(day_of(decisions.time, span), worth * won, span) for won in decisions.won_chance
    ]
    responses = tuple(
        Response(rule.channel, campaign.curve, campaign.level, value)
        for rule, campaign, value in zip(rules, [*prospectors, *harvesters], values, strict=True)
    )
    names = tuple((each.channel, each.name) for each in rules)
    return Outcome(names, UNPAID, contacts, sales, np.round(spend, 2), responses, sale)


def _logged(contacts: Contacts, sales: Sales, days: int) -> tuple[Contacts, Sales]:
    """Those within the history, with times from its start."""
    time = contacts.time - WARM_UP
    kept = (time >= 0) & (time < days)
    contacts = Contacts(contacts.user[kept], time[kept], contacts.source[kept], contacts.type)
    time = sales.time - WARM_UP
    kept = (time >= 0) & (time < days)
    return contacts, Sales(
        sales.user[kept], time[kept], sales.value[kept], sales.cause[kept], sales.last_touch[kept]
    )


def _bill(
    campaign: Harvester, source: int, contacts: Contacts, sales: Sales, rng: np.random.Generator
) -> Floats:
    """A harvesting campaign's daily spend follows its clicks, or the orders that they end in."""
    level, reach = campaign.level[WARM_UP:], campaign.reach[WARM_UP:]
    days = len(level)
    # Reach grows more slowly than the bid, so each click costs more at a higher one.
    price = campaign.cost * np.divide(level, reach, out=np.zeros(days), where=reach > 0)
    if campaign.rules.commission:
        earned = sales.value * (sales.last_touch == source)
        return price * sums(day_of(sales.time, days), earned, days)
    clicks = np.bincount(day_of(contacts.time[contacts.source == source], days), minlength=days)
    return price * clicks * noise(0.05, days, rng)
