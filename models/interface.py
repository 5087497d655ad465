"""What every learned model offers, whatever it is made of."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from touchline.models.journeys import Floats, Journeys

Progress = Callable[[str], None]


class Prediction(NamedTuple):
    credit: Floats  # one share a touch
    probability: Floats  # of converting, one a journey


@dataclass(frozen=True)
class SavedModel:
    """A model as plain data: what goes into JSON, and what goes into safetensors."""

    config: dict[str, Any]
    weights: dict[str, NDArray[np.float32]]


class Predictor(Protocol):
    def predict(self, journeys: Journeys) -> Prediction:
        """A journey's result depends on no other journey, and its probability not on its end."""


class Trainer(Protocol):
    def __call__(
        self,
        training: Journeys,
        validation: Journeys,
        *,
        seed: int,
        device: str,
        negative_rate: float,
        preset: str = "default",
        progress: Progress,
    ) -> Predictor:
        """`negative_rate` is the share of non-converting journeys kept, in both parts."""
