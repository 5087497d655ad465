"""Training the learned models into a bundle."""

from typing import Any

from touchline.models.bundle import ModelBundle
from touchline.models.darnn.options import DarnnOptions
from touchline.models.interface import Progress
from touchline.models.journeys import Journeys
from touchline.models.splitting import check_negative_rate, split_for_validation


def train_bundle(
    journeys: Journeys,
    *,
    history: Journeys | None = None,
    end: int | None = None,
    direct_channels: tuple[str, ...] = ("direct",),
    seed: int = 0,
    device: str = "auto",
    negative_rate: float = 1.0,
    progress: Progress | None = None,
    metadata: dict[str, Any] | None = None,
    darnn: DarnnOptions | None = None,
) -> ModelBundle:
    """Train on journeys whose outcome has had time to show, with all of their features.

    `incremental` needs no such wait: give it all journeys as `history`, and the time of its `end`.
    `negative_rate` is the share of the non-converting journeys that the caller kept.
    `metadata` is saved with the model, beside a record of the training.
    """
    check_negative_rate(negative_rate)
    training, validation = split_for_validation(journeys, seed)

    from touchline.models.darnn.training import train_darnn  # torch takes seconds to import
    from touchline.models.incremental.fitting import fit_incremental

    progress = progress or (lambda _: None)
    history = journeys if history is None else history
    incremental = fit_incremental(
        history,
        end,
        direct_channels=direct_channels,
        seed=seed,
        negative_rate=negative_rate,
        progress=progress,
    )
    model, record = train_darnn(
        training,
        validation,
        darnn or DarnnOptions(),
        seed=seed,
        device=device,
        negative_rate=negative_rate,
        progress=progress,
    )
    facts = {
        "journeys": len(journeys),
        "conversions": int(journeys.converted.sum()),
        "validation_journeys": len(validation),
        "seed": seed,
        "negative_rate": negative_rate,
        "darnn": record,
    }
    return ModelBundle(model, incremental, tuple(journeys.features), facts | (metadata or {}))
