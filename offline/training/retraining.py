"""Retraining: each learned model is replaced only if the new one is clearly better."""

import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace

import numpy as np

from touchline.models.bundle import ModelBundle
from touchline.models.catalog import LEARNED_MODELS
from touchline.models.errors import TouchlineError
from touchline.models.incremental.comparing import Judgement, judge
from touchline.models.incremental.evidence import Experiment
from touchline.models.metrics import log_losses
from touchline.models.splitting import sampling_weights
from touchline.offline.replay.sources import Source
from touchline.offline.training.dataset import Dataset, assemble
from touchline.offline.training.train import is_reserved, train_on
from touchline.streamer.namespace.registry import Registry
from touchline.streamer.namespace.serving import ServingModel
from touchline.streamer.settings import Settings

log = logging.getLogger(__name__)

MIN_CONVERSIONS = 10
_SURE = 1.28  # standard errors: a model that is no better passes one time in ten
_FAR_WORSE = 3  # standard errors


@dataclass(frozen=True)
class Verdict:
    activated: bool
    candidate: str
    previous: str | None = None
    journeys: int = 0
    candidate_log_loss: float | None = None
    previous_log_loss: float | None = None
    models: dict[str, Judgement] = field(default_factory=dict)


def retrain(
    open_history: Callable[[Settings], AbstractContextManager[Source]],
    settings: Settings,
    seed: int = 0,
    experiments: Sequence[Experiment] = (),
) -> Verdict:
    """Train on journeys as the workers make them, and compare."""
    registry = Registry.connect(settings)
    settings = registry.as_workers_have(settings)
    registry.require_servable(settings.features)
    with open_history(settings) as source:
        dataset = assemble(source, settings, seed, experiments=experiments)
    for name in dataset.absent_features:
        log.warning("no touch has the feature %r; for flat files, `send` needs --features", name)
    candidate = train_on(dataset, settings, seed)
    # Only now, since someone may have pushed a model meanwhile.
    active = ServingModel(registry, settings).current()
    verdict = compare(candidate, active, dataset) if active else Verdict(True, candidate.version)
    if verdict.activated:
        model = _best_of(candidate, active, verdict) if active else candidate
        registry.push(model)
        verdict = replace(verdict, candidate=model.version)
    return verdict


def _best_of(candidate: ModelBundle, active: ModelBundle, verdict: Verdict) -> ModelBundle:
    """Custom models have no judge, so the new ones come with any change."""
    darnn, incremental = (
        candidate if verdict.models[name].replaced else active for name in LEARNED_MODELS
    )
    features = tuple(dict.fromkeys(candidate.features + active.features))
    metadata = candidate.metadata | {"darnn": darnn.metadata.get("darnn", {})}
    return ModelBundle(darnn.darnn, incremental.incremental, features, metadata, candidate.custom)


def compare(candidate: ModelBundle, active: ModelBundle, dataset: Dataset) -> Verdict:
    lead, journeys, losses = _compare_predictions(candidate, active, dataset)
    darnn = Judgement(lead > _SURE, f"its log-loss is {'not ' * (lead <= _SURE)}clearly lower")
    if lead < -_FAR_WORSE:  # `incremental` would only find that this history contradicts it
        incremental = Judgement(False, "the history may be broken: DARNN is far worse for it")
    else:
        incremental = judge(candidate.incremental, active.incremental, dataset.history)
    models = {candidate.darnn.name: darnn, candidate.incremental.name: incremental}
    is_activated = darnn.replaced or incremental.replaced
    return Verdict(is_activated, candidate.version, active.version, journeys, *losses, models)


def _compare_predictions(
    candidate: ModelBundle, active: ModelBundle, dataset: Dataset
) -> tuple[float, int, tuple[float, float]]:
    """The candidate's lead in standard errors, the journeys compared, and both log-losses."""
    unseen = dataset.matured.take(is_reserved(dataset.matured))
    if (conversions := int(unseen.converted.sum())) < MIN_CONVERSIONS:
        raise TouchlineError(
            f"models cannot be compared yet: the tenth of users kept for that has {conversions} "
            f"matured conversions, and needs {MIN_CONVERSIONS}. Model {active.version} stays active"
        )
    weights = sampling_weights(unseen.converted, dataset.negative_rate)
    new, old = (
        log_losses(unseen.converted, model.probability(unseen)) * weights / weights.sum()
        for model in (candidate, active)
    )
    # A user's journeys are alike, so the user is the unit of chance.
    gains = np.bincount(np.unique(unseen.user, return_inverse=True)[1], old - new)
    lead = gains.sum() / max(gains.std() * np.sqrt(len(gains)), 1e-12)
    return float(lead), len(unseen), (float(new.sum()), float(old.sum()))
