"""Where a model puts its credit: by channel, by position, and between DARNN's two attentions."""

from typing import Any, NamedTuple

import numpy as np

from touchline.models.journeys import Floats, Journeys
from touchline.models.markov.chain import Chain
from touchline.models.markov.removal import removal_effects
from touchline.models.paths import Paths

POSITION_LENGTHS = (3, 5, 10)  # the paper's Figure 7 has 5 and 10
LAMBDA_BINS = 10


class ChannelCredit(NamedTuple):
    """One entry for each of the journeys' channel names."""

    conversions: Floats
    value: Floats


def by_channel(journeys: Journeys, per_touch: Floats) -> Floats:
    sums = np.bincount(journeys.channel.codes, per_touch, len(journeys.channel.names))
    return sums.astype(np.float64, copy=False)


def touch_credit(won: Journeys, shares: Floats) -> ChannelCredit:
    """Equation 16, over converted journeys. A journey's shares may sum to less than 1."""
    return ChannelCredit(by_channel(won, shares), by_channel(won, shares * won.value[won.owner]))


def markov_credit(journeys: Journeys, weights: Floats) -> ChannelCredit:
    """The conversions and their value, shared by removal effect."""
    chain = Chain.from_paths(Paths.of(journeys, weights), order=1)
    effects = removal_effects(chain)
    return ChannelCredit(
        effects.conversions * chain.conversions.sum() / (effects.conversions.sum() or 1),
        effects.value * chain.value.sum() / (effects.value.sum() or 1),
    )


def credit_by_position(won: Journeys, shares: dict[str, Floats]) -> dict[str, Any]:
    """Figure 7: by journey length, each model's mean share at each position, oldest first."""
    table = {}
    for length in POSITION_LENGTHS:
        rows = won.first[won.lengths == length, None] + np.arange(length)
        if len(rows) and shares:
            means = {model: share[rows].mean(axis=0).tolist() for model, share in shares.items()}
            table[str(length)] = {"journeys": len(rows), "credit": means}
    return table


def lambda_spread(click_weights: Floats) -> dict[str, Any]:
    """Figure 11: how much weight DARNN gives to the click attention, journey by journey."""
    low, median, high = np.quantile(click_weights, [0.05, 0.5, 0.95]).tolist()
    counts, _ = np.histogram(click_weights, LAMBDA_BINS, range=(0, 1))
    mean = float(click_weights.mean())
    return {"mean": mean, "p5": low, "median": median, "p95": high, "histogram": counts.tolist()}
