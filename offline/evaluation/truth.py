"""Each model's credit, held against what is known to have caused the conversions."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from touchline.models.errors import TouchlineError
from touchline.models.incremental.fitting import fit_incremental
from touchline.models.journeys import Floats, Journeys
from touchline.models.rules import RuleOptions
from touchline.offline.evaluation.budgets import channel_spend
from touchline.offline.evaluation.experiment import Experiment
from touchline.offline.evaluation.results import channel_credits
from touchline.offline.simulation.truth import Truth
from touchline.offline.training.dataset import Dataset


def require_channels(truth: Truth, journeys: Journeys) -> None:
    """A truth may leave channels out, and they are then not compared. It may not add any."""
    seen = set(journeys.channel.names)
    if unknown := [name for name in truth.channels if name not in seen]:
        raise TouchlineError(
            f"the truth names the channel {unknown[0]!r}, which has no touch in this history; "
            "check its spelling, and that the two files belong together"
        )


def against_truth(
    experiment: Experiment, dataset: Dataset, truth: Truth, rules: RuleOptions
) -> dict[str, Any]:
    """A truth speaks of the whole history, so all of it is credited, open journeys included."""
    journeys, rate = dataset.journeys, dataset.negative_rate
    if experiment.incremental:  # on every user, as `train` fits it
        fitted = fit_incremental(
            journeys,
            dataset.end,
            direct_channels=rules.direct_channels,
            seed=experiment.seed,
            negative_rate=rate,
        )
        experiment = replace(experiment, incremental=fitted)
    names = [name for name in journeys.channel.names if name in truth.channels]
    rows = [code for code, name in enumerate(journeys.channel.names) if name in truth.channels]
    caused = np.array([truth.channels[name].conversions for name in names])
    spend = channel_spend(journeys, rate)[rows] / dataset.positive_rate
    credited = {
        model: credit.conversions[rows] / dataset.positive_rate
        for model, credit in channel_credits(experiment, journeys, rules).items()
    }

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
        "misplaced_share": misplaced,
        "caused_by_ads": credited,
        "caused_by_ads_error": credited / true - 1 if true else None,
        "conversions_bought": bought,
    }
