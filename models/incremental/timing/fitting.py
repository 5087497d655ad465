"""Fitting by point-process likelihood: Σ log(rate at a conversion) − ∫ rate dt."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from touchline.models.incremental.kinds import surely_harvests
from touchline.models.incremental.timing.exposure import Exposure, sample_exposure
from touchline.models.incremental.timing.model import Timing
from touchline.models.incremental.timing.moments import Terms
from touchline.models.incremental.timing.priors import Priors
from touchline.models.incremental.timing.rate import Parameters, Rate, layout
from touchline.models.incremental.timing.spells import ORDER, VISIT, Spells
from touchline.models.interface import Progress
from touchline.models.journeys import Floats

_STEPS_BY_ROUND = (25, 15, 10, 10, 10)  # at most
_LOSS_A_TERM, _RETREATS = 0.5, 3
_CONVERGED = 0.02  # of log-likelihood
_MOMENTS_AT_ONCE = 4000


def fit_timing(
    spells: Spells, direct_channels: Sequence[str], seed: int, progress: Progress
) -> Timing:
    """At least one order must follow another event of its spell."""
    terms = Terms.fit(spells.events, direct_channels, spells.has_regulars)
    blocks = layout(terms)
    exposure = sample_exposure(spells, terms, np.random.default_rng(seed))
    is_ad = np.append(np.isin(terms.channels, (ORDER, VISIT), invert=True), True)
    harvests = np.array(list(map(surely_harvests, terms.channels)))
    likelihood, priors = _Likelihood(exposure, blocks), Priors(blocks, is_ad, harvests)

    vector = np.zeros(len(priors.spreads))
    vector[blocks["strength"]] = 0.3 * is_ad
    variances = priors.spreads**2
    variances[blocks["strength"]] *= 100
    variances[blocks["elapsed"]] *= (
        16  # or ads that last for weeks would stand in for fading interest
    )
    local = likelihood.local(likelihood.rate(vector))
    vector, local = _maximise(likelihood, priors, variances, vector, local, _STEPS_BY_ROUND[0])
    # Strengths have no natural scale, so theirs is taken from this first, loose fit.
    priors.spreads[blocks["strength"]] = max(np.mean(vector[blocks["strength"]][is_ad]), 0.3)
    least = local.value - _LOSS_A_TERM * len(vector)
    for turn, steps in enumerate(_STEPS_BY_ROUND[1:], 1):
        pull = local.information @ vector + local.gradient
        narrowed = priors.narrowed(variances, local.information, pull)
        for _ in range(_RETREATS):
            tried = _maximise(likelihood, priors, narrowed, vector, local, steps)
            if tried[1].value > least:
                (vector, local), variances = tried, narrowed
                break
            # It lost more than needless terms explain, so the approximation misled. Go half way.
            narrowed = np.sqrt(narrowed * variances)
        progress(f"incremental's timing, round {turn}: log-likelihood {local.value:,.1f}")
    # Doubt about which terms are needed is doubt too, so none counts as surely absent here.
    doubts = np.maximum(variances, (priors.spreads / 2) ** 2)
    covariance = np.linalg.inv(local.information + np.diag(1 / doubts))
    kinds = Parameters(blocks, vector).kinds(exposure.moments.channel, exposure.moments.clicked)
    seen = np.bincount(kinds, minlength=2 * terms.groups).clip(max=1)
    arrays = {"parameters": vector, "covariance": covariance, "centre": likelihood.centre}
    arrays["seen"] = (seen * np.tile(is_ad, 2)).astype(np.float64)
    return Timing(terms, exposure.mean_rate, arrays)


class _Local(NamedTuple):
    value: float
    gradient: Floats
    information: Floats  # Fisher's


class _Likelihood:
    """Summed over parts of the moments, each small enough to stay in the processor's cache."""

    def __init__(self, exposure: Exposure, blocks: dict[str, slice]) -> None:
        self._blocks, count = blocks, exposure.conversions
        weights, size = exposure.days * exposure.mean_rate, len(exposure.moments)
        parts = [slice(at, at + _MOMENTS_AT_ONCE) for at in range(0, size, _MOMENTS_AT_ONCE)]
        self._moments = list(map(exposure.moments.part, parts))
        self._weights = [weights[part] for part in parts]
        self._conversions = [max(count - part.start, 0) for part in parts]  # which come first
        sums = (w @ at.baseline_terms for w, at in zip(self._weights, self._moments, strict=True))
        self.centre: Floats = np.sum(list(sums), axis=0) / count

    def rate(self, vector: Floats) -> list[Rate]:
        parameters = Parameters(self._blocks, vector)
        return [Rate(at, parameters, self.centre) for at in self._moments]

    def value(self, rates: list[Rate]) -> float:
        return sum(
            float(rate.log[:count].sum() - weights @ np.exp(rate.log))
            for rate, weights, count in zip(rates, self._weights, self._conversions, strict=True)
        )

    def local(self, rates: list[Rate]) -> _Local:
        size = len(rates[0].parameters.vector)
        gradient, information = np.zeros(size), np.zeros((size, size))
        for rate, weights, count in zip(rates, self._weights, self._conversions, strict=True):
            jacobian = rate.jacobian()
            gradient += jacobian[:, :count].sum(axis=1, dtype=np.float64)
            jacobian *= (root := np.sqrt(weights * np.exp(rate.log)).astype(np.float32))
            gradient -= jacobian @ root
            information += jacobian @ jacobian.T
        return _Local(self.value(rates), gradient, information)


def _maximise(
    likelihood: _Likelihood,
    priors: Priors,
    variances: Floats,
    vector: Floats,
    local: _Local,
    steps: int,
) -> tuple[Floats, _Local]:
    """Fisher scoring within the bounds, damped until each step improves. `local` is at `vector`."""
    damping = 0.01
    for _ in range(steps):
        best = local.value - vector @ (vector / variances) / 2
        gradient = local.gradient - vector / variances
        held = np.where(gradient < 0, vector <= priors.lowest, vector >= priors.highest)
        free = np.flatnonzero(~held)
        curvature = (local.information + np.diag(1 / variances))[np.ix_(free, free)]
        while damping < 1e6:
            tried = vector.copy()
            tried[free] += np.linalg.solve(
                curvature + damping * np.diag(curvature.diagonal()), gradient[free]
            )
            tried = tried.clip(priors.lowest, priors.highest)
            with np.errstate(all="ignore"):  # an overflow is only a step too long
                tried_rate = likelihood.rate(tried)
                gain = likelihood.value(tried_rate) - tried @ (tried / variances) / 2 - best
            if gain > 0:
                break
            damping = max(10 * damping, 1e-3)
        else:
            break
        if gain < _CONVERGED and damping <= 0.01:
            break
        vector, local, damping = tried, likelihood.local(tried_rate), damping / 10
    return vector, local
