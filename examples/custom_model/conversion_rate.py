"""A custom model: a touch earns credit by how often its channel leads to a conversion."""

from typing import Self

import numpy as np

from touchline.models.interface import CustomModel, SavedModel
from touchline.models.journeys import Floats, Journeys


class ConversionRate(CustomModel):
    name = "conversion_rate"

    def __init__(self, rates: dict[str, float]) -> None:
        self.rates = rates

    @classmethod
    def fit(cls, journeys: Journeys, weights: Floats, seed: int) -> Self:
        codes, names = journeys.channel.codes, journeys.channel.names
        touches = np.bincount(codes, weights[journeys.owner], len(names))
        won = np.bincount(codes, journeys.converted[journeys.owner], len(names))
        return cls(dict(zip(names, ((won + 1) / (touches + 2)).tolist(), strict=True)))

    def credit(self, journeys: Journeys) -> Floats:
        lowest = min(self.rates.values())  # for a channel that is new since training
        by_channel = np.array([self.rates.get(name, lowest) for name in journeys.channel.names])
        rate = by_channel[journeys.channel.codes]
        return rate / journeys.total(rate)[journeys.owner]

    def saved(self) -> SavedModel:
        return SavedModel({"rates": self.rates})

    @classmethod
    def restore(cls, saved: SavedModel, device: str) -> Self:
        return cls(saved.config["rates"])
