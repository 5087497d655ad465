"""The moments that the likelihood is computed at: conversions, and a sample of all other time."""

from dataclasses import dataclass

import numpy as np

from touchline.models.incremental.timing.moments import MAX_TOUCHES, Moments, Terms
from touchline.models.incremental.timing.spells import Spells
from touchline.models.journeys import DAY, Floats

_PER_CONVERSION, _FEWEST, _MOST = 50, 4000, 200_000
_MOST_CONVERSIONS = 40_000
_MOST_WORK = 3e9  # moments × the square of the baseline's terms
_MOST_PAIRS = 3_000_000  # of a moment and a touch before it
# Given to each conversion's own moment, or a rate could grow without end between the samples.
_INSTANT = 1 / 1440  # days
_DENSE_FOR = 0.2  # days after a touch, when the rate changes fastest


@dataclass(frozen=True)
class Exposure:
    """The first `conversions` moments are conversions. Each moment stands for its `days`."""

    moments: Moments
    conversions: int
    days: Floats

    @property
    def mean_rate(self) -> float:
        return self.conversions / float(self.days.sum())


def sample_exposure(spells: Spells, terms: Terms, rng: np.random.Generator) -> Exposure:
    """A spell is watched from its first event until it times out, or the history ends."""
    journeys, weight, orders = spells.events, spells.weight, spells.orders
    until = np.append(journeys.time[1:], 0)
    until[journeys.last] = journeys.ended_at
    # Evenly spaced in the logarithm of the time since the touch, and closer after a click.
    density = weight * (1 + 2 * journeys.clicked)
    spans = density * np.log1p((until - journeys.time).clip(0) / DAY / _DENSE_FOR)
    ends = spans.cumsum()
    converted = np.sort(rng.permutation(orders)[:_MOST_CONVERSIONS])
    kept = len(converted) / len(orders)  # so that share of all time is counted
    before = np.arange(len(spans)) - journeys.first[journeys.owner] + 1
    affordable = _MOST_PAIRS / np.average(before.clip(max=MAX_TOUCHES), weights=spans + 1e-12)
    affordable = min(affordable, _MOST_WORK / sum(terms.baseline_blocks.values()) ** 2)
    count = int(min(np.clip(_PER_CONVERSION * len(converted), _FEWEST, _MOST), affordable))
    step = max(ends[-1], 1e-9) / count
    places = (np.arange(count) + rng.random(count)) * step
    touch = ends.searchsorted(places).clip(max=len(ends) - 1)
    age = _DENSE_FOR * np.expm1((places - ends[touch] + spans[touch]) / density[touch])

    newest = np.concatenate([converted - 1, touch])
    time = np.concatenate(
        [journeys.time[converted], journeys.time[touch] + (age * DAY).astype(np.int64)]
    )
    days = step * weight[touch] / density[touch] * (age + _DENSE_FOR)
    days = kept * np.concatenate([np.full(len(converted), _INSTANT), days])
    habits = spells.habits(newest, is_order=np.arange(len(newest)) < len(converted))
    return Exposure(terms.moments(journeys, newest, time, habits), len(converted), days)
