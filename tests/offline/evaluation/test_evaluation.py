from dataclasses import replace

import numpy as np
import pytest

from tests.models.builders import journeys_of, matured, random_journeys
from touchline.models.errors import TouchlineError
from touchline.models.journeys import Categories
from touchline.offline.evaluation import credits
from touchline.offline.evaluation.experiment import run_experiment as run_on_dataset
from touchline.offline.evaluation.prediction import prediction_figures
from touchline.offline.evaluation.results import results_of

QUICK = ("lr", "last_touch", "markov")


def run_experiment(journeys, negative_rate=1.0, **options):
    return run_on_dataset(matured(journeys, negative_rate), **options)


def evaluated(journeys, models=QUICK, **options):
    return results_of(run_experiment(journeys, models=models, device="cpu", **options))


def test_no_user_is_on_both_sides():
    journeys = random_journeys(1000)
    experiment = run_experiment(replace(journeys, user=journeys.user % 300), models=["linear"])
    assert not set(experiment.known.user) & set(experiment.held_out.user)
    assert len(experiment.held_out) == pytest.approx(200, abs=40)


def test_held_out_users_change_the_back_test_but_not_the_allocation():
    experiment = run_experiment(random_journeys(2000), models=QUICK)
    other = replace(experiment, held_out=random_journeys(400, seed=9))
    first, second = results_of(experiment), results_of(other)
    assert first["allocation"] == second["allocation"]
    assert first["budget"] != second["budget"]


def test_the_channel_that_converts_gets_the_most_and_no_budget_is_exceeded():
    results = evaluated(random_journeys(3000))
    assert results["prediction"]["lr"]["auc"] > 0.8
    for model in QUICK:
        shares, runs = results["allocation"][model], results["budget"][model]
        assert max(shares, key=shares.get) == "search"
        assert list(runs) == ["1/2", "1/4", "1/8", "1/16", "1/32"]
        assert runs["1/2"]["budget"] == pytest.approx(16 * runs["1/32"]["budget"])
        for run in runs.values():
            assert 0 < run["cost"] < run["budget"]
            assert run["profit"] == pytest.approx(10 * run["conversions"] - run["cost"])


def test_sampling_the_non_converting_journeys_biases_no_figure():
    everyone = random_journeys(40_000)
    sample = everyone.take(everyone.converted | (everyone.user % 4 == 0))
    whole, sampled = evaluated(everyone), evaluated(sample, negative_rate=0.25)
    for name in ("auc", "log_loss", "predicted_rate", "observed_rate"):
        expected = whole["prediction"]["lr"][name]
        assert sampled["prediction"]["lr"][name] == pytest.approx(expected, rel=0.06)
    assert sampled["allocation"]["markov"] == pytest.approx(whole["allocation"]["markov"], abs=0.01)
    for name in ("budget", "cpa", "cvr"):
        expected = whole["budget"]["markov"]["1/2"][name]
        assert sampled["budget"]["markov"]["1/2"][name] == pytest.approx(expected, rel=0.15)


def test_conversions_with_no_value_are_priced_at_the_training_cpa():
    journeys = random_journeys(1000)
    experiment = run_experiment(replace(journeys, value=journeys.value * 0), models=["linear"])
    results, known = results_of(experiment), experiment.known
    cpa, run = known.cost.sum() / known.converted.sum(), results["budget"]["linear"]["1/2"]
    assert results["data"]["conversion_value"] == pytest.approx(cpa)
    assert run["profit"] == pytest.approx(run["conversions"] * cpa - run["cost"])


def test_calibration_compares_predicted_and_observed_rates():
    converted = np.array([0, 0, 0, 1, 1, 1, 1, 0], dtype=bool)
    figures = prediction_figures(converted, np.repeat([0.25, 0.5], 4), negative_rate=1)
    assert figures["calibration"] == [
        {"share": 0.5, "predicted": 0.25, "observed": 0.25},
        {"share": 0.5, "predicted": 0.5, "observed": 0.75},
    ]
    assert figures["calibration_error"] == 0.125


def test_markov_credit_on_the_three_journey_example():
    journeys = replace(
        journeys_of("c1 c2 c3", "c1", "c2 c3"),
        converted=np.array([True, False, False]),
        value=np.array([10.0, 0, 0]),
    )
    credit = credits.markov_credit(journeys, np.ones(3))
    assert credit.conversions == pytest.approx([0.2, 0.4, 0.4])
    assert credit.value == pytest.approx([2, 4, 4])


def test_credit_by_position_averages_journeys_of_one_length():
    shares = np.array([1, 0, 0, 1, 0, 0.5, 0.5])
    table = credits.credit_by_position(journeys_of("a b c", "a", "b b b"), {"m": shares})
    assert table == {"3": {"journeys": 2, "credit": {"m": [0.5, 0.25, 0.25]}}}


def test_a_tie_that_the_data_forces_is_explained():
    journeys = random_journeys(3000)
    assert evaluated(journeys, ["linear"])["notes"] == []
    unmixed = replace(journeys, channel=journeys.channel.take(journeys.first[journeys.owner]))
    results = evaluated(unmixed, ["first_touch", "last_touch"])
    assert results["budget"]["first_touch"] == results["budget"]["last_touch"]
    assert "no converting journey spans two channels" in results["notes"][0]


def one_channel(journeys):
    return replace(journeys, channel=Categories(journeys.channel.codes * 0, ["search"]))


def no_costs(journeys):
    return replace(journeys, cost=journeys.cost * 0)


def one_paid_channel(journeys):
    return replace(journeys, cost=journeys.cost * (journeys.channel.codes == 0))


@pytest.mark.parametrize(
    ("change", "need"),
    [
        (one_channel, "at least two channels, and the history has only 'search'"),
        (no_costs, "a `cost` on touches"),
        (one_paid_channel, "two channels whose touches have a `cost`"),
    ],
)
def test_predictions_stand_where_only_the_budget_experiment_is_impossible(change, need):
    journeys = change(random_journeys(2000))
    results = evaluated(journeys)
    assert results["prediction"]["lr"]["auc"] > 0.6
    assert results["budget"] == {}
    assert need in results["notes"][0]
    with pytest.raises(TouchlineError, match=need):
        evaluated(journeys, models=["markov"])


@pytest.mark.parametrize(
    ("change", "need"),
    [
        ({"converted": np.zeros(200, bool)}, "at least 20 conversions"),
        ({"converted": np.ones(200, bool)}, "at least 20 journeys that did not convert"),
        ({"user": np.zeros(200, np.uint64)}, "more users"),
    ],
)
def test_a_history_that_cannot_be_split_says_what_is_needed(change, need):
    with pytest.raises(TouchlineError, match=need):
        evaluated(replace(random_journeys(200), **change))
