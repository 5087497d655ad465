"""The paper's second experiment: allocate by each model's returns, then replay other users."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from touchline.models.journeys import Floats, Journeys
from touchline.models.splitting import sampling_weights
from touchline.offline.budget.proportional import allocate
from touchline.offline.evaluation.backtest import BackTest, Outcome
from touchline.offline.evaluation.credits import ChannelCredit, by_channel
from touchline.streamer.events.event import MILLIONTHS

DIVISORS = (2, 4, 8, 16, 32)


@dataclass
class BudgetResults:
    budget: dict[str, dict[str, Any]] = field(default_factory=dict)  # by model, then "1/2", …
    allocation: dict[str, dict[str, float]] = field(default_factory=dict)  # by model, then channel
    conversion_value: float | None = None  # set where it stands in for the conversions' own
    notes: list[str] = field(default_factory=list)


def channel_spend(journeys: Journeys, negative_rate: float) -> Floats:
    weights = sampling_weights(journeys.converted, negative_rate)
    return by_channel(journeys, journeys.cost * weights[journeys.owner])


def budget_obstacle(known: Journeys, held_out: Journeys) -> str | None:
    """Why the experiment cannot run, if it cannot."""
    seen = np.flatnonzero(np.bincount(known.channel.codes))
    paid = np.flatnonzero(by_channel(known, known.cost))
    if len(seen) < 2:
        need = f"at least two channels, and the history has only {known.channel.names[seen[0]]!r}"
    elif not len(paid) or not held_out.cost.any():
        need = "a `cost` on touches; `spend` events do not say what each touch cost"
    elif len(paid) < 2:
        only = known.channel.names[paid[0]]
        need = f"at least two channels whose touches have a `cost`, and only {only!r} has any"
    else:
        return None
    return f"the budget experiment needs {need}"


def budget_results(
    known: Journeys,
    held_out: Journeys,
    credits: Mapping[str, ChannelCredit],
    negative_rate: float,
    ignore_values: bool = False,
) -> BudgetResults:
    """Returns come from `known` and its `credits` alone; only `held_out` is replayed."""
    if obstacle := budget_obstacle(known, held_out):
        return BudgetResults(notes=[obstacle])
    results, spend = BudgetResults(), channel_spend(known, negative_rate)
    values = known.value[known.converted]
    # Values of 0 or 1 only count conversions. The paper prices each at the training part's CPA.
    if ignore_values or np.isin(values, (0, 1)).all():
        results.conversion_value = float(spend.sum()) / len(values)

    codes = known.channel.codes
    if not known.total(1.0 * (codes != codes[known.first][known.owner]))[known.converted].any():
        results.notes.append(
            "no converting journey spans two channels, so models that share a conversion among its "
            "touches must all give the same budget"
        )

    paid = np.flatnonzero(spend)
    names = [known.channel.names[code] for code in paid.tolist()]
    test = BackTest(held_out, sampling_weights(held_out.converted, negative_rate))
    for model, credit in credits.items():
        earned = credit.value if results.conversion_value is None else credit.conversions
        roi = earned[paid] / spend[paid]
        if not roi.any():
            results.notes.append(f"{model} credits no paid channel, so it has no budget to test")
            continue
        returns = dict(zip(names, roi.tolist(), strict=True))
        results.allocation[model] = dict(zip(names, (roi / roi.sum()).tolist(), strict=True))
        results.budget[model] = {}
        for divisor in DIVISORS:
            total = test.full_cost // divisor
            figures = _figures(test.run(allocate(total, returns)), results.conversion_value)
            results.budget[model][f"1/{divisor}"] = {"budget": total / MILLIONTHS} | figures
    return results


def _figures(outcome: Outcome, conversion_value: float | None) -> dict[str, Any]:
    conversions = outcome.conversions
    value = outcome.value if conversion_value is None else conversions * conversion_value
    return {
        "cost": outcome.cost,
        "conversions": conversions,
        "cpa": outcome.cost / conversions if conversions else None,
        "cvr": conversions / outcome.touched if outcome.touched else None,
        "value": value,
        "profit": value - outcome.cost,
    }
