"""The rate of converting, and its derivatives.

    rate     = baseline × (1 + θ·v)^(1/θ)
    baseline = exp(level + the baseline's terms)
    v        = u / (1 + saturation × u)
    u        = the touches' effects, summed, over exp(level + κ × the baseline's terms)
    effect   = strength × campaign's and click's factors × (1 + repeats)^−fatigue
               × a gamma density in the age

With θ = 1 effects add, toward 0 they multiply, and above 1 they overlap. With κ = 0 they scale
with the user's baseline, and with κ = 1 they do not. The unit of rate is the history's mean.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import digamma, gammaln

from touchline.models.incremental.timing.moments import Moments, Terms
from touchline.models.journeys import Flags, Floats, Ints

# What parameters of 0 stand for.
_USUAL_MEAN_AGE, _USUAL_CLICK_FACTOR, _USUAL_KAPPA = 3.0, 2.0, 0.5
_PER_CHANNEL = ("strength", "own_age", "own_shape", "own_click")
_SHARED = ("age", "shape", "click", "click_age", "fatigue", "theta", "saturation", "kappa", "level")


def layout(terms: Terms) -> dict[str, slice]:
    """Where each block of parameters lies in the vector. The baseline's come last."""
    sizes = dict.fromkeys(_PER_CHANNEL, terms.groups) | {"own_campaign": len(terms.campaigns)}
    sizes |= dict.fromkeys(_SHARED, 1) | terms.baseline_blocks
    ends = np.cumsum(list(sizes.values())).tolist()
    return {
        name: slice(end - size, end) for (name, size), end in zip(sizes.items(), ends, strict=True)
    }


class Parameters:
    def __init__(self, blocks: dict[str, slice], vector: Floats) -> None:
        self.blocks, self.vector = blocks, vector
        self.strength = self["strength"]
        self.theta = 1 + float(self["theta"][0])
        self.saturation = float(self["saturation"][0])
        self.kappa = _USUAL_KAPPA + float(self["kappa"][0])
        self.level = float(self["level"][0])
        self.baseline = vector[blocks["level"].stop :]

        # These three are indexed by channel, plus the number of channels if clicked.
        age = np.log(_USUAL_MEAN_AGE) + self["age"] + self["own_age"]
        click = np.log(_USUAL_CLICK_FACTOR) + self["click"] + self["own_click"]
        self.mean_age = np.exp(np.concatenate([age, age + self["click_age"]]))
        self.shape = np.tile(np.exp(self["shape"] + self["own_shape"]), 2)
        self._log_scale = self.shape * np.log(self.shape / self.mean_age) - gammaln(self.shape)
        self._log_scale[len(age) :] += click

    def __getitem__(self, block: str) -> Floats:
        return self.vector[self.blocks[block]]

    def kinds(self, channel: Ints, clicked: Flags) -> Ints:
        return channel + len(self.strength) * clicked

    def log_curve(self, kind: Ints, age: Floats, log_age: Floats) -> Floats:
        """The logarithm of a touch's effect at an age, per unit of strength."""
        decay = (self.shape / self.mean_age)[kind] * age
        log: Floats = self._log_scale[kind] + (self.shape - 1)[kind] * log_age - decay
        return log

    def log_lift(self, pressure: Floats) -> Floats:
        """The logarithm of rate / baseline, from u."""
        return np.log1p(self.theta * pressure / (1 + self.saturation * pressure)) / self.theta


@dataclass
class Rate:
    """The rate at some moments. `centre` is subtracted from the baseline's terms."""

    at: Moments
    parameters: Parameters
    centre: Floats

    def __post_init__(self) -> None:
        at, given = self.at, self.parameters
        self._kind = given.kinds(at.channel, at.clicked)
        # `@` would first copy all the terms as doubles.
        summed = np.einsum("ij,j", at.baseline_terms, given.baseline)
        self._terms = summed - self.centre @ given.baseline
        log_unit = given.log_curve(self._kind, at.age, at.log_age)
        log_unit -= (
            given["fatigue"] * at.log_repeats + (given.level + given.kappa * self._terms)[at.moment]
        )
        self._unit = np.exp(log_unit + np.append(given["own_campaign"], 0)[at.campaign])
        self.effects: Floats = self._unit * given.strength[at.channel]  # each touch's part of u
        self.pressure = np.bincount(at.moment, self.effects, len(at)).astype(np.float64)

    @cached_property
    def log(self) -> Floats:
        log: Floats = self.parameters.level + self._terms + self.parameters.log_lift(self.pressure)
        return log

    def jacobian(self) -> NDArray[np.float32]:
        """The derivatives of `log`: one row a parameter, one column a moment."""
        at, given, kind, u = self.at, self.parameters, self._kind, self.pressure
        result = np.empty((len(given.vector), len(at)), np.float32)
        room = 1 + given.saturation * u
        slope = 1 / (room * (room + given.theta * u))
        cell, groups = at.channel * len(at) + at.moment, len(given.strength)

        def by_channel(block: str, parts: Floats) -> None:
            summed = np.bincount(cell, parts, groups * len(at)).reshape(groups, -1)
            np.multiply(summed, slope, out=result[given.blocks[block]], casting="same_kind")

        def in_all(block: str, parts: Floats) -> None:
            result[given.blocks[block]] = np.bincount(at.moment, parts, len(at)) * slope

        shape, relative_age = given.shape[kind], at.age / given.mean_age[kind]
        offset = np.log(given.shape / given.mean_age) + 1 - digamma(given.shape)
        by_age = self.effects * shape * (relative_age - 1)
        by_channel("strength", self._unit)
        by_channel("own_age", by_age)
        by_channel("own_shape", self.effects * shape * (at.log_age - relative_age + offset[kind]))
        by_channel("own_click", self.effects * at.clicked)
        for block in ("age", "shape", "click"):
            result[given.blocks[block]] = result[given.blocks[f"own_{block}"]].sum(axis=0)
        campaigns = len(given["own_campaign"])
        of_each = np.bincount(
            at.campaign * len(at) + at.moment, self.effects, (campaigns + 1) * len(at)
        )
        result[given.blocks["own_campaign"]] = of_each.reshape(-1, len(at))[:-1] * slope
        in_all("click_age", by_age * at.clicked)
        in_all("fatigue", -self.effects * at.log_repeats)
        result[given.blocks["theta"]] = (u * room * slope - given.log_lift(u)) / given.theta
        result[given.blocks["saturation"]] = -u * u * slope
        result[given.blocks["kappa"]] = -u * slope * self._terms
        result[given.blocks["level"]] = 1 - u * slope
        baseline = result[given.blocks["level"].stop :]
        np.subtract(at.baseline_terms.T, self.centre[:, None].astype(np.float32), out=baseline)
        baseline *= (1 - given.kappa * u * slope).astype(np.float32)
        return result
