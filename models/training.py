"""Training the learned models into a bundle."""

from functools import partial
from multiprocessing.pool import ThreadPool
from typing import Any

from touchline.models.bundle import ModelBundle
from touchline.models.catalog import custom_model, custom_model_names
from touchline.models.checks import blaming, check_model
from touchline.models.darnn.options import DarnnOptions
from touchline.models.incremental.evidence import Evidence
from touchline.models.interface import Model, Progress
from touchline.models.journeys import Journeys
from touchline.models.splitting import check_negative_rate, sampling_weights, split_for_validation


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
    evidence: Evidence | None = None,
) -> ModelBundle:
    """Train on journeys whose outcome has had time to show, with all of their features.

    `incremental` needs no such wait: give it all journeys as `history`, and the time of its `end`.
    `evidence` holds the spend and the experiments that it also learns from.
    `negative_rate` is the share of the non-converting journeys that the caller kept.
    `metadata` is saved with the model, beside a record of the training.
    """
    check_negative_rate(negative_rate)
    training, validation = split_for_validation(journeys, seed)

    custom = [_fit_custom(name, journeys, negative_rate, seed) for name in custom_model_names()]
    from touchline.models.incremental.fitting import fit_incremental

    progress = progress or (lambda _: None)
    history = journeys if history is None else history
    fit = partial(
        fit_incremental,
        history,
        end,
        direct_channels=direct_channels,
        seed=seed,
        negative_rate=negative_rate,
        progress=progress,
        evidence=evidence,
    )
    # Beside DARNN, since neither needs more than a core. This kind of pool ends at once on Ctrl-C.
    with ThreadPool(1) as pool:
        fitting = pool.apply_async(fit)
        from touchline.models.darnn.training import train_darnn  # torch takes seconds to import

        def go_on(line: str) -> None:
            if fitting.ready():
                fitting.get()  # which raises what the fit raised
            progress(line)

        model, record = train_darnn(
            training,
            validation,
            darnn or DarnnOptions(),
            seed=seed,
            device=device,
            negative_rate=negative_rate,
            progress=go_on,
        )
        incremental = fitting.get()
    facts: dict[str, Any] = {
        "journeys": len(journeys),
        "conversions": int(journeys.converted.sum()),
        "validation_journeys": len(validation),
        "seed": seed,
        "negative_rate": negative_rate,
        "darnn": record,
    }
    facts |= metadata or {}
    return ModelBundle(model, incremental, tuple(journeys.features), facts, custom)


def _fit_custom(name: str, journeys: Journeys, negative_rate: float, seed: int) -> Model:
    """A model that fails its checks is never saved, and so never reaches a worker."""
    weights = sampling_weights(journeys.converted, negative_rate)
    with blaming(name, "be fitted"):
        model = custom_model(name).fit(journeys, weights, seed)
        check_model(model, journeys)
    return model
