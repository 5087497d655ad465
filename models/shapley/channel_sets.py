"""The `shapley` model: each channel's Shapley value in the chance that a set of channels converts.

The chance is a logistic fit, corrected for each set by that set's own record, so channels that
work only together, or stand in for each other, are seen where there is data enough.
"""

from dataclasses import replace
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

from touchline.models.journeys import Floats
from touchline.models.paths import Paths
from touchline.models.shapley.values import shapley_values

_TRUST = 10  # expected conversions, at which a set's record counts as much as the fit
_RIDGE = 0.5

Hashes = NDArray[np.uint64]


def shapley_credit(paths: Paths) -> tuple[Floats, Floats]:
    """Conversions and value by channel. Paths with no touches are left out."""
    marks = _marks(paths)
    sets, keys = _distinct_sets(paths.take(paths.lengths > 0).first_occurrences(), marks)
    is_won = (sets.conversions > 0) | (sets.value > 0)
    if not is_won.any():
        return np.zeros(len(marks)), np.zeros(len(marks))
    intercept, slopes = _fit(sets)
    journeys = sets.conversions + sets.nulls

    def chance(log_odds: Floats, key: Hashes) -> Floats:
        fitted, row = expit(intercept + log_odds), keys.searchsorted(key).clip(max=len(keys) - 1)
        seen = keys[row] == key
        observed, expected = seen * sets.conversions[row], seen * journeys[row] * fitted
        corrected: Floats = fitted * (observed + _TRUST) / (expected + _TRUST)
        return corrected

    won = sets.take(is_won)
    # An order of its own for each set, so that sampling errors cancel between sets.
    shuffled = marks[won.channel.codes] * (keys[is_won] | 1).repeat(won.lengths)
    order = np.lexsort((shuffled, won.first.repeat(won.lengths)))
    won = replace(won, channel=won.channel.take(order))
    values = shapley_values(
        [slopes[won.channel.codes], marks[won.channel.codes]], won.lengths, chance
    )
    # No channel means no conversion, so the fit's chance for the empty set is everyone's alike.
    values = (values + won.per_touch(expit(intercept) / won.lengths)).clip(1e-300)
    shares = values / won.per_touch(np.add.reduceat(values, won.first))
    conversions, value = (
        won.by_channel(shares * won.per_touch(x)) for x in (won.conversions, won.value)
    )
    return conversions, value


def _marks(paths: Paths) -> Hashes:
    """A number for each channel. A set is known by the sum of its channels'."""
    digests = (blake2b(name.encode(), digest_size=8).digest() for name in paths.channel.names)
    return np.frombuffer(b"".join(digests), "<u8")


def _distinct_sets(paths: Paths, marks: Hashes) -> tuple[Paths, Hashes]:
    """One path for each set, with the counts of all like it, in the order of the sets' keys."""
    sums = np.add.reduceat(marks[paths.channel.codes], paths.first) if len(paths) else marks[:0]
    keys, example, group = np.unique(sums, return_index=True, return_inverse=True)
    lengths = paths.lengths[example]
    rows = (paths.first[example] - lengths.cumsum() + lengths).repeat(lengths) + np.arange(
        lengths.sum()
    )
    conversions, value, nulls = (
        np.bincount(group, each).astype(np.float64)
        for each in (paths.conversions, paths.value, paths.nulls)
    )
    return Paths(lengths, conversions, value, nulls, paths.channel.take(rows)), keys


def _fit(sets: Paths) -> tuple[float, Floats]:
    """Logistic regression on which channels a set has, with a weak ridge."""
    codes, size = sets.channel.codes, len(sets.channel.names)
    has = sparse.csr_array(
        (np.ones(len(codes)), codes, np.append(sets.first, len(codes))), (len(sets), size)
    )
    journeys = sets.conversions + sets.nulls
    rate = (sets.conversions.sum() + 0.5) / (journeys.sum() + 1)
    centre = np.log(rate / (1 - rate))
    # In units of each weight's rough standard error, L-BFGS needs few steps.
    unit = (np.append(journeys.sum(), journeys @ has) * rate * (1 - rate) + _RIDGE) ** -0.5

    def loss(scaled: Floats) -> tuple[float, Floats]:
        weights = scaled * unit
        log_odds = centre + weights[0] + has @ weights[1:]
        errors = journeys * expit(log_odds) - sets.conversions
        value = journeys @ np.logaddexp(0, log_odds) - sets.conversions @ log_odds
        gradient = np.append(errors.sum(), errors @ has) + _RIDGE * weights
        return value + _RIDGE * weights @ weights / 2, gradient * unit

    options = {"gtol": 1e-4, "ftol": 1e-13}
    weights = (
        unit * minimize(loss, np.zeros(size + 1), jac=True, method="L-BFGS-B", options=options).x
    )
    return centre + weights[0], weights[1:]
