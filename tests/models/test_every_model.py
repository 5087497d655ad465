"""What DARNN and each of its baselines must do."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from tests.models.builders import CHANNELS, fit, journeys_of, random_journeys
from touchline.models.baselines import TRAINERS
from touchline.models.darnn.options import PRESETS, DarnnOptions
from touchline.models.errors import TouchlineError, UsageError
from touchline.models.journeys import DAY, Categories
from touchline.models.metrics import auc

pytestmark = pytest.mark.parametrize("name", TRAINERS)

HISTORY = random_journeys(1_500, features=["device"])
SMALL = random_journeys(100)


@pytest.fixture(autouse=True)
def shorter_training(monkeypatch):
    monkeypatch.setitem(PRESETS, "default", DarnnOptions(min_batches=12, max_epochs=6))


@cache
def fitted(name):
    return fit(name, HISTORY)


def test_a_journey_scores_the_same_alone_and_in_any_batch(name, unseen):
    together = fitted(name).predict(unseen)
    for chosen in ([0], [5], [unseen.lengths.argmax()], np.arange(3, 900, 7)):
        apart = fitted(name).predict(unseen.take(np.array(chosen)))
        expected = together.credit[np.isin(unseen.owner, chosen)]
        assert apart.credit == pytest.approx(expected, abs=1e-6)
        assert apart.probability == pytest.approx(together.probability[chosen], abs=1e-6)


@pytest.mark.parametrize("wait", [0, DAY, 9_000 * DAY])
def test_credits_are_shares_however_late_the_conversion(name, unseen, wait):
    credit, probability = fitted(name).predict(
        replace(unseen, ended_at=unseen.time[unseen.last] + wait)
    )
    assert credit.min() >= 0
    assert unseen.total(credit) == pytest.approx(1, abs=1e-12)
    assert 0 < probability.min() < probability.max() <= 1


def test_no_probability_depends_on_the_outcome_or_the_end(name, unseen):
    flipped = replace(unseen, converted=~unseen.converted, value=unseen.value + 1)
    moved = replace(flipped, ended_at=unseen.ended_at + DAY)
    expected = fitted(name).predict(unseen)
    assert np.array_equal(fitted(name).predict(flipped).credit, expected.credit)
    assert np.array_equal(fitted(name).predict(moved).probability, expected.probability)


def test_a_seed_repeats(name):
    first, again = (fit(name, SMALL, seed=3).predict(SMALL) for _ in range(2))
    assert all(map(np.array_equal, first, again, strict=True))


def test_values_never_seen_score_alike_and_plausibly(name, unseen):
    def renamed(prefix):
        channel = Categories(unseen.channel.codes, [prefix + each for each in CHANNELS])
        return fitted(name).predict(replace(unseen, channel=channel, features={"device": channel}))

    one, other = renamed("new "), renamed("newer ")
    assert all(map(np.array_equal, one, other, strict=True))
    assert unseen.total(one.credit) == pytest.approx(1)
    assert 0.01 < one.probability.mean() < 0.9


def test_it_learns_a_planted_signal(name, unseen):
    probability = fitted(name).predict(unseen).probability
    assert auc(unseen.converted, probability) > 0.75
    # Length alone predicts conversion here, so hold it fixed.
    alike = unseen.lengths == 3
    assert auc(unseen.converted[alike], probability[alike]) > 0.75


def test_shuffled_labels_give_an_auc_of_a_half(name, unseen):
    """Each end moves with its label, so a model that read the end would score near 1."""

    def shuffled(journeys):
        order = np.random.default_rng(0).permutation(len(journeys))
        last = journeys.time[journeys.last]
        ends = last + (journeys.ended_at - last)[order]
        return replace(journeys, converted=journeys.converted[order], ended_at=ends)

    test = shuffled(unseen)
    probability = fit(name, shuffled(HISTORY.take(np.arange(500)))).predict(test).probability
    assert auc(test.converted, probability) == pytest.approx(0.5, abs=0.04)


def test_negative_sampling_is_undone(name, unseen):
    kept = HISTORY.take(HISTORY.converted | (np.arange(len(HISTORY)) % 5 == 0))
    mean = fit(name, kept, negative_rate=0.2).predict(unseen).probability.mean()
    assert mean == pytest.approx(fitted(name).predict(unseen).probability.mean(), rel=0.12)


def test_no_journeys_give_no_scores(name, unseen):
    credit, probability = fitted(name).predict(unseen.take(np.arange(0)))
    assert len(credit) == len(probability) == 0


def test_bad_input_is_named(name):
    with pytest.raises(TouchlineError, match="do not keep: device"):
        fitted(name).predict(journeys_of("search"))
    with pytest.raises(UsageError, match="default or paper"):
        fit(name, SMALL, preset="huge")
    with pytest.raises(UsageError, match="negative_rate"):
        fit(name, SMALL, negative_rate=0)
