"""Each model's credit, held against what is known to have caused the conversions."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from touchline.models.catalog import CAUSAL_MODEL
from touchline.models.errors import TouchlineError
from touchline.models.incremental.fitting import fit_incremental
from touchline.models.journeys import Floats
from touchline.models.rules import RuleOptions
from touchline.offline.evaluation.experiment import Experiment
from touchline.offline.evaluation.results import channel_credits
from touchline.offline.simulation.truth import Truth
from touchline.offline.training.dataset import Dataset


def require_channels(truth: Truth, dataset: Dataset) -> None:
    """A truth may leave channels out, and they are then not compared. It may not add any."""
    seen = {channel for channel, _ in dataset.history.activity.pairs[0]}
    if unknown := [name for name in truth.channels if name not in seen]:
        raise TouchlineError(
            f"the truth names the channel {unknown[0]!r}, which has no spend and no touch in this "
            "history; "
            "check its spelling, and that the two files belong together"
        )


def against_truth(
    experiment: Experiment, dataset: Dataset, truth: Truth, rules: RuleOptions
) -> dict[str, Any]:
    """A truth speaks of the whole history, so all of it is credited, open journeys included."""
    journeys, activity = dataset.journeys, dataset.history.activity
    names = list(truth.channels)
    caused = np.array([truth.channels[name].conversions for name in names])

    def in_order(amounts: Mapping[str, float]) -> Floats:
        return np.array([amounts.get(name, 0.0) for name in names])

    spent = np.bincount(activity.channel.codes, activity.spend).tolist()
    spend = in_order(dict(zip(activity.channel.names, spent, strict=False)))
    credited = {
        model: in_order(dict(zip(journeys.channel.names, credit.conversions, strict=True)))
        / dataset.positive_rate
        for model, credit in channel_credits(experiment, journeys, rules).items()
    }
    if experiment.incremental:  # on every user, as `train` fits it, and with what no touch carries
        fitted = fit_incremental(
            journeys,
            dataset.end,
            direct_channels=rules.direct_channels,
            seed=experiment.seed,
            negative_rate=dataset.negative_rate,
            evidence=dataset.evidence,
        )
        estimates = fitted.effects.by_channel() if fitted.effects else {}
        credited[CAUSAL_MODEL] = in_order({n: each["conversions"] for n, each in estimates.items()})

    def figures(credit: Floats) -> dict[str, Any]:
        channels: Mapping[str, float] = dict(sorted(zip(names, credit.tolist(), strict=True)))
        return compare(credit, caused, spend) | {"channels": channels}

    return {
        "world": truth.world,
        "true": figures(caused),
        "models": {model: figures(credit) for model, credit in credited.items()},
    }


def compare(credit: Floats, caused: Floats, spend: Floats) -> dict[str, float | None]:
    """All three are by channel. A figure that would divide by 0 is None."""
    credited, true = float(credit.sum()), float(caused.sum())
    misplaced = None
    if true and len(caused) > 1:
        misplaced = float(np.abs(credit / credited - caused / true).sum() / 2) if credited else 1.0
    paid, bought = spend > 0, None
    if (returns := credit[paid] / spend[paid]).any():
        budget = spend.sum() * returns / returns.sum()
        bought = float(budget @ (caused[paid] / spend[paid]))
    return {
        "error": float(np.abs(credit - caused).sum()) / true if true else None,
        "misplaced_share": misplaced,
        "caused_by_ads": credited,
        "caused_by_ads_error": credited / true - 1 if true else None,
        "conversions_bought": bought,
    }
