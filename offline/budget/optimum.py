"""The split that is expected to cause most: every channel's next cent earns the same."""

import numpy as np

from touchline.models.journeys import Floats, Ints
from touchline.offline.budget.curves import Curves

_HALVINGS = 48
_NEGLIGIBLE = 1e-30  # of the best marginal return


def best_split(curves: Curves, total: int, low: Ints, high: Ints) -> Ints:
    """Whole cents within the limits, which must leave room for the total."""
    least, most = low.astype(float), high.astype(float)
    less, more = least, most  # the splits at a marginal return that is too high, and too low
    upper = curves.marginal(least).max(initial=0)
    lower = upper * _NEGLIGIBLE
    for _ in range(_HALVINGS if upper else 0):
        middle = lower**0.5 * upper**0.5
        spend = curves.spend_at(middle, less, more)
        if spend.sum() > total:
            lower, more = middle, spend
        else:
            upper, less = middle, spend
    # Channels that tie, as those that cause nothing do, share what is left.
    gap = more - less
    return _whole(less + gap * (total - less.sum()) / (gap.sum() or 1), total, low, high)


def _whole(spend: Floats, total: int, low: Ints, high: Ints) -> Ints:
    amounts = spend.round().astype(np.int64).clip(low, high)
    while spare := total - int(amounts.sum()):
        step = 1 if spare > 0 else -1
        movable = np.flatnonzero(amounts != (high if spare > 0 else low))
        nearest = np.argsort(step * (amounts - spend)[movable], kind="stable")
        amounts[movable[nearest[: abs(spare)]]] += step
    return amounts
