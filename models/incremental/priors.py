"""What each kind of advertising is taken to cause, before spend and experiments have their say.

A line causes conversions in two ways: it brings arrivals, seen or unseen, and it closes orders
among people who had come anyway. Each prior is a list of quantiles, at the normal scores SCORES.
"""

from collections.abc import Iterable

import numpy as np
from scipy.special import ndtr

from touchline.models.journeys import Floats

SCORES = np.linspace(-3.4, 3.4, 121)
ELASTICITIES = np.array([0.25, 0.35, 0.45, 0.55, 0.65, 0.75, 0.85, 0.95])
# The share of an effect that comes on the day itself; the rest's mean delay; whether it builds up.
DELAYS = (
    *((1, 1, False), (0.7, 2, False), (0.45, 2, False), (0.7, 6, False), (0.35, 4, False)),
    *((0.15, 3, False), (0.15, 7, False), (0.3, 12, False), (0.08, 5, True), (0.05, 10, True)),
)

# These have a row or an entry for each kind: harvesting, prospecting and awareness.
USUAL_FIRST_SHARE = np.array([0.1, 1.0, 2.2])  # arrivals caused, for each that it is seen to bring
_ARRIVALS_SPREAD = np.array([0.9, 0.6, 0.85])
USUAL_LATER_SHARE = np.array([0.055, 0.15, 0.2])  # of the orders that its later visits come before
_NO_EFFECT = np.array([0.14, 0.07, 0.08])
_DELAY_CHANCES = np.array(
    [
        [4, 3, 1, 1, 0.4, 0.2, 0.1, 0.1, 0.1, 0.05],
        [3, 3, 2, 1.5, 1, 0.5, 0.3, 0.3, 0.2, 0.1],
        [0.4, 0.8, 2, 1, 2, 2, 1.5, 0.7, 1.2, 0.9],
    ]
)
_BY_SPEND_SPREAD = 0.95  # of a line's conversions per cost, around that of the shop's others

_Part = tuple[float, float, float]  # a chance, and a log-normal's median and spread


def arrivals_prior(chances: Floats, seen: float, by_spend: float | None, most: float) -> Floats:
    """`by_spend` is what its spend would bring at the usual cost, if it has any."""
    medians, spreads = USUAL_FIRST_SHARE * seen, _ARRIVALS_SPREAD.copy()
    if by_spend is not None:
        # The fewer of its arrivals are seen, the more its cost has to tell.
        trust = min(0.6, 3 * seen / by_spend)
        medians[2] = max(seen, medians[2] ** trust * by_spend ** (1 - trust))
        spreads[2] = trust * spreads[2] + (1 - trust) * _BY_SPEND_SPREAD
        medians[1] = max(medians[1], 0.1 * by_spend)
    return _quantiles(zip(chances * (1 - _NO_EFFECT), medians, spreads, strict=True), most)


def closing_prior(
    chances: Floats, later_orders: float, opening: float, size: float, most: float
) -> Floats:
    """`size` is the orders that its arrivals are expected to bring. For `opening`, see kinds.py."""
    # Brand search is a way back to the shop, while retargeting, which opens few journeys, reminds.
    shares = USUAL_LATER_SHARE * [np.interp(opening, [-1.5, -0.5], [3, 1]), 1, 1]
    medians = shares * later_orders + 0.02 * size
    parts = [(0.82 * chance, median, 0.9) for chance, median in zip(chances, medians, strict=True)]
    # Rarely, an ad works on orders alone and brings no visit.
    return _quantiles([*parts, (0.03, size + 0.3 * later_orders, 0.8)], most)


def timed_prior(conversions: float, error: float, is_suspect: bool) -> Floats:
    """Where a passing need may bring both the touch and the order, timing gives only a ceiling."""
    quantiles = (conversions + SCORES * error).clip(0)
    return quantiles * (1 + SCORES / 1.5).clip(0, 1) if is_suspect else quantiles


def unlinked_prior(by_spend: float, most: float) -> Floats:
    """The arrivals that a timed line brings under other ids than those that it was shown to."""
    return _quantiles([(0.03, by_spend, _BY_SPEND_SPREAD)], most)


def shape_prior(chances: Floats, of_visits: tuple[float, float] | None) -> Floats:
    """Log-chances, by elasticity and then delay. `of_visits` is its visits' elasticity ± error."""
    elasticity = -(((ELASTICITIES - 0.62) / 0.2) ** 2) / 2
    if of_visits is not None:
        # The further a campaign reaches, the less each visit is worth.
        elasticity -= ((ELASTICITIES - 0.95 * of_visits[0]) / np.hypot(of_visits[1], 0.12)) ** 2 / 2
    delay = chances @ (_DELAY_CHANCES / _DELAY_CHANCES.sum(axis=1, keepdims=True))
    return np.add.outer(elasticity, np.log(delay)).ravel()


def _quantiles(parts: Iterable[_Part], most: float) -> Floats:
    """Of a mixture of log-normals, cut off at `most`. The chance that is left is that of 0."""
    amounts = most * np.geomspace(1e-7, 1, 800)
    chance, median, spread = np.array(list(parts)).T[:, :, None]
    below = ndtr(np.log(amounts / median.clip(1e-9 * most, most)) / spread)
    cumulative = 1 - chance.sum() + (chance * below / below[:, -1:]).sum(axis=0)
    return np.interp(ndtr(SCORES), cumulative, amounts, left=0)
