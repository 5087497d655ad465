"""How well probabilities of conversion fit what happened, and intervals from draws."""

import numpy as np
from numpy.typing import ArrayLike

from touchline.models.journeys import Floats

LEVEL = 0.9  # of intervals
_NEGLIGIBLE = 0.04  # of an interval's upper end: a lower end below it does not rule out 0
_SMALLEST_PROBABILITY = 1e-7  # One sure miss must not make the mean infinite.


def auc(labels: ArrayLike, scores: ArrayLike) -> float:
    """The chance that a positive outscores a negative, a tie counting half.

    NaN unless both kinds are present and every score is a number.
    """
    positive, values = np.asarray(labels, dtype=bool), np.asarray(scores, dtype=np.float64)
    negatives, positives = np.sort(values[~positive]), values[positive]
    if not len(negatives) or not len(positives) or np.isnan(values).any():
        return float("nan")
    below = np.searchsorted(negatives, positives, side="left")
    up_to = np.searchsorted(negatives, positives, side="right")
    return float((below + up_to).mean() / (2 * len(negatives)))


def log_loss(
    labels: ArrayLike, probabilities: ArrayLike, weights: ArrayLike | None = None
) -> float:
    """The mean negative log-likelihood, in nats; NaN when there are no labels."""
    positive = np.asarray(labels, dtype=bool)
    if not len(positive):
        return float("nan")
    counts = None if weights is None else np.asarray(weights, dtype=np.float64)
    return float(np.average(log_losses(positive, probabilities), weights=counts))


def log_losses(labels: ArrayLike, probabilities: ArrayLike) -> Floats:
    """Each outcome's negative log-likelihood, in nats."""
    predicted = np.asarray(probabilities, dtype=np.float64)
    losses: Floats = -np.log(
        np.where(labels, predicted, 1 - predicted).clip(_SMALLEST_PROBABILITY, 1)
    )
    return losses


def around(estimate: float, draws: Floats) -> list[float]:
    """The interval that holds LEVEL of the draws, and the estimate."""
    low, high = np.quantile(draws, [(1 - LEVEL) / 2, (1 + LEVEL) / 2]).round(9).tolist()
    low = low if low > _NEGLIGIBLE * high else 0.0
    return [min(low, estimate), max(high, estimate)]
