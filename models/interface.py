"""What a model offers to the rest of Touchline, whatever it is made of."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Protocol, Self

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
    weights: dict[str, NDArray[np.float32]] = field(default_factory=dict)


class Model(ABC):
    """Shares each conversion among its journey's touches. `checks.check_model` tests one."""

    name: ClassVar[str]  # in the feed, the totals and every table
    # Whether it may leave part of a conversion to no touch. That part goes to `(baseline)`.
    has_baseline: ClassVar[bool] = False

    @abstractmethod
    def credit(self, journeys: Journeys) -> Floats:
        """Each touch's share of its journey's conversion, whatever other journeys are given.

        A journey's shares sum to 1, or to at most 1 if the model has a baseline.
        """

    @abstractmethod
    def saved(self) -> SavedModel:
        """All that `restore` needs."""

    @classmethod
    @abstractmethod
    def restore(cls, saved: SavedModel, device: str) -> Self:
        """`device` is auto, cpu or cuda. Raises ValueError or KeyError for unusable data."""


class CustomModel(Model):
    """A user's own model, which a package offers under the entry point `touchline.models`."""

    @classmethod
    @abstractmethod
    def fit(cls, journeys: Journeys, weights: Floats, seed: int) -> Self:
        """Learn from journeys whose outcome is known. Each stands for `weights` like it."""


class Predictor(Protocol):
    """A model that also says how likely a journey is to convert, as `evaluate` compares them."""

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
