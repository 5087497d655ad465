"""A channel's figures under a model, as every summary gives them."""

from collections import defaultdict
from typing import Any, Literal

from touchline.models.catalog import in_order
from touchline.models.markov.chain import Chain
from touchline.models.markov.order import best_order
from touchline.models.markov.removal import removal_effects
from touchline.streamer.events.event import UNATTRIBUTED

Order = int | Literal["auto"]
Credited = tuple[float, float]  # conversions and value


def returns(conversions: float, value: float, spend: float) -> dict[str, Any]:
    """A ratio whose divisor is 0 is None."""
    return {
        "conversions": conversions,
        "value": value,
        "roas": value / spend if spend else None,
        "roi": value / spend - 1 if spend else None,
        "cpa": spend / conversions if conversions else None,
    }


def add_model(channels: dict[str, Any], model: str, credits: dict[str, Credited]) -> None:
    """Give every channel figures under one more model, adding those that only it credits."""
    others = list(next(iter(channels.values()))["models"]) if channels else []
    order = in_order([*others, model])
    for name, credit in credits.items():
        if any(credit) and name not in channels:
            models = {other: returns(0.0, 0.0, 0.0) for other in others}
            channels[name] = {"touches": 0, "spend": 0.0, "models": models}
    for name, figures in channels.items():
        figures["models"][model] = returns(*credits.get(name, (0.0, 0.0)), figures["spend"])
        figures["models"] = {each: figures["models"][each] for each in order}


def add_markov(
    channels: dict[str, Any], chain: Chain, touched: Credited, untouched: Credited
) -> None:
    """Share the conversions that have touches by removal effect. Raises ChainTooLarge."""
    effects = removal_effects(chain)
    credits: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
    for column, effect in enumerate((effects.conversions, effects.value)):
        whole = float(effect.sum())
        credits[UNATTRIBUTED][column] += untouched[column] + (0 if whole else touched[column])
        for channel, part in zip(effects.channels, effect.tolist(), strict=True):
            credits[channel][column] += touched[column] * part / whole if whole else 0.0
    add_model(
        channels, "markov", {name: (count, value) for name, (count, value) in credits.items()}
    )
    removal = dict(zip(effects.channels, effects.conversions.tolist(), strict=True))
    for name, figures in channels.items():
        figures["models"]["markov"]["removal_effect"] = removal.get(name, 0.0)


def at_order(chain: Chain, order: Order | None) -> Chain:
    order = best_order(chain) if order == "auto" else order
    return chain.at_order(order) if order and order < chain.order else chain
