"""Training the learned models on a history."""

import logging
from collections.abc import Sequence

from touchline.models.bundle import ModelBundle
from touchline.models.darnn.options import PAPER
from touchline.models.errors import TouchlineError
from touchline.models.incremental.evidence import Experiment
from touchline.models.journeys import Flags, Journeys
from touchline.models.training import train_bundle
from touchline.offline.replay.progress import progress_lines
from touchline.offline.replay.sources import Source
from touchline.offline.training.dataset import Dataset, Preset, assemble
from touchline.streamer.events.times import format_time
from touchline.streamer.settings import Settings

log = logging.getLogger(__name__)


def is_reserved(journeys: Journeys) -> Flags:
    """The fixed tenth of users that no DARNN is trained on, so any two can be compared fairly."""
    reserved: Flags = journeys.user % 10 == 0
    return reserved


def train_from(
    source: Source,
    settings: Settings,
    seed: int = 0,
    preset: Preset = "default",
    experiments: Sequence[Experiment] = (),
) -> ModelBundle:
    dataset = assemble(source, settings, seed, preset, experiments)
    for name in dataset.absent_features:
        raise TouchlineError(f"no touch has the feature {name!r}; check its spelling")
    return train_on(dataset, settings, seed, preset)


def train_on(
    dataset: Dataset, settings: Settings, seed: int = 0, preset: Preset = "default"
) -> ModelBundle:
    matured = dataset.matured
    if dataset.journeys.is_visit.all() and not dataset.history.activity.spend.any():
        log.warning("visits alone do not show what ads cause; give each day's spend with --spend")
    with progress_lines("Training") as progress:
        return train_bundle(
            matured.take(~is_reserved(matured)),
            history=dataset.journeys,
            end=dataset.end,
            direct_channels=settings.direct_channels,
            seed=seed,
            evidence=dataset.evidence,
            device=settings.device,
            negative_rate=dataset.negative_rate,
            progress=progress,
            metadata={"history_end": format_time(dataset.end)},
            darnn=PAPER if preset == "paper" else None,
        )
