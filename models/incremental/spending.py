"""Evidence from spend: do arrivals and orders rise and fall with what a line spends?"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.special import softmax

from touchline.models.incremental.curves import LONGEST_DELAY, delay_kernel, delayed, saturated
from touchline.models.incremental.demand import Demand, Shock, level_of, trend_of, wiggles
from touchline.models.incremental.following import echo_of_demand
from touchline.models.incremental.posterior import Regression
from touchline.models.incremental.priors import DELAYS, ELASTICITIES, SCORES
from touchline.models.journeys import Floats

SHAPES = list(product(ELASTICITIES.tolist(), [delay_kernel(*each) for each in DELAYS]))
FEWEST_DAYS, MOST_DAYS, MOST_LINES = 21, 730, 40
_STEERED = 0.3  # a spread from week to week, which prices and chance do not reach
_HELD = 0.01  # of the priors' variance
_TRUST = 0.8  # of the likelihood, since the baseline's variances are taken as known


def usual_amount(daily: Floats) -> float:
    """The mean over the days, each weighed by its own amount, so that pauses do not count."""
    return float(daily @ daily / daily.sum()) if daily.any() else 1.0


def traces(daily: Floats, saturates: bool) -> Floats:
    """For each of SHAPES, how an effect that sums to 1 is spread over the days."""
    # Before the history, spend is taken to have been as in its first week.
    padded = np.append(np.full(LONGEST_DELAY, daily[:7].mean()), daily) / usual_amount(daily)
    rows = np.array(
        [delayed(saturated(padded, e) if saturates else padded, kernel) for e, kernel in SHAPES]
    )[:, LONGEST_DELAY:]
    shares: Floats = rows / rows.sum(axis=1, keepdims=True).clip(1e-12)
    return shares


def follows(spend: Floats, demand: Floats) -> bool:
    """Whether spend moves with demand and hardly more, as when all clicks are simply paid for."""
    ours, theirs = _weekly(spend), _weekly(demand)
    return _correlation(ours, theirs) > 0.5 and bool(
        (ours - theirs).var() < max(theirs.var(), 0.01)
    )


def was_steered(spend: Floats, demand: Floats) -> bool:
    """Whether spend was moved far from where demand would have put it, as by a pause."""
    return bool((_weekly(spend) - _weekly(demand)).std() > _STEERED)


def is_commission(spend: Floats, closing: Floats, visits: Floats) -> bool:
    """Whether spend follows the line's own orders more closely than its visits."""
    ours = wiggles(spend)
    return _correlation(ours, wiggles(closing)) > max(0.3, _correlation(ours, wiggles(visits)))


def is_flat_fee(spend: Floats) -> bool:
    """A platform never bills the same to the cent day after day. A contract does."""
    repeats = np.isclose(spend[1:], spend[:-1], rtol=0, atol=0.011)
    paid = spend[1:] > 0
    return bool(paid.mean() > 0.9 and repeats[paid].mean() > 0.9) if len(paid) >= 7 else False


def elasticity_of(visits: Floats, spend: Floats, demand: Floats) -> tuple[float, float] | None:
    """How a line's own arrivals answer to its spend, and the error of that."""
    level = level_of(demand)
    expected = traces(spend, saturates=True).reshape(len(ELASTICITIES), len(DELAYS), -1) * level
    expected *= visits.sum() / expected.sum(axis=2, keepdims=True).clip(1e-12)
    misfit = ((np.sqrt(visits) - np.sqrt(expected)) ** 2).sum(axis=2).min(axis=1)
    if not misfit.min() > 0:
        return None
    # Days are not independent, so a week counts as two.
    chances = softmax(-len(visits) / 7 * misfit / misfit.min())
    mean = float(chances @ ELASTICITIES)
    error = float(chances @ (ELASTICITIES - mean) ** 2) ** 0.5
    return (mean, 2 * error) if error < 0.15 else None


class Series:
    """A daily series, its baseline, and the lines whose spend may have moved it."""

    def __init__(self, daily: Floats, counts: Floats, days: slice) -> None:
        """`counts` are the events behind `daily`, which set its noise. Only `days` are used."""
        self._days = days
        self._trend = trend_of(counts[days])
        level = level_of(counts[days]) / self._trend
        self._observed = daily[days] / self._trend
        self._demand = Demand(level, level / self._trend)
        self._effects: dict[int, Floats] = {}
        self._spends: list[Floats] = []
        self._expected, self._doubt = np.zeros(len(self._trend)), np.zeros((len(self._trend),) * 2)

    def witness(self, spend: Floats) -> None:
        """Note a spend that may hold an echo of demand."""
        self._spends.append(spend[self._days])

    def add(self, line: int, traces: Floats, prior: Floats, shapes: Floats) -> None:
        effects = self._effects[line] = traces[:, self._days] / self._trend
        amounts, chances = softmax(-(SCORES**2) / 2), softmax(shapes)
        expected = (amounts @ prior) * (chances @ effects)
        self._expected += expected
        self._doubt += (amounts @ prior**2) * (effects.T * chances) @ effects
        self._doubt -= np.outer(expected, expected)

    def fit_demand(self, shocks: Sequence[Shock] = ()) -> list[Shock]:
        """Returns the shocks that it has, `shocks` among them."""
        demand = self._demand
        demand.shocks += [each for each in shocks if each not in demand.shocks]
        demand.fit(self._observed - self._expected, self._doubt)
        return demand.shocks

    def regression(self, is_demand: bool) -> Regression:
        """`is_demand` says that the series rises with the demand that spend may follow."""
        demand, observed = self._demand, self._observed
        covariance = demand.covariance()
        if is_demand and self._spends:
            # With the ads' effects held at their priors, they cannot take up demand's movement.
            whole = replace(demand, shocks=list(demand.shocks))
            whole.fit_variances(observed - self._expected, _HELD * self._doubt)
            echo = echo_of_demand(np.array(self._spends), observed, whole.spectrum(), demand.shocks)
            observed = observed - echo.expected
            demand.fit_variances(observed - self._expected, self._doubt + echo.covariance)
            covariance = demand.covariance() + echo.covariance
        root = cholesky(covariance / _TRUST, lower=True)

        def whitened(rows: Floats) -> Floats:
            return np.ascontiguousarray(solve_triangular(root, rows.T, lower=True).T)

        effects = {line: whitened(each) for line, each in self._effects.items()}
        return Regression(whitened(observed), effects)


def _weekly(daily: Floats) -> Floats:
    """Each whole week's sum, over their mean."""
    weeks = daily[: len(daily) // 7 * 7].reshape(-1, 7).sum(axis=1)
    return weeks / max(weeks.mean(), 1e-9)


def _correlation(one: Floats, other: Floats) -> float:
    spreads = one.std() * other.std()
    return float(np.mean((one - one.mean()) * other) / spreads) if spreads > 1e-12 else 0.0
