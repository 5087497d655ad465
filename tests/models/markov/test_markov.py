import csv
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from tests.models.path_cases import CASES, PathRow, read_case
from touchline.models.errors import TouchlineError
from touchline.models.markov import fundamental
from touchline.models.markov import removal as markov
from touchline.models.markov.chain import Chain
from touchline.models.markov.removal import removal_effects

GOOGLE_STORE = Path(__file__).parents[4] / "shared" / "data" / "google_store_transitions.csv"


@pytest.fixture(params=["whole", "by hubs"])
def either_solver(request, monkeypatch):
    if request.param == "by hubs":
        monkeypatch.setattr(fundamental, "MAX_DENSE_STATES", 0)


def chain_of(steps, conversions, values):
    names = sorted({name for run in (*steps, *conversions) for name in run})
    codes = {name: code for code, name in enumerate(names)}

    def coded(runs):
        places = np.array([codes[name] for run in runs for name in run], np.int32)
        return places.reshape(len(runs), -1 if runs else 0).T

    return Chain.from_codes(
        names,
        coded(steps),
        np.array(list(steps.values()), float),
        coded(conversions),
        np.array(list(conversions.values()), float),
        np.array([values.get(state, 0) for state in conversions], float),
    )


def counts_of(rows, order=1):
    steps, conversions, values = Counter(), Counter(), Counter()
    for row in rows:
        padded = ("",) * order + tuple(row.channels)
        for at in range(len(row.channels)):
            steps[padded[at : at + order + 1]] += row.conversions + row.nulls
        conversions[padded[-order:]] += row.conversions
        values[padded[-order:]] += row.value
    return steps, conversions, values


def random_rows(channels, paths):
    rng = np.random.default_rng(0)
    popularity = 1 / np.arange(1, channels + 1)
    drawn = rng.choice(channels, (paths, 4), p=popularity / popularity.sum())
    return [
        PathRow([f"c{code}" for code in path[: rng.integers(1, 5)]], 1, rng.random(), index % 5)
        for index, path in enumerate(drawn)
    ]


def shared_out(channels, effects, total):
    return dict(zip(channels, effects / effects.sum() * total, strict=True))


def worth_without(removed, steps, outcomes):
    """Walk the journeys forward step by step, dropping those that enter `removed`."""
    inflow, worth = Counter(), 0.0
    for step, count in steps.items():
        inflow[step[1:]] += count
    here = Counter({s[1:]: n for s, n in steps.items() if not s[-2] and s[-1] != removed})
    while sum(here.values()) > 1e-11:
        worth += sum(here[state] * amount / inflow[state] for state, amount in outcomes.items())
        before, here = here, Counter()
        for step, count in steps.items():
            if step[-2] and step[-1] != removed:
                here[step[1:]] += before[step[:-1]] * count / inflow[step[:-1]]
    return worth


def test_the_three_journey_example(either_solver):
    steps = {("", "c1"): 2, ("", "c2"): 1, ("c1", "c2"): 1, ("c2", "c3"): 2}
    effects = removal_effects(chain_of(steps, {("c3",): 1}, {}))
    assert effects.conversions == pytest.approx([0.5, 1, 1])
    assert shared_out(effects.channels, effects.conversions, 1) == pytest.approx(
        {"c1": 0.2, "c2": 0.4, "c3": 0.4}
    )
    assert not effects.value.any()


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize("case", CASES)
def test_known_answers(case, order, either_solver):
    rows, expected = read_case(case)
    effects = removal_effects(chain_of(*counts_of(rows, order)))
    for measure in ("conversions", "value"):
        total = sum(getattr(row, measure) for row in rows)
        shares = shared_out(effects.channels, getattr(effects, measure), total)
        assert shares == pytest.approx(expected[f"markov_order_{order}"][measure], rel=1e-9)


@pytest.mark.parametrize("order", [1, 2, 4])
def test_agrees_with_removing_each_channel_in_turn(order, either_solver):
    steps, conversions, values = counts_of(random_rows(channels=25, paths=80), order)
    effects = removal_effects(chain_of(steps, conversions, values))
    for ours, outcomes in ((effects.conversions, conversions), (effects.value, values)):
        left = np.array([worth_without(name, steps, outcomes) for name in effects.channels])
        assert ours == pytest.approx(1 - left / worth_without(None, steps, outcomes), abs=1e-9)


def test_thousands_of_sparse_channels():
    steps, conversions, values = counts_of(random_rows(channels=20_000, paths=6_000))
    effects = removal_effects(chain_of(steps, conversions, values))
    assert len(effects.channels) > fundamental.MAX_HUBS
    left = worth_without(effects.channels[-1], steps, conversions)
    assert effects.conversions[-1] == pytest.approx(1 - left / conversions.total(), abs=1e-9)


def test_a_chain_too_large_is_refused(monkeypatch):
    monkeypatch.setattr(fundamental, "MAX_HUBS", 50)
    with pytest.raises(TouchlineError, match=r"too large to solve.*fewer channel"):
        removal_effects(chain_of(*counts_of(random_rows(5_000, 4_000))))


def test_a_high_order_too_large_is_refused_with_what_would_fit(monkeypatch):
    monkeypatch.setattr(markov, "MAX_WORK", 20_000)
    with pytest.raises(TouchlineError, match=r"Order 2 would fit.*merged into \d+"):
        removal_effects(chain_of(*counts_of(random_rows(10, 30_000), 4)))


@pytest.mark.parametrize("order", [2, 4])
@pytest.mark.parametrize(
    "path",
    [
        ["a"] * 5000,
        ["a", "b"] * 2500,
        [f"c{n}" for n in range(300)],
        [f"c{n % 40}" for n in range(4000)],
    ],
    ids=["self loop", "two-step loop", "long line", "long loop"],
)
def test_very_long_journeys_solve(path, order):
    rows = [PathRow(path, 1, 5, 1), PathRow(["short"], 3, 5, 9)]
    effects = removal_effects(chain_of(*counts_of(rows, order)))
    assert effects.conversions == pytest.approx([0.25] * len(set(path)) + [0.75], rel=1e-9)


@pytest.mark.parametrize("steps", [{}, {("", "a"): 0}, {("", "a"): 3, ("a", "b"): 1}])
def test_no_conversions_means_no_effects(steps):
    effects = removal_effects(chain_of(steps, {}, {}))
    assert effects.conversions.tolist() == effects.value.tolist() == [0] * len(effects.channels)


def test_a_loop_that_no_journey_enters_is_ignored(either_solver):
    steps = {("", "a"): 2, ("x", "y"): 1, ("y", "x"): 1}
    effects = removal_effects(chain_of(steps, {("a",): 1}, {}))
    assert effects.conversions == pytest.approx([1, 0, 0])


@pytest.mark.skipif(not GOOGLE_STORE.exists(), reason="needs the Google store counts")
def test_the_google_store():
    steps, conversions = {}, {}
    for source, target, count in list(csv.reader(GOOGLE_STORE.read_text().splitlines()))[1:]:
        if target == "Conversion":
            conversions[source,] = int(count)
        elif target != "Null":
            steps[("", target) if source == "Start" else (source, target)] = int(count)
    effects = removal_effects(chain_of(steps, conversions, {}))
    expected = {
        "Referral": 1419.49,
        "Organic Search": 1052.01,
        "Direct": 591.41,
        "Paid Search": 166.65,
        "Display": 57.74,
        "Social": 40.17,
        "Affiliates": 13.45,
        "(Other)": 0.07,
    }
    shares = shared_out(effects.channels, effects.conversions, sum(conversions.values()))
    assert shares == pytest.approx(expected, abs=0.005)
