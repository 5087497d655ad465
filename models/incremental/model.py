"""A fitted `incremental` model: its credits, its curves, and its form as plain data."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from touchline.models.incremental.moments import Moments, Terms
from touchline.models.incremental.rate import Parameters, Rate, layout
from touchline.models.interface import Model, SavedModel
from touchline.models.journeys import Flags, Floats, Journeys
from touchline.models.shapley.values import shapley_values

OTHER_CHANNELS = "(other channels)"
_NUDGE = 1e-3
_LARGEST_LOG_LIFT = 200


class Incremental(Model):
    name = "incremental"
    has_baseline = True

    def __init__(self, terms: Terms, mean_rate: float, arrays: Mapping[str, NDArray[Any]]) -> None:
        """`mean_rate` is in conversions a day. `arrays` are rounded as they will be when saved."""
        self.terms, self.mean_rate = terms, mean_rate
        size = max(at.stop for at in layout(terms).values())
        shapes = {
            "parameters": (size,),
            "covariance": (size, size),
            "centre": (sum(terms.baseline_blocks.values()),),
            "seen": (2 * terms.groups,),  # whether each kind of touch occurred in training
        }
        if any(arrays[name].shape != shape for name, shape in shapes.items()):
            raise ValueError("the arrays do not fit the terms")
        self._weights = {name: arrays[name].astype(np.float32) for name in shapes}
        self._centre = self._weights["centre"].astype(np.float64)
        self.parameters = Parameters(layout(terms), self._weights["parameters"].astype(np.float64))

    def credit(self, journeys: Journeys) -> Floats:
        """Each touch's share of its journey's conversion. What is left is the baseline's."""
        is_ad, at = self._at_conversions(journeys)
        return self._shares(is_ad, at, self.parameters).clip(0)

    def credit_errors(self, journeys: Journeys, draws: int, seed: int = 0) -> Iterator[Floats]:
        """Draws of the error in `credit` that the fit's own uncertainty leaves, to first order."""
        (is_ad, at), fitted = self._at_conversions(journeys), self.parameters
        shares, rng = self._shares(is_ad, at, fitted), np.random.default_rng(seed)
        variances, axes = np.linalg.eigh(self._weights["covariance"].astype(np.float64))
        for _ in range(draws):
            error = axes @ (np.sqrt(variances.clip(0)) * rng.standard_normal(len(variances)))
            nudged = Parameters(fitted.blocks, fitted.vector + _NUDGE * error)
            yield (self._shares(is_ad, at, nudged) - shares) / _NUDGE

    def effects(self) -> dict[str, Any]:
        """The conversions a day that one touch adds for a usual user, by channel, kind and age.

        A channel has a curve only for the kinds of touch, view or click, that it was seen to have.
        """
        fitted, days = self.parameters, np.arange(1, 57) / 4
        channels: dict[str, dict[str, list[float]]] = {}
        names = [*self.terms.channels, OTHER_CHANNELS]
        for clicked, channel in np.argwhere(self._weights["seen"].reshape(2, -1)).tolist():
            kind = fitted.kinds(np.array([channel]), np.array([clicked]))
            curve = fitted.strength[channel] * np.exp(fitted.log_curve(kind, days, np.log(days)))
            kinds = channels.setdefault(names[channel], {})
            kinds["click" if clicked else "view"] = (self.mean_rate * curve).tolist()
        return {"days": days.tolist(), "channels": channels}

    def _at_conversions(self, journeys: Journeys) -> tuple[Flags, Moments | None]:
        is_ad = journeys.converted[journeys.owner] & ~journeys.channel.is_among(self.terms.direct)
        if not is_ad.any():
            return is_ad, None
        ads = journeys.take_touches(is_ad)
        return is_ad, self.terms.moments(ads, ads.last, ads.ended_at)

    def _shares(self, is_ad: Flags, at: Moments | None, parameters: Parameters) -> Floats:
        def lift(pressure: Floats) -> Floats:
            lifted: Floats = np.exp(np.minimum(parameters.log_lift(pressure), _LARGEST_LOG_LIFT))
            return lifted

        shares = np.zeros(len(is_ad))
        if at is not None:
            rate = Rate(at, parameters, self._centre)
            values = shapley_values([rate.effects], np.bincount(at.moment), lift)
            shares[np.flatnonzero(is_ad)[at.row]] = values / lift(rate.pressure)[at.moment]
        return shares

    def saved(self) -> SavedModel:
        return SavedModel({"terms": asdict(self.terms), "mean_rate": self.mean_rate}, self._weights)

    @classmethod
    def restore(cls, saved: SavedModel, device: str = "cpu") -> Self:
        return cls(Terms(**saved.config["terms"]), float(saved.config["mean_rate"]), saved.weights)
