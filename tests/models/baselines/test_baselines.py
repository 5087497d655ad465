"""Each baseline against its own formula."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from tests.models.builders import CHANNELS, fit, journeys_of, random_journeys
from touchline.models.baselines import TRAINERS
from touchline.models.baselines.design import touch_values
from touchline.models.baselines.hazard import Hazard, Likelihood
from touchline.models.baselines.logistic import Logistic
from touchline.models.darnn.inputs import Vocabulary
from touchline.models.journeys import DAY

VOCABULARY = Vocabulary([], [["a", "b", "c"], []])


def row(intercept, a=0, b=0, c=0):
    parameters = np.zeros(1 + VOCABULARY.size)
    parameters[0] = intercept
    parameters[VOCABULARY.unknown[0] + 2 :][:3] = a, b, c
    return parameters


def test_the_order_is_that_of_the_papers_table():
    assert list(TRAINERS) == ["lr", "sp", "ah", "amta", "arnn", "darnn"]


def test_lr_counts_values_and_floors_credit_at_zero():
    model = Logistic(VOCABULARY, row(-2, a=1, b=2, c=-1))
    credit, probability = model.predict(journeys_of("a b c a", "c c"))
    assert credit == pytest.approx([0.25, 0.5, 0, 0.25, 0.5, 0.5])
    assert probability == pytest.approx(1 / (1 + np.exp([-1, 4])))


def test_sp_by_hand():
    history = replace(
        journeys_of("a a b", "a b", "b b b b b"), converted=np.array([True, False, False])
    )
    model = TRAINERS["sp"](history, history, seed=0, device="cpu", negative_rate=1, progress=print)
    a, b = (2 + 3) / (3 + 10), (1 + 3) / (7 + 10)  # 3 of 10 average touches convert
    credit, probability = model.predict(journeys_of("a b"))
    assert credit == pytest.approx([a / (a + b), b / (a + b)])
    assert probability == pytest.approx([1 - (1 - a) * (1 - b)])


def test_amta_by_hand():
    beta, omega, p = np.array([0.2, 0.5]), np.array([1, 0.25]), 0.5
    parameters = np.stack([row(0, *np.log(beta)), row(0, *np.log(omega)), row(-1, a=1)])
    hazard = beta * omega * np.exp(-omega * [2, 1])

    def survival(*ages):
        return np.exp(-(beta * (1 - np.exp(-omega * ages))).sum())

    credit, probability = Hazard(VOCABULARY, None, parameters, 7 * DAY).predict(journeys_of("a b"))
    assert credit == pytest.approx(hazard / hazard.sum())
    assert probability == pytest.approx([p * (1 - survival(8, 7))])

    both = replace(journeys_of("a b", "a b"), converted=np.array([True, False]))
    loss, _ = Likelihood(touch_values(VOCABULARY, both), both, np.array([1, 3]))(parameters)
    expected = p * hazard.sum() * survival(2, 1) * (1 - p * (1 - survival(2, 1))) ** 3
    assert loss == pytest.approx(-np.log(expected))


@pytest.mark.parametrize("rows", [2, 3], ids=["ah", "amta"])
def test_the_hazard_gradient_matches_finite_differences(rows):
    journeys = random_journeys(40)
    vocabulary = Vocabulary.fit(journeys, 10, 1)
    weights = np.where(journeys.converted, 1, 4)
    likelihood = Likelihood(touch_values(vocabulary, journeys), journeys, weights)
    point = np.random.default_rng(0).normal(-0.3, 0.3, (rows, 1 + vocabulary.size))
    numeric = approx_fprime(point.ravel(), lambda x: likelihood(x.reshape(point.shape))[0], 1e-6)
    assert likelihood(point)[1].ravel() == pytest.approx(numeric, abs=1e-3)


def test_ah_recovers_the_hazards_that_made_the_data():
    rng, count = np.random.default_rng(0), 10_000
    beta, omega = np.tile([[0.2, 0.8], [0.5, 3]], count // 2)
    needed = rng.exponential(size=count) / beta
    converted = needed < 1 - np.exp(-omega * 14)
    days = np.where(converted, -np.log1p(-needed * converted) / omega, 14)
    history = journeys_of(*["a", "b"] * (count // 2))
    model = fit("ah", replace(history, converted=converted, ended_at=(days * DAY).astype(np.int64)))
    assert model.horizon == 14 * DAY
    one_day = replace(model, horizon=DAY).predict(journeys_of("a", "b")).probability
    assert one_day == pytest.approx(1 - np.exp(-beta[:2] * (1 - np.exp(-omega[:2]))), rel=0.1)


@pytest.mark.parametrize("name", ["lr", "sp", "ah"])
def test_the_channel_that_converts_gets_most_credit_a_touch(name):
    journeys = random_journeys(1_500)
    converted = journeys.take(journeys.converted)
    credit = fit(name, journeys).predict(converted).credit * converted.lengths[converted.owner]
    mean = np.bincount(converted.channel.codes, credit) / np.bincount(converted.channel.codes)
    assert CHANNELS[mean.argmax()] == "search"


def test_arnn_has_no_decoder_and_reads_no_clicks():
    journeys, lines = random_journeys(100), []
    model = fit("arnn", journeys, progress=lines.append)
    other = model.predict(replace(journeys, clicked=~journeys.clicked))
    assert all(map(np.array_equal, model.predict(journeys), other, strict=True))
    assert {line.split(",")[0] for line in lines} == {"ARNN conversion stage"}
