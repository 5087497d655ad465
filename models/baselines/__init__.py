"""The models that Ren et al. compare, each trained through the same call."""

from touchline.models.baselines.trainers import TRAINERS
from touchline.models.interface import Predictor, Trainer

__all__ = ["TRAINERS", "Predictor", "Trainer"]
