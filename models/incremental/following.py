"""Spend that follows demand: what the spends together give away of demand's own movement.

If each spend is a plan of its own plus some of demand, they hold an echo of demand, which a
regression would take for their effect. A spend that moves far more than demand has little echo.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.fft import dct, idct

from touchline.models.incremental.demand import Shock
from touchline.models.journeys import Floats

_PERIODS = (np.inf, 42, 9, 0)  # days. Spend may follow seasons, weeks and days differently
_USUAL_ELASTICITY, _USUAL_PART = 0.6, 0.15  # of spend to demand; and how much of that is expected
_SPREAD_TOGETHER, _SPREAD_ALONE = 0.5, 0.3


class Echo(NamedTuple):
    expected: Floats  # by day
    covariance: Floats


def echo_of_demand(
    spends: Floats, demand: Floats, spectrum: Floats, shocks: Sequence[Shock]
) -> Echo:
    """`spends` has a row for each line. `demand` is the series, and `spectrum` its baseline's."""
    size = len(demand)
    waves = dct(np.array([_ordinary(each, shocks) for each in spends]), norm="ortho")
    frequency = np.log(np.arange(size) + 3)
    near = np.exp(-((np.subtract.outer(frequency, frequency) / 0.4) ** 2) / 2)
    moving = (waves**2 @ (near / near.sum(axis=0))).clip(1e-9)
    period = 2 * size / np.arange(size).clip(0.5)

    seen = _daily_elasticity(waves, moving, dct(_ordinary(demand, shocks), norm="ortho"), period)
    elasticity = max(seen, _USUAL_ELASTICITY)
    # A spend that moves less than demand cannot be following it that closely.
    loading = np.minimum(elasticity, np.sqrt(0.8 * moving / spectrum))
    own = moving - loading**2 * spectrum
    each = spectrum * loading * waves / own / (1 + spectrum * (loading**2 / own).sum(axis=0))

    bands = np.array([(period <= high) & (period > low) for high, low in pairwise(_PERIODS)])
    together, alone = idct(bands * each.sum(axis=0), norm="ortho"), idct(each, norm="ortho")
    covariance = _SPREAD_TOGETHER**2 * together.T @ together + _SPREAD_ALONE**2 * alone.T @ alone
    return Echo(max(seen / elasticity, _USUAL_PART) * together.sum(axis=0), covariance)


def _ordinary(daily: Floats, shocks: Sequence[Shock]) -> Floats:
    """Departures from the mean, as shares of it, with no weekdays and with shocks bridged."""
    day, is_usual = np.arange(len(daily)), np.ones(len(daily), np.bool_)
    for start, length in shocks:
        is_usual[start : start + length] = False
    relative = daily / max(daily.mean(), 1e-9)
    counts = np.bincount(day % 7, is_usual).clip(1)
    relative = relative - (np.bincount(day % 7, relative * is_usual) / counts)[day % 7]
    return np.interp(day, day[is_usual], relative[is_usual]) if is_usual.any() else 0 * relative


def _daily_elasticity(waves: Floats, moving: Floats, demand: Floats, period: Floats) -> float:
    """How closely spends follow demand from day to day, which shows in their moving as one."""
    quick = period <= _PERIODS[-2]
    waves, weights, demand = waves[:, quick], 1 / moving[:, quick], demand[quick]
    pairs = (weights.sum(axis=0) ** 2 - (weights**2).sum(axis=0)).sum()
    if len(waves) < 2 or not pairs > 0 or not demand.any():
        return 0.0
    weighed = waves * weights
    shared = (weighed.sum(axis=0) ** 2 - (weighed**2).sum(axis=0)).sum() / pairs
    shared -= 1.5 * np.sqrt(2 / pairs)  # which chance alone would give
    is_with_demand = weighed.sum(axis=0) @ demand > 0
    return float(np.sqrt(max(shared, 0) / np.mean(demand**2)).clip(0, 1.5) * is_with_demand)
