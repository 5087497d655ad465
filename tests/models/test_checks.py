"""The public check passes every built-in model, and catches each way of breaking it."""

from dataclasses import replace

import numpy as np
import pytest

from examples.custom_model.conversion_rate import ConversionRate
from tests.models.builders import fit, tiny_bundle
from touchline.models.baselines import TRAINERS
from touchline.models.catalog import LEARNED_MODELS, in_order, most_trusted
from touchline.models.checks import check_credit, check_model, checked_shares, example_journeys
from touchline.models.errors import TouchlineError
from touchline.models.interface import SavedModel
from touchline.models.model_files import ModelFiles
from touchline.models.rules import RULE_MODELS, RuleOptions, rule_credits

JOURNEYS = example_journeys()
WON = JOURNEYS.take(JOURNEYS.converted)


@pytest.mark.parametrize("name", LEARNED_MODELS)
def test_the_learned_models_pass(name):
    check_model(tiny_bundle().models[name], JOURNEYS)


@pytest.mark.parametrize("name", RULE_MODELS)
def test_the_rules_pass(name):
    check_credit(name, lambda journeys: rule_credits(journeys, RuleOptions())[name], WON)


@pytest.mark.parametrize("name", TRAINERS)
def test_the_baselines_pass(name):
    model = fit(name, JOURNEYS)
    check_credit(name, lambda journeys: model.predict(journeys).credit, WON)


def linear(journeys):
    return 1 / journeys.lengths[journeys.owner]


@pytest.mark.parametrize(
    ("member", "code", "message"),
    [
        ("credit", lambda _, j: linear(j) / 2, "sum to 1, or else set has_baseline"),
        ("credit", lambda _, j: linear(j) * 2, "at most one conversion"),
        ("credit", lambda _, j: linear(j) * np.nan, "numbers from 0 up"),
        ("credit", lambda _, j: np.ones(len(j)), "one share for each touch"),
        ("credit", lambda _, j: linear(j) + 0 * j.time.max(), "an empty set.*ValueError"),
        (
            "credit",
            lambda _, j: np.isin(np.arange(len(j.time)), j.first if len(j) > 1 else j.last),
            "the same alone",
        ),
        (
            "credit",
            lambda self, j: linear(j) + 0 * sum(self.rates[n] for n in j.channel.names),
            "never seen.*KeyError",
        ),
        (
            "credit",
            lambda _, j: (j.channel.codes + 1) / j.total(j.channel.codes + 1.0)[j.owner],
            "by names and not by their codes",
        ),
        (
            "credit",
            lambda _, j: linear(j) + 0 * {True: 0}[bool(j.converted.all())],
            "did not convert: KeyError.*test_checks.py, line",
        ),
        ("saved", lambda _: SavedModel({"rates": {"a": 1}}), "the same credit after it is saved"),
        ("saved", lambda _: SavedModel({"rates": print}), "failed to be saved.*TypeError"),
    ],
)
def test_a_broken_model_is_named_with_its_fault(member, code, message):
    broken = type("Broken", (ConversionRate,), {member: code})
    with pytest.raises(TouchlineError, match=f"conversion_rate .*{message}"):
        check_model(broken.fit(JOURNEYS, np.ones(len(JOURNEYS)), 0), JOURNEYS)


def test_shares_of_journeys_that_did_not_convert_are_ignored():
    shares = np.where(JOURNEYS.converted[JOURNEYS.owner], linear(JOURNEYS), np.nan)
    assert checked_shares("m", shares, JOURNEYS, False).sum() == pytest.approx(len(WON))


def test_a_config_with_numbers_as_keys_is_not_taken_for_damaged():
    files = ModelFiles({"m": SavedModel({2: 0.1, 10: 0.2})}, (), {})
    assert ModelFiles.decode(files.encode()).models["m"].config == {"2": 0.1, "10": 0.2}


def test_a_check_needs_conversions():
    lost = replace(JOURNEYS, converted=np.zeros(len(JOURNEYS), bool))
    with pytest.raises(TouchlineError, match="have none"):
        check_model(ConversionRate({}), lost)


def test_there_is_one_order_of_models():
    assert in_order(["zeta", "darnn", "alpha", "linear"]) == ["linear", "darnn", "alpha", "zeta"]
    assert most_trusted(["darnn", "markov", "linear"]) == "markov"
    assert most_trusted(["zeta", "position"]) == "zeta"
