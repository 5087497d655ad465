"""Seeded traffic from worlds whose true channel effects are known."""

from touchline.offline.simulation.experiments import experiments_path
from touchline.offline.simulation.result import Simulation
from touchline.offline.simulation.run import simulate
from touchline.offline.simulation.truth import Effect, Truth, truth_path
from touchline.offline.simulation.worlds import IMPRESSION_WORLDS, WORLDS

__all__ = [
    "IMPRESSION_WORLDS",
    "WORLDS",
    "Effect",
    "Simulation",
    "Truth",
    "experiments_path",
    "simulate",
    "truth_path",
]
