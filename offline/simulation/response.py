"""The true response curves: what ads would have caused at another spend."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from touchline.offline.simulation.arrays import Floats, Range, between

# Each shape, and the range of its bend. At the usual spend, 1% more buys 0.3% to 0.9% more.
_SHAPES: dict[str, tuple[Callable[[Floats, float], Floats], Range]] = {
    "power": (lambda level, bend: level**bend, (0.4, 0.9)),
    "log": (lambda level, bend: np.log1p(bend * level), (0.5, 8)),
    "tanh": (lambda level, bend: np.tanh(bend * level), (0.45, 1.4)),
    "exponential": (lambda level, bend: -np.expm1(-bend * level), (0.4, 2)),
}


@dataclass(frozen=True)
class Curve:
    """Diminishing returns. The spend and its effect are both 1 on a usual day."""

    shape: str
    bend: float

    def __call__(self, level: Floats) -> Floats:
        shape, _ = _SHAPES[self.shape]
        return shape(level, self.bend) / shape(np.ones(1), self.bend)


def draw_curve(rng: np.random.Generator) -> Curve:
    shape = list(_SHAPES)[rng.integers(len(_SHAPES))]
    return Curve(shape, between(_SHAPES[shape][1], rng))


@dataclass(frozen=True)
class Response:
    """One campaign's, by day."""

    channel: str
    curve: Callable[[Floats], Floats]
    level: Floats  # the spend, as the curve takes it
    value: Floats  # expected from that spend, within the history

    def value_at(self, multiple: float) -> float:
        level, value = self.level[self.level > 0], self.value[self.level > 0]
        return float(value @ (self.curve(multiple * level) / self.curve(level)))
