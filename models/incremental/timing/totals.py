"""The conversions that timing credits to each line of advertising, and how sure that is."""

from typing import NamedTuple

import numpy as np

from touchline.models.incremental.timing.model import Timing
from touchline.models.incremental.timing.moments import Moments
from touchline.models.incremental.timing.spells import Spells
from touchline.models.journeys import DAY, Floats, Ints

_MOST_ORDERS, _ORDERS_FOR_ERRORS, _ERROR_DRAWS = 20_000, 1500, 60

# Standard errors beside chance: of a line's estimate, and of an equal share of all that it touched.
_WRONG_FORM, _HIDDEN_INTENT, _HIDDEN_INTENT_OF_REGULARS = 0.13, 0.09, 0.03


class TimedTotals(NamedTuple):
    """One entry for each line."""

    conversions: Floats
    error: Floats  # its standard error
    delay: Floats  # the mean days from a touch to a conversion that it causes


def timed_totals(
    timing: Timing, spells: Spells, line: Ints, lines: int, since: int, rng: np.random.Generator
) -> TimedTotals:
    """Of the orders from `since` on. `line` is that of each event, or `lines` if it has none."""
    events = spells.events
    orders = rng.permutation(spells.orders[events.time[spells.orders] >= since])
    if not len(orders):
        return TimedTotals(*np.zeros((3, lines)))

    def by_line(rows: Ints, shares: Floats, sample: Ints) -> Floats:
        return np.bincount(line[rows], shares, lines + 1)[:-1] * len(orders) / len(sample)

    def moments(sample: Ints) -> Moments:
        habits = spells.habits(sample - 1, is_order=True)
        return timing.terms.moments(events, sample - 1, events.time[sample], habits)

    many, few = orders[:_MOST_ORDERS], orders[:_ORDERS_FOR_ERRORS]
    at = moments(many)
    shares = timing.shares(at).clip(0)
    conversions = by_line(at.row, shares, many)
    is_ad = line[at.row] < lines
    reach = by_line(at.row, is_ad / np.bincount(at.moment, is_ad).clip(1)[at.moment], many)
    days = (events.time[many][at.moment] - events.time[at.row]) / DAY
    delay = by_line(at.row, shares * days, many) / conversions.clip(1e-9)

    at = moments(few)
    errors = [by_line(at.row, each, few) for each in timing.share_errors(at, _ERROR_DRAWS, rng)]
    chance = np.sqrt(np.mean(np.square(errors), axis=0))
    # The rate's form is never quite right, and intent that no term catches passes for an effect.
    hidden = _HIDDEN_INTENT_OF_REGULARS if spells.has_regulars else _HIDDEN_INTENT
    bias = np.hypot(_WRONG_FORM * conversions, hidden * reach)
    trusted = conversions * _beyond_chance(conversions, chance)
    # What is taken off may yet be real, so it stays inside the 90% interval.
    return TimedTotals(trusted, np.hypot(chance, bias) + (conversions - trusted) / 1.645, delay)


def _beyond_chance(conversions: Floats, errors: Floats) -> float:
    """James and Stein's factor: near 1 if any line's effect is plain, and 0 if all may be chance.

    No effect is below 0, so chance alone would otherwise add up to a share of the conversions.
    """
    scores = conversions[errors > 0] / errors[errors > 0]
    return max(1 - max(len(scores) - 2, 0) / max(float(scores @ scores), 1e-9), 0)
