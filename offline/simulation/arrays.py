"""Array helpers that the steps of a simulation share."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import gamma

Floats = NDArray[np.float64]
Indexes = NDArray[np.int64]
Range = tuple[float, float]


def noise(spread: float, size: int, rng: np.random.Generator) -> Floats:
    """Positive factors with a mean of 1 and a long tail."""
    return rng.lognormal(-(spread**2) / 2, spread, size)


def choose(weights: Sequence[float], size: int, rng: np.random.Generator) -> Indexes:
    return rng.choice(len(weights), size, p=np.divide(weights, sum(weights)))


def expand(counts: Indexes) -> tuple[Indexes, Indexes]:
    """For `counts[i]` items of each owner i: every item's owner, and its number from 0."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]


def sums(owner: Indexes, values: Floats, owners: int) -> Floats:
    return np.bincount(owner, values, owners).astype(np.float64)


def between(span: Range, rng: np.random.Generator) -> float:
    """A draw that is uniform on the log scale, as costs and sizes are."""
    low, high = span
    return low if low == high else float(low * (high / low) ** rng.random())


def delays(
    mean: Floats | float, shape: Floats | float, size: int, rng: np.random.Generator
) -> Floats:
    """Weibull: above a shape of 1 an effect builds up before it fades."""
    waits: Floats = mean / gamma(1 + 1 / shape) * rng.weibull(shape, size)
    return waits
