from dataclasses import replace

import numpy as np
import pytest

from tests.models.builders import journeys_of, random_journeys
from touchline.offline.evaluation.backtest import BackTest, Outcome

MILLION = 10**6


def history(*journeys):
    """Each journey is (value or None, (time, channel, cost), …)."""
    touches = [touch for _, *rest in journeys for touch in rest]
    return replace(
        journeys_of(*(" ".join(channel for _, channel, _ in rest) for _, *rest in journeys)),
        converted=np.array([value is not None for value, *_ in journeys]),
        value=np.array([value or 0.0 for value, *_ in journeys]),
        time=np.array([time for time, _, _ in touches]),
        cost=np.array([float(cost) for _, _, cost in touches]),
    )


def replayed(journeys, chunk=1000, weights=None, **budgets):
    test = BackTest(journeys, np.ones(len(journeys)) if weights is None else weights, chunk)
    return test.run({name: round(amount * MILLION) for name, amount in budgets.items()})


@pytest.mark.parametrize("chunk", [1, 2, 3, 1000])
def test_a_case_worked_by_hand(chunk):
    # time  journey  touch   a   b
    #                       10   6
    #   1     A      a 4     6       shown
    #   2     B      a 3     3       shown
    #   3     C      b 1         5   shown
    #   4     B      a 5             3 is too little: B is blacklisted, and its 20 is lost
    #   5     B      b 4             skipped, though b could pay; this is what saves A
    #   6     A      b 2         3   shown, and A converts: 10
    #   7     D      a 3             3 is not more than 3: D is blacklisted, never touched
    #   8     E      a 2     1       a cheaper touch still fits, and E converts: 80
    #   9     C      b 1         2   shown; C never converts
    journeys = history(
        (10, (1, "a", 4), (6, "b", 2)),
        (20, (2, "a", 3), (4, "a", 5), (5, "b", 4)),
        (None, (3, "b", 1), (9, "b", 1)),
        (40, (7, "a", 3)),
        (80, (8, "a", 2)),
    )
    assert replayed(journeys, chunk, a=10, b=6) == Outcome(13, conversions=2, value=90, touched=4)


def test_free_touches_need_no_budget():
    journeys = history((1, (1, "direct", 0)), (2, (2, "direct", 0), (3, "a", 1)), (4, (4, "a", 1)))
    assert replayed(journeys) == Outcome(cost=0, conversions=1, value=1, touched=2)


def test_a_sampled_journey_costs_as_much_as_those_it_stands_for():
    journeys, weights = history((None, (1, "a", 1)), (5, (2, "a", 1))), np.array([4.0, 1.0])
    assert replayed(journeys, weights=weights, a=4.5) == Outcome(4, 0, 0, touched=4)
    assert replayed(journeys, weights=weights, a=5.5) == Outcome(5, 1, 5, touched=5)


def as_printed(journeys, budgets):
    left, blacklist, touched, cost = dict(budgets), set(), set(), 0
    for row in np.argsort(journeys.time, kind="stable"):
        owner, price = journeys.owner[row], journeys.cost[row]
        channel = journeys.channel.names[journeys.channel.codes[row]]
        if owner in blacklist:
            continue
        if left[channel] > price or not price:
            left[channel] -= price
            cost += price
            touched.add(owner)
        else:
            blacklist.add(owner)
    won = [each for each in np.flatnonzero(journeys.converted) if each not in blacklist]
    return Outcome(cost, len(won), journeys.value[won].sum(), len(touched))


@pytest.mark.parametrize("seed", range(20))
def test_any_chunk_size_gives_what_the_printed_algorithm_gives(seed):
    rng, journeys = np.random.default_rng(seed), random_journeys(150, seed)
    time = rng.integers(0, 200, len(journeys.time))  # interleaved, with ties
    time = time[np.lexsort((time, journeys.owner))]
    journeys = replace(journeys, time=time, cost=rng.integers(0, 9, len(time)).astype(float))
    budgets = {name: int(rng.integers(0, 400)) for name in journeys.channel.names}
    for chunk in (1, 7, 64, 10_000):
        assert replayed(journeys, chunk, **budgets) == as_printed(journeys, budgets)
