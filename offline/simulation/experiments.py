"""The holdout tests that a marketer would have run."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from touchline.offline.simulation.arrays import Floats, Indexes
from touchline.offline.simulation.outcome import Outcome
from touchline.offline.simulation.truth import beside

_TESTS = 3
_TEST_DAYS = 28
_SCHEMA = pl.Schema(
    {
        "channel": pl.String(),
        "from": pl.Date(),
        "to": pl.Date(),
        "conversions": pl.Float64(),
        "standard_error": pl.Float64(),
    }
)


def experiments_path(events: Path) -> Path:
    return beside(events, "experiments.csv")


def run_experiments(outcome: Outcome, first_day: date, rng: np.random.Generator) -> pl.DataFrame:
    """What each tested channel caused in its days, plus noise, which can take it below zero."""
    sales, length = outcome.sales, min(_TEST_DAYS, outcome.spend.shape[1])
    rows = []
    for channel, campaigns in _first_choices(outcome).items():
        begin = _begin(outcome.spend[campaigns].sum(axis=0), length, rng)
        during = (sales.time >= begin) & (sales.time < begin + length)
        caused = int(np.isin(sales.cause[during], campaigns).sum())
        # However small the effect, the orders that would have come anyway are noisy.
        floor = max(np.sqrt(during.sum()) / 2, 1)
        error = max(rng.uniform(0.1, 0.15) * caused, floor)
        dates = (first_day + timedelta(day) for day in (begin, begin + length - 1))
        rows.append((channel, *dates, round(rng.normal(caused, error), 1), round(error, 1)))
    return pl.DataFrame(rows, _SCHEMA, orient="row")


def _first_choices(outcome: Outcome) -> dict[str, Indexes]:
    """The channels with the greatest share of spend or of last touches, and their campaigns."""
    names = np.array([channel for channel, _ in outcome.campaigns])
    channels = {str(name): np.flatnonzero(names == name) for name in dict.fromkeys(names)}
    spend = outcome.spend.sum(axis=1)
    credit = np.array([(outcome.sales.last_touch == at).sum() for at in range(len(names))])
    shares = np.array([each / (each.sum() or 1) for each in (spend, credit)])
    ranked = sorted(channels, key=lambda name: -shares[:, channels[name]].sum(axis=1).max())
    return {name: channels[name] for name in ranked[:_TESTS]}


def _begin(spend: Floats, length: int, rng: np.random.Generator) -> int:
    """Nobody tests a channel while it is off the air."""
    totals = np.convolve(spend, np.ones(length), "valid")
    return int(rng.choice(np.flatnonzero(totals >= totals.max() / 2)))
