"""A simulation's summary under a model that was trained on it."""

import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from touchline.cli.tuning import tune_process
from touchline.models.bundle import ModelBundle
from touchline.models.catalog import CAUSAL_MODEL
from touchline.models.darnn.model import Darnn
from touchline.models.incremental.fitting import fit_incremental
from touchline.offline.analysis.events import analyse
from touchline.offline.replay.sources import open_source
from touchline.offline.simulation import Simulation, simulate
from touchline.offline.spend.experiments import read_experiments
from touchline.offline.training.dataset import assemble
from touchline.offline.training.train import train_on
from touchline.streamer.settings import Settings
from touchline.streamer.totals.summary import Summary, View


class Fitted(NamedTuple):
    simulation: Simulation  # without its events
    summary: Summary
    darnn: Darnn
    seconds: float  # of CPU time, that fitting `incremental` took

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
        holds = []
        for figures, caused in zip(self.figures(), self.caused, strict=True):
            if figures["kind"] != "unpaid" or caused:  # an ad that passed for unpaid is a miss
                low, high = figures.get("intervals", {}).get("conversions", (0, 0))
                holds.append(low <= caused <= high)
        return float(np.mean(holds))


class Case(NamedTuple):
    world: str
    users: int | None = None
    is_masked: bool = False  # whether its channels and campaigns have meaningless names
    is_tested: bool = False  # whether the model is given its three experiments


class Fitter:
    """Fits seeds side by side, a process for each core."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._pool = ProcessPoolExecutor(mp_context=get_context("spawn"), initializer=tune_process)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def fit(self, case: Case, seeds: Sequence[int], darnn: Darnn | None = None) -> list[Fitted]:
        """DARNN is slow to train, so that of the first seed, or `darnn`, scores them all."""
        work = partial(_fit_and_replay, case, self._directory)
        first = [] if darnn else [work(None, seeds[0])]
        return first + list(
            self._pool.map(partial(work, darnn or first[0].darnn), seeds[len(first) :])
        )


def _fit_and_replay(case: Case, directory: Path, darnn: Darnn | None, seed: int) -> Fitted:
    simulation = simulate(case.world, users=case.users, seed=seed)
    simulation = simulation.anonymised() if case.is_masked else simulation
    settings = Settings(features=simulation.features)
    tests = read_experiments(simulation.experiments if case.is_tested else None, settings)
    simulation.write(path := directory / f"{seed}.parquet")
    with open_source([path], settings) as source:
        dataset = assemble(source, settings, experiments=tests)
        darnn, started = darnn or train_on(dataset, settings).darnn, time.process_time()
        incremental = fit_incremental(
            dataset.journeys,
            dataset.end,
            negative_rate=dataset.negative_rate,
            evidence=dataset.evidence,
        )
        seconds = time.process_time() - started
        model = ModelBundle(darnn, incremental, settings.features, {})
        summary = analyse(source, settings, model, View()).summary
    return Fitted(replace(simulation, events=simulation.events.clear()), summary, darnn, seconds)
