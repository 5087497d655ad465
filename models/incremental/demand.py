"""A daily series with no ads: it drifts, follows the week, and now and then jumps.

Spend tends to follow demand, so whatever this baseline cannot do, spend would be credited with.
It is a Gaussian process, whose variances and sudden shocks are chosen by their evidence.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.fft import dct
from scipy.linalg import cho_factor, cho_solve, toeplitz
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import minimize

from touchline.models.journeys import Floats

Shock = tuple[int, int]  # its first day and its length

_LONGEST_SHOCK, _MOST_SHOCKS = 21, 12
_SHOCK_SPREAD, _SPREAD_WITHIN_SHOCK = 0.5, 0.12
_USUAL_SPREADS = np.array([0.03, 0.02, 0.03, 0.08])  # by the day, over days, weeks and months


def level_of(daily: Floats) -> Floats:
    """A series of counts, smoothed over a few weeks."""
    level: Floats = gaussian_filter1d(daily, 7, mode="reflect")
    return level.clip(max(0.2 * daily.mean(), 1e-9))


def trend_of(daily: Floats) -> Floats:
    """Steady growth or decline. Anything more supple would take up the ads' effects as well."""
    day = np.arange(len(daily))
    trend = np.exp(np.polyval(np.polyfit(day, np.log(level_of(daily)), 1), day))
    return trend * max(daily.mean(), 1e-9) / trend.mean()


def wiggles(daily: Floats) -> Floats:
    """What is left of a series without its trend and weekdays, with its extremes pulled in."""
    relative = daily / level_of(daily)
    weekday = np.arange(len(daily)) % 7
    relative -= (np.bincount(weekday, relative) / np.bincount(weekday))[weekday]
    pulled: Floats = relative.clip(*np.quantile(relative, [0.05, 0.95]))
    return pulled


@dataclass
class Demand:
    """All amounts are relative to the series' trend."""

    level: Floats
    counting: Floats  # the variance that counting alone gives each day
    variances: Floats = field(default_factory=lambda: _USUAL_SPREADS**2)
    shocks: list[Shock] = field(default_factory=list)

    def __post_init__(self) -> None:
        day = np.arange(len(self.level))
        self._parts = [
            toeplitz(each)
            for each in (
                1.0 * (day == 0),
                np.exp(-day / 3),
                (1 + day / 10) * np.exp(-day / 10),
                np.exp(-((day / 40) ** 2) / 2),
            )
        ]
        self._parts[0] *= self.level**2
        # Everyone is new when a log begins, and no order of an earlier visitor is foreseen.
        known = [np.exp(-day / 3), np.exp(-day / 10) / 3, 0.3 * (day / len(day) - 0.5)]
        known += [3.0 * (day >= 0), *(0.3 * self.level * (day % 7 == each) for each in range(7))]
        self._known = np.array(known).T @ np.array(known)

    def fit(self, residual: Floats, doubt: Floats) -> None:
        """`residual` is the series less the ads' expected effect, and `doubt` that effect's."""
        for _ in range(3):
            self.fit_variances(residual, doubt)
            if not self._add_shocks(residual, doubt):
                return
        self.fit_variances(residual, doubt)

    def covariance(self, variances: Floats | None = None) -> Floats:
        variances = self.variances if variances is None else variances
        whole: Floats = sum(
            map(np.multiply, variances, self._parts, strict=True),
            self._known + np.diag(self.counting),
        )
        for start, length in self.shocks:
            inside = slice(start, start + length)
            whole[inside, inside] += _SHOCK_SPREAD**2 + _SPREAD_WITHIN_SHOCK**2 * np.eye(length)
        return whole

    def spectrum(self) -> Floats:
        """The variance of each cosine wave in the series, without weekdays and shocks."""
        moving = sum(map(np.multiply, self.variances, self._parts, strict=True))
        return dct(dct(moving, axis=0, norm="ortho"), axis=1, norm="ortho").diagonal()

    def fit_variances(self, residual: Floats, doubt: Floats) -> None:
        usual = np.log(_USUAL_SPREADS**2)

        def loss(logs: Floats) -> tuple[float, Floats]:
            factor = cho_factor(self.covariance(np.exp(logs)) + doubt, check_finite=False)
            inverse = cho_solve(factor, np.eye(len(residual)), check_finite=False)
            pull = inverse @ residual
            slope = inverse - np.outer(pull, pull)
            value = pull @ residual / 2 + np.log(factor[0].diagonal()).sum()
            gradient = np.exp(logs) * [np.vdot(slope, part) / 2 for part in self._parts]
            return value + ((logs - usual) ** 2).sum() / 8, gradient + (logs - usual) / 4

        bounds, options = [(-14, 2)] * len(usual), {"maxfun": 15, "ftol": 1e-4}
        found = minimize(loss, np.log(self.variances), jac=True, bounds=bounds, options=options)
        self.variances = np.exp(found.x)

    def _add_shocks(self, residual: Floats, doubt: Floats) -> bool:
        """Add each run of days, such as a sale, whose evidence outweighs the search for it."""
        size, before = len(residual), len(self.shocks)
        start, length = (each.ravel() for each in np.mgrid[:size, 1 : _LONGEST_SHOCK + 1])
        start, length = start[start + length <= size], length[start + length <= size]
        stop = start + length
        while len(self.shocks) < _MOST_SHOCKS:
            inverse = np.linalg.inv(self.covariance() + doubt)
            pulls = np.append(0, (inverse @ residual).cumsum())
            sums = np.pad(inverse.cumsum(axis=0).cumsum(axis=1), (1, 0))
            information = sums[stop, stop] - 2 * sums[start, stop] + sums[start, start]
            precision = information + _SHOCK_SPREAD**-2
            evidence = (pulls[stop] - pulls[start]) ** 2 / precision
            evidence = (evidence - np.log(precision * _SHOCK_SPREAD**2)) / 2
            if evidence[best := evidence.argmax()] < np.log(size):
                break
            self.shocks.append((int(start[best]), int(length[best])))
        return len(self.shocks) > before
