"""Holding users out, and training the models on the others."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from touchline.models.baselines import TRAINERS, Predictor
from touchline.models.catalog import CAUSAL_MODEL
from touchline.models.darnn.options import PRESETS
from touchline.models.errors import TouchlineError, UsageError
from touchline.models.incremental.evidence import Evidence, Orders
from touchline.models.incremental.fitting import fit_incremental
from touchline.models.incremental.model import Incremental
from touchline.models.journeys import Floats, Journeys
from touchline.models.rules import RULE_MODELS
from touchline.models.splitting import MIN_JOURNEYS, hold_out_users, split_for_validation
from touchline.offline.training.dataset import Dataset

log = logging.getLogger(__name__)

MODELS = (*TRAINERS, CAUSAL_MODEL, *RULE_MODELS, "markov")
HELD_OUT_SHARE = 0.2
MIN_EACH_OUTCOME = 2 * MIN_JOURNEYS


@dataclass
class Experiment:
    known: Journeys  # of the users that models and allocations may learn from
    held_out: Journeys
    negative_rate: float
    seed: int
    preset: str
    models: Sequence[str]  # all that are compared, in order
    predictors: dict[str, Predictor] = field(default_factory=dict)  # the learned ones
    incremental: Incremental | None = None  # which gives credit, but no journey's probability
    learning_curves: dict[str, Any] = field(default_factory=dict)  # DARNN's, by stage
    click_weights: Floats | None = None  # DARNN's λ for each held-out conversion


def models_named(names: str | None) -> Sequence[str]:
    """The models in a comma-separated list; all of them for None or `all`."""
    if names is None or names == "all":
        return MODELS
    wanted = [name.strip().lower() for name in names.split(",")]
    if unknown := [name for name in wanted if name not in MODELS]:
        raise UsageError(f"there is no model {unknown[0]!r} to evaluate; use {', '.join(MODELS)}")
    return [name for name in MODELS if name in wanted]


def run_experiment(
    dataset: Dataset,
    *,
    models: Sequence[str] = MODELS,
    seed: int = 0,
    device: str = "auto",
    preset: str = "default",
    direct_channels: tuple[str, ...] = ("direct",),
) -> Experiment:
    matured, negative_rate = dataset.matured, dataset.negative_rate
    known, held_out = _split(matured, seed)
    log.info("holding out %s of %s journeys", f"{len(held_out):,}", f"{len(matured):,}")
    experiment = Experiment(known, held_out, negative_rate, seed, preset, models)
    if learned := [name for name in models if name in TRAINERS]:
        parts = split_for_validation(known, seed)
        how: dict[str, Any] = {"seed": seed, "device": device, "negative_rate": negative_rate}
        for name in learned:
            log.info("training %s", name)
            if name == "darnn":
                _train_darnn(experiment, parts, how)
            else:
                train = TRAINERS[name]
                experiment.predictors[name] = train(*parts, **how, preset=preset, progress=log.info)
    if CAUSAL_MODEL in models:
        experiment.incremental = fit_incremental(
            dataset.journeys.take(~np.isin(dataset.journeys.user, held_out.user)),
            dataset.end,
            direct_channels=direct_channels,
            seed=seed,
            negative_rate=negative_rate,
            progress=log.info,
            evidence=_without_users(dataset.evidence, known, held_out),
        )
    return experiment


def _without_users(evidence: Evidence, known: Journeys, held_out: Journeys) -> Evidence:
    """Spend and experiments speak of all users, so the others stand for those held out."""
    untouched = evidence.untouched
    # Users who have no touch were not in the split, so a hash takes the same share of them.
    is_held = np.isin(untouched.user, held_out.user)
    kept = np.isin(untouched.user, known.user) | (
        ~is_held & (untouched.user / 2**64 >= HELD_OUT_SHARE)
    )
    return replace(
        evidence,
        untouched=Orders(untouched.user[kept], untouched.time[kept]),
        positive_rate=evidence.positive_rate * (1 - HELD_OUT_SHARE),
    )


def _train_darnn(
    experiment: Experiment, parts: tuple[Journeys, Journeys], how: dict[str, Any]
) -> None:
    """Apart from the others, since a trainer returns neither its curves nor λ."""
    from touchline.models.darnn.training import train_darnn  # torch takes seconds to import

    model, record = train_darnn(*parts, PRESETS[experiment.preset], **how, progress=log.info)
    held_out = experiment.held_out
    experiment.predictors["darnn"] = model
    experiment.learning_curves = record["curves"]
    experiment.click_weights = model.click_weights(held_out.take(held_out.converted))


def _split(journeys: Journeys, seed: int) -> tuple[Journeys, Journeys]:
    converted = int(journeys.converted.sum())
    if converted < MIN_EACH_OUTCOME:
        raise TouchlineError(
            f"evaluation needs at least {MIN_EACH_OUTCOME} conversions that follow a touch, in "
            f"journeys at least `timeout` old, and the history has {converted}. Use a longer "
            "history, and check that conversions and touches carry the same user_id"
        )
    if len(journeys) - converted < MIN_EACH_OUTCOME:
        raise TouchlineError(
            f"evaluation needs at least {MIN_EACH_OUTCOME} journeys that did not convert, and the "
            f"history has {len(journeys) - converted}. Include the touches of users who never "
            "converted"
        )
    held = hold_out_users(journeys, HELD_OUT_SHARE, seed)
    parts = journeys.take(~held), journeys.take(held)
    if any(part.converted.all() or not part.converted.any() for part in parts):
        raise TouchlineError(
            "evaluation needs more users: a fifth of them are held out, and both sides need "
            "journeys that converted and journeys that did not"
        )
    return parts
