"""Who is in a world and what they see, as arrays. Times are days since the start."""

from dataclasses import dataclass

import numpy as np

from touchline.offline.simulation.arrays import Floats, Indexes, choose, expand, noise
from touchline.offline.simulation.parameters import Residents, Visitors, World

_MEAN_CLICK_DELAY = 45 / 86_400
_STAGE_SPAN = 6  # touches from the start of a journey to its late stage


@dataclass(frozen=True)
class People:
    arrival: Floats
    segment: Indexes
    device: Indexes
    intent: Floats  # lasting
    burst_start: Floats  # infinite if there is none


@dataclass(frozen=True)
class Touches:
    """Grouped by user, and in time order for each."""

    user: Indexes
    time: Floats
    channel: Indexes
    click_time: Floats  # of the click on an impression; infinite if there is none

    def until(self, end: Floats) -> Touches:
        """Those before each user's `end`."""
        last = end[self.user]
        kept = self.time < last
        click_time = np.where(self.click_time < last, self.click_time, np.inf)
        return Touches(self.user[kept], self.time[kept], self.channel[kept], click_time[kept])


def draw_people(world: World, users: int, days: int, rng: np.random.Generator) -> People:
    segment = choose([segment.share for segment in world.segments], users, rng)
    intent = np.array([segment.intent for segment in world.segments])[segment]
    visitors, burst = isinstance(world.traffic, Visitors), world.burst
    return People(
        arrival=rng.uniform(0, days, users) if visitors else np.zeros(users),
        segment=segment,
        device=choose(list(world.devices.values()), users, rng),
        intent=intent * noise(world.hidden_intent, users, rng),
        burst_start=(
            rng.exponential(1 / burst.daily_chance, users) if burst else np.full(users, np.inf)
        ),
    )


def draw_touches(world: World, people: People, days: int, rng: np.random.Generator) -> Touches:
    if isinstance(world.traffic, Visitors):
        user, time, channel = _of_visitors(world, world.traffic, people, days, rng)
    else:
        user, time, channel = _of_residents(world, world.traffic, people, days, rng)
    click_rate = np.array([each.click_rate or 0 for each in world.channels])[channel]
    click_time = time + _MEAN_CLICK_DELAY * (0.1 + rng.exponential(0.9, len(user)))
    click_time[rng.random(len(user)) >= click_rate] = np.inf
    return Touches(user, time, channel, click_time).until(np.full(len(people.intent), float(days)))


def _of_visitors(
    world: World, traffic: Visitors, people: People, days: int, rng: np.random.Generator
) -> tuple[Indexes, Floats, Indexes]:
    users, reach = len(people.intent), _reach(world, people)
    later = (traffic.mean_touches - 1) * reach.sum(axis=1) * noise(0.9, users, rng)
    user, step = expand(1 + rng.poisson(later))
    gaps = traffic.mean_gap * noise(1.1, len(user), rng)
    elapsed = np.cumsum(gaps)
    time = people.arrival[user] + elapsed - (elapsed - gaps)[np.arange(len(user)) - step]
    user, step, time = user[time < days], step[time < days], time[time < days]

    channel, stages = np.zeros(len(user), np.int64), np.minimum(step, _STAGE_SPAN)
    for stage in range(_STAGE_SPAN + 1):
        lateness = 2 * stage / _STAGE_SPAN - 1
        edges = np.cumsum(reach * np.exp([each.stage * lateness for each in world.channels]), 1)
        here = user[stages == stage]
        pick = rng.random(len(here)) * edges[here, -1]
        channel[stages == stage] = sum(pick >= edge[here] for edge in edges.T[:-1])
    return user, time, channel


def _of_residents(
    world: World, traffic: Residents, people: People, days: int, rng: np.random.Generator
) -> tuple[Indexes, Floats, Indexes]:
    activity = traffic.daily_touches * days * noise(0.5, len(people.intent), rng)
    cell, _ = expand(rng.poisson(activity[:, None] * _reach(world, people)).ravel())
    user, channel = np.divmod(cell, len(world.channels))
    time = rng.uniform(0, days, len(user))
    if burst := world.burst:
        seeker, _ = expand(rng.poisson(burst.touches * (people.burst_start < days)))
        sought = [each.name for each in world.channels].index(burst.channel)
        user = np.append(user, seeker)
        time = np.append(time, people.burst_start[seeker] + rng.uniform(0, burst.days, len(seeker)))
        channel = np.append(channel, np.full(len(seeker), sought))
    order = np.lexsort((time, user))
    return user[order], time[order], channel[order]


def _reach(world: World, people: People) -> Floats:
    """[user, channel]: how often a channel reaches a user. A row sums to 1 at an intent of 1."""
    shares = np.array([each.share for each in world.channels])
    chase = np.array([each.chase for each in world.channels])
    reach: Floats = shares / shares.sum() * people.intent[:, None] ** chase
    return reach
