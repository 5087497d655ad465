"""A simulation's summary under a model that was trained on it."""

import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from touchline.models.bundle import ModelBundle
from touchline.models.catalog import CAUSAL_MODEL
from touchline.models.darnn.model import Darnn
from touchline.models.incremental.fitting import fit_incremental
from touchline.offline.analysis.events import analyse
from touchline.offline.replay.sources import open_source
from touchline.offline.simulation import Simulation
from touchline.offline.spend.experiments import read_experiments
from touchline.offline.training.dataset import assemble
from touchline.offline.training.train import train_on
from touchline.streamer.settings import Settings
from touchline.streamer.totals.summary import Summary, View


class Fitted(NamedTuple):
    simulation: Simulation
    summary: Summary
    darnn: Darnn
    seconds: float  # that fitting `incremental` took

    def credited(self, model: str = CAUSAL_MODEL) -> np.ndarray:
        """For each of the truth's channels."""
        return np.array([each["conversions"] for each in self.figures(model)])

    def figures(self, model: str = CAUSAL_MODEL) -> list[Summary]:
        channels = self.summary["channels"]
        return [channels[name]["models"][model] for name in self.simulation.truth.channels]

    @property
    def caused(self) -> np.ndarray:
        return np.array([each.conversions for each in self.simulation.truth.channels.values()])

    @property
    def coverage(self) -> float:
        low, high = np.array([each["intervals"]["conversions"] for each in self.figures()]).T
        return float(((low <= self.caused) & (self.caused <= high)).mean())


def fit_and_replay(
    simulation: Simulation, directory: Path, darnn: Darnn | None, with_tests: bool = False
) -> Fitted:
    """DARNN is slow to train, so one from a like simulation may be given."""
    settings = Settings(features=simulation.features)
    tests = read_experiments(simulation.experiments if with_tests else None, settings)
    simulation.write(path := directory / "events.parquet")
    with open_source([path], settings) as source:
        dataset = assemble(source, settings, experiments=tests)
        darnn, started = darnn or train_on(dataset, settings).darnn, time.perf_counter()
        incremental = fit_incremental(
            dataset.journeys,
            dataset.end,
            negative_rate=dataset.negative_rate,
            evidence=dataset.evidence,
        )
        seconds = time.perf_counter() - started
        model = ModelBundle(darnn, incremental, settings.features, {})
        return Fitted(simulation, analyse(source, settings, model, View()).summary, darnn, seconds)
