"""The channels' response curves with their doubt: what a spend is expected to cause."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from touchline.models.incremental.curves import saturated
from touchline.models.journeys import Floats
from touchline.models.metrics import LEVEL

_DRAWS = 1024
_SHAPES = 16  # draws of the elasticity. Expectations need few, and the search pays for each
_ELASTICITIES = (0.01, 0.999)  # within these a curve rises and bends, so the optimum is unique
_NEWTON_STEPS = 60

Estimate = tuple[float, float, float]  # a figure, and the two ends of its interval


@dataclass(frozen=True)
class Curves:
    """One row a channel. A channel's effect and its elasticity are taken as independent."""

    past: Floats  # the spend that causes `effects`
    effects: Floats  # draws of the value or the conversions
    mean_effect: Floats
    elasticities: Floats  # draws

    @classmethod
    def of(
        cls, past: Sequence[float], effects: Sequence[Estimate], elasticities: Sequence[Estimate]
    ) -> Self:
        draws = _draws(effects, _DRAWS).clip(0)
        shuffled = np.random.default_rng(0).permuted(draws, axis=1)
        shapes = _draws(elasticities, _SHAPES).clip(*_ELASTICITIES)
        return cls(np.array(past, float), shuffled, draws.mean(axis=1), shapes)

    def gain(self, before: Floats, after: Floats) -> tuple[float, Floats]:
        """What the change in spend causes in all: its expectation, and draws of it."""
        old, new = (saturated((x / self.past)[:, None], self.elasticities) for x in (before, after))
        change = new - old
        draws = (self.effects * np.tile(change, _DRAWS // _SHAPES)).sum(axis=0)
        return float(self.mean_effect @ change.mean(axis=1)), draws

    def marginal(self, spend: Floats) -> Floats:
        """What each channel's next unit of spend is expected to cause."""
        marginal: Floats = self.mean_effect / self.past * self._slopes(spend)[0]
        return marginal

    def spend_at(self, marginal: float, low: Floats, high: Floats) -> Floats:
        """Each channel's spend at that marginal return, which is above 0, or its nearest limit."""
        # The slope to the power of -1/2 is concave and nearly straight, so from below, Newton's
        # method on it never overshoots and needs few steps.
        wanted, spend = np.sqrt(self.mean_effect / self.past / marginal), low
        for _ in range(_NEWTON_STEPS):
            slope, bend = self._slopes(spend)
            step = (wanted - slope**-0.5) * slope**1.5 / bend * self.past
            spend, before = (spend + step).clip(low, high), spend
            if np.allclose(spend, before, rtol=1e-10, atol=1e-6):
                break
        return spend

    def _slopes(self, spend: Floats) -> tuple[Floats, Floats]:
        """The mean first derivative of `saturated`, and minus half of its second."""
        rest = 1 - self.elasticities
        divisor = self.elasticities + rest * (spend / self.past)[:, None]
        slopes = self.elasticities / divisor**2
        return slopes.mean(axis=1), (slopes * rest / divisor).mean(axis=1)


def _draws(estimates: Sequence[Estimate], count: int) -> Floats:
    """Evenly spaced quantiles of a normal with a spread for each side, as intervals are skewed."""
    middle, low, high = np.array(estimates, float).reshape(-1, 3).T[:, :, None]
    quantile = NormalDist().inv_cdf
    scores = np.array([quantile((at + 0.5) / count) for at in range(count)])
    spread = np.where(scores < 0, middle - low, high - middle) / quantile((1 + LEVEL) / 2)
    draws: Floats = middle + scores * spread
    return draws
