from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

from tests.models.builders import journeys_of, random_journeys
from touchline.models.incremental.fitting import fit_incremental
from touchline.models.incremental.timing.moments import MAX_TOUCHES, Terms
from touchline.models.incremental.timing.rate import Parameters, Rate, layout
from touchline.models.journeys import DAY, Categories
from touchline.models.shapley.values import shapley_values
from touchline.offline.replay.sources import records_source
from touchline.offline.simulation import simulate
from touchline.offline.training.dataset import assemble
from touchline.streamer.settings import Settings


@pytest.fixture(scope="module")
def shop():
    return assemble(records_source(simulate(users=8000).records()), Settings())


@pytest.fixture(scope="module")
def model(shop):
    return fit_incremental(shop.journeys, shop.end)


def test_the_jacobian_matches_finite_differences():
    journeys, rng = random_journeys(60, features=["device"]), np.random.default_rng(0)
    terms = Terms.fit(journeys)
    blocks, at = layout(terms), terms.moments(journeys, journeys.last, journeys.ended_at)
    vector = rng.uniform(0.05, 0.4, max(block.stop for block in blocks.values()))

    def rate(vector):
        return Rate(at, Parameters(blocks, vector), at.baseline_terms.mean(axis=0, dtype=float))

    steps = 1e-6 * np.eye(len(vector))
    slopes = [(rate(vector + step).log - rate(vector - step).log) / 2e-6 for step in steps]
    assert rate(vector).jacobian() == pytest.approx(np.array(slopes), abs=1e-5)


def test_shapley_values_are_the_mean_gain_over_all_orders():
    weights, expected = np.array([0.1, 2, 0, 0.7]), np.zeros(4)
    for order in map(list, permutations(range(4))):
        expected[order] += np.diff(np.exp(np.append(0, weights[order].cumsum()))) / 24
    assert shapley_values([weights], np.array([4]), np.exp) == pytest.approx(expected)


def test_sampled_shapley_values_add_up_and_favour_the_stronger():
    weights = np.array([*[0.05] * 19, 1])
    values = shapley_values([weights], np.array([20]), np.exp)
    assert values.sum() == pytest.approx(np.expm1(weights.sum()))
    assert values[-1] > 10 * values[:-1].max()


def test_a_journey_gets_the_same_credit_alone_and_in_a_batch(shop, model):
    journeys = shop.journeys.take(shop.journeys.converted)
    assert model.credit(journeys).sum() > len(journeys) / 5
    alone = [model.credit(journeys.take(np.array([at]))) for at in range(len(journeys))]
    assert np.concatenate(alone) == pytest.approx(model.credit(journeys), abs=1e-9)


def test_long_journeys_and_new_channels_stay_within_one_conversion(model):
    journeys = journeys_of("paid_search! email! video display direct " * 200, "never_seen", gap=1)
    credit = model.credit(journeys)
    assert np.count_nonzero(credit[:1000]) <= MAX_TOUCHES
    assert credit[:1000].sum() > 0.5
    assert (credit >= 0).all()
    assert (journeys.total(credit) <= 1 + 1e-9).all()


def test_conversions_a_fixed_minute_after_a_touch_do_not_make_the_fit_diverge():
    journeys, lines = random_journeys(1000), []
    wait = np.where(journeys.converted, DAY // 1440, 14 * DAY)
    journeys = replace(journeys, ended_at=journeys.time[journeys.last] + wait)
    model = fit_incremental(journeys, progress=lines.append)
    likelihood = float(lines[-2].split()[-1].replace(",", ""))
    assert likelihood < journeys.converted.sum() * np.log(1440 / model.timing.mean_rate)


def test_odd_histories_still_fit():
    journeys = random_journeys(300)
    names = [f"c{number}" for number in range(700)]
    codes = np.arange(len(journeys.time), dtype=np.int32)
    for odd in (
        replace(journeys, ended_at=journeys.time[journeys.last] + 14 * DAY * ~journeys.converted),
        replace(journeys, channel=Categories(codes * 0, ["only"])),
        replace(journeys, channel=Categories(codes % 700, names)),
    ):
        model = fit_incremental(odd)
        assert all(np.isfinite(array).all() for array in model.saved().weights.values())
        shares = odd.total(model.credit(odd))
        assert ((shares >= 0) & (shares <= 1 + 1e-9)).all()
