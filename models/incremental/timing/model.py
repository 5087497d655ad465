"""A fitted rate: the credit that it gives, its curves, and its form as plain data."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from touchline.models.incremental.timing.moments import Moments, Terms
from touchline.models.incremental.timing.rate import Parameters, Rate, layout
from touchline.models.interface import SavedModel
from touchline.models.journeys import Flags, Floats, Journeys
from touchline.models.shapley.values import shapley_values

OTHER_CHANNELS = "(other channels)"
_NUDGE = 1e-3
_LARGEST_LOG_LIFT = 200


class Timing:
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

    def credit(self, journeys: Journeys, is_timed: Flags) -> Floats:
        """Each timed touch's share of its journey's conversion. The others get none."""
        is_ad, shares = is_timed & journeys.converted[journeys.owner], np.zeros(len(is_timed))
        if is_ad.any():
            ads = journeys.take_touches(is_ad)
            at = self.terms.moments(ads, ads.last, ads.ended_at)
            shares[np.flatnonzero(is_ad)[at.row]] = self.shares(at).clip(0)
        return shares

    def shares(self, at: Moments, parameters: Parameters | None = None) -> Floats:
        """For each moment and each touch before it, the touch's share of the rate then."""
        given = parameters or self.parameters

        def lift(pressure: Floats) -> Floats:
            lifted: Floats = np.exp(np.minimum(given.log_lift(pressure), _LARGEST_LOG_LIFT))
            return lifted

        rate = Rate(at, given, self._centre)
        values = shapley_values([rate.effects], np.bincount(at.moment), lift)
        return values / lift(rate.pressure)[at.moment]

    def share_errors(self, at: Moments, draws: int, rng: np.random.Generator) -> Iterator[Floats]:
        """Draws of the error in `shares` that the fit's own uncertainty leaves, to first order."""
        fitted, shares = self.parameters, self.shares(at)
        variances, axes = np.linalg.eigh(self._weights["covariance"].astype(np.float64))
        for _ in range(draws):
            error = axes @ (np.sqrt(variances.clip(0)) * rng.standard_normal(len(variances)))
            nudged = Parameters(fitted.blocks, fitted.vector + _NUDGE * error)
            yield (self.shares(at, nudged) - shares) / _NUDGE

    def curves(self) -> dict[str, Any]:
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

    def saved(self) -> SavedModel:
        return SavedModel({"terms": asdict(self.terms), "mean_rate": self.mean_rate}, self._weights)

    @classmethod
    def restore(cls, saved: SavedModel) -> Self:
        return cls(Terms(**saved.config["terms"]), float(saved.config["mean_rate"]), saved.weights)
