"""An experiment's results as plain data: what `evaluate --json` prints."""

from typing import Any

import numpy as np

from touchline.models.catalog import CAUSAL_MODEL
from touchline.models.errors import TouchlineError
from touchline.models.journeys import Floats, Journeys
from touchline.models.rules import RuleOptions, rule_credits
from touchline.models.splitting import sampling_weights
from touchline.offline.evaluation import credits
from touchline.offline.evaluation.budgets import budget_results, channel_spend
from touchline.offline.evaluation.credits import ChannelCredit
from touchline.offline.evaluation.experiment import Experiment
from touchline.offline.evaluation.prediction import prediction_figures
from touchline.streamer.events.feed import SCHEMA
from touchline.streamer.totals.figures import returns
from touchline.streamer.totals.verdicts import judge

Results = dict[str, Any]

FEW_CONVERSIONS = 100


def results_of(
    experiment: Experiment,
    rules: RuleOptions | None = None,
    truth: Results | None = None,
    margin: float = 1.0,
) -> Results:
    known, held_out, rate = experiment.known, experiment.held_out, experiment.negative_rate
    rules = rules or RuleOptions()
    credit = channel_credits(experiment, known, rules)
    budgets = budget_results(known, held_out, credit, rate, experiment.preset == "paper")
    if not experiment.predictors and not (budgets.budget or truth or experiment.incremental):
        raise TouchlineError("; ".join(budgets.notes))

    won, click_weights = held_out.take(held_out.converted), experiment.click_weights
    effects = experiment.incremental.effects if experiment.incremental else None
    notes, estimates = budgets.notes, effects.by_channel() if effects else {}
    channels = _channels(known, channel_spend(known, rate), credit, estimates)
    judge(channels, margin, is_valued=False)
    if len(won) < FEW_CONVERSIONS:
        notes.append(
            f"only {len(won)} conversions are held out, so gaps between models may be chance; "
            "compare with another --seed"
        )
    return {
        "schema": SCHEMA,
        "data": {
            "training": _size(known),
            "held_out": _size(held_out),
            "negative_rate": rate,
            "seed": experiment.seed,
            "preset": experiment.preset,
            "conversion_value": budgets.conversion_value,
        },
        "prediction": {
            name: prediction_figures(held_out.converted, model.predict(held_out).probability, rate)
            for name, model in experiment.predictors.items()
        },
        "budget": budgets.budget,
        "allocation": budgets.allocation,
        "margin": margin,
        "channels": channels,
        "caused": estimates,
        "position": credits.credit_by_position(won, touch_shares(experiment, won, rules)),
        "lambda": None if click_weights is None else credits.lambda_spread(click_weights),
        "learning_curves": experiment.learning_curves,
        "truth": truth,
        "notes": notes,
    }


def touch_shares(experiment: Experiment, won: Journeys, rules: RuleOptions) -> dict[str, Floats]:
    """Each touch's share of its conversion, under every chosen model that credits touches."""
    shares = rule_credits(won, rules)
    shares |= {name: model.predict(won).credit for name, model in experiment.predictors.items()}
    if experiment.incremental:
        shares[CAUSAL_MODEL] = experiment.incremental.credit(won)
    return {name: shares[name] for name in experiment.models if name in shares}


def channel_credits(
    experiment: Experiment, journeys: Journeys, rules: RuleOptions
) -> dict[str, ChannelCredit]:
    won = journeys.take(journeys.converted)
    shares = touch_shares(experiment, won, rules)
    credit = {name: credits.touch_credit(won, share) for name, share in shares.items()}
    if "markov" in experiment.models:
        weights = sampling_weights(journeys.converted, experiment.negative_rate)
        credit["markov"] = credits.markov_credit(journeys, weights)
    return credit


def _channels(
    known: Journeys, spend: Floats, credit: dict[str, ChannelCredit], estimates: dict[str, Any]
) -> dict[str, Any]:
    """In a summary's shape, so that `budget` can read it."""
    names, rows = known.channel.names, {}
    for code in sorted(
        np.flatnonzero(np.bincount(known.channel.codes)).tolist(), key=names.__getitem__
    ):
        spent = float(spend[code])
        models = {
            model: returns(float(each.conversions[code]), float(each.value[code]), spent)
            for model, each in credit.items()
        }
        if figures := models.get(CAUSAL_MODEL):
            # Only what touches carry is here, which is too little for a verdict.
            estimate = estimates.get(names[code], {"evidence": "prior", "kind": "unpaid"})
            figures |= {"evidence": estimate["evidence"], "kind": estimate["kind"]}
        rows[names[code]] = {"spend": spent, "models": models}
    return rows


def _size(journeys: Journeys) -> dict[str, int]:
    return {
        "journeys": len(journeys),
        "conversions": int(journeys.converted.sum()),
        "touches": len(journeys.time),
    }
