"""The sampler against an exact sum, and the smaller parts by example."""

import numpy as np
import pytest

from touchline.models.incremental import posterior
from touchline.models.incremental.curves import delay_kernel, saturated
from touchline.models.incremental.demand import Demand
from touchline.models.incremental.lines import kind_by_name
from touchline.models.incremental.posterior import Regression, Unknown, sample
from touchline.models.incremental.priors import DELAYS, SCORES


@pytest.mark.parametrize("seed", range(4))
def test_the_sampler_draws_from_the_exact_posterior(seed):
    rng, nothing = np.random.default_rng(seed), np.zeros(len(SCORES))
    amounts, traces = np.exp(SCORES / 2), rng.normal(0, 0.6, (3, 12))
    observed, result = 1.5 * traces[1] + rng.normal(size=12), rng.uniform(1, 3)
    shapes, covered = np.log([0.2, 0.5, 0.3]), rng.uniform(0.5, 1.5, (1, 3, 1))
    line = Unknown(amounts, amounts, nothing, shapes, 0, nothing + 1)
    tests = posterior.Tests(np.array([result]), covered)
    draws = sample(
        [line], Regression(observed, {0: traces}), Regression(np.zeros(0), {}), tests, rng
    )

    misfit = ((observed - amounts[:, None, None] * traces) ** 2).sum(axis=2)
    misfit += (result - amounts[:, None] * covered[0].T) ** 2
    chances = np.exp(shapes - (misfit + SCORES[:, None] ** 2) / 2)
    chances /= chances.sum()
    assert draws.conversions.mean() == pytest.approx(amounts @ chances.sum(axis=1), rel=0.06)
    assert np.bincount(draws.shape[:, 0], minlength=3) / len(draws.shape) == pytest.approx(
        chances.sum(axis=0), abs=0.05
    )


def test_a_sale_is_found_and_plain_noise_is_not():
    noise, ones = np.random.default_rng(0).normal(1, 0.04, 150), np.ones(150)
    for sale, expected in ((0.5, [(60, 7)]), (0, [])):
        demand = Demand(ones, ones / 1e4)
        demand.fit(noise + sale * np.isin(np.arange(150), range(60, 67)), np.zeros((150, 150)))
        assert demand.shocks == expected


@pytest.mark.parametrize(("at_once", "mean_delay", "builds_up"), DELAYS[1:])
def test_a_delay_has_its_mean(at_once, mean_delay, builds_up):
    kernel = delay_kernel(at_once, mean_delay, builds_up)
    assert kernel.sum() == pytest.approx(1)
    assert kernel @ np.arange(len(kernel)) / (1 - at_once) == pytest.approx(mean_delay, rel=0.05)


def test_a_curve_has_its_elasticity():
    one, more = saturated(np.array([1, 1.0001]), 0.6)
    assert (one, (more - 1) / 0.0001) == pytest.approx((1, 0.6), rel=1e-3)


@pytest.mark.parametrize(
    ("channel", "campaign", "kind"),
    [
        ("Paid Search", "US | Brand | Exact", "harvesting"),
        ("Paid Search", "US_NonBrand_Shoes", "prospecting"),
        ("Paid Search", "non-brand", "prospecting"),
        ("brand_search", "", "harvesting"),
        ("Paid Social", "DPA-Retargeting", "harvesting"),
        ("Paid Social", "Brand Awareness Q3", "awareness"),
        ("Paid Video", "brand", "awareness"),
        ("TV", "", "awareness"),
        ("ch4", "c2", None),
    ],
)
def test_a_name_suggests_a_kind(channel, campaign, kind):
    assert kind_by_name(channel, campaign) == kind
