"""How much people want to buy on each day, with no ads."""

from dataclasses import dataclass

import numpy as np

from touchline.offline.simulation.arrays import Floats, Range, between, noise

SALE_DAYS = 7


@dataclass(frozen=True)
class Demand:
    trend: Floats  # what a marketer can see coming: season, drift and the sale
    daily: Floats  # that, with weekdays and noise
    on_sale: Floats  # 1 or 0


def draw_demand(days: int, season: Range, sale: int | None, rng: np.random.Generator) -> Demand:
    """Factors of about 1. `season` is the yearly swing, and `sale` the sale's first day."""
    day = np.arange(days)
    swing = between(season, rng) * np.sin(2 * np.pi * (day / 365 + rng.random()))
    steps = rng.normal(0, between((0.003, 0.01), rng), days + 13)
    drift = np.convolve(np.cumsum(steps), np.full(14, 1 / 14), "valid")
    trend = np.exp(swing + drift)
    trend /= trend.mean()
    on_sale = np.zeros(days)
    if sale is not None:
        on_sale[sale : sale + SALE_DAYS] = 1
    trend *= between((1.3, 1.9), rng) ** on_sale
    weekday = noise(between((0.05, 0.14), rng), 7, rng)
    daily = trend * (weekday / weekday.mean())[day % 7]
    return Demand(trend, daily * noise(between((0.03, 0.07), rng), days, rng), on_sale)
