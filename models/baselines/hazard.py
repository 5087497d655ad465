"""AH and AMTA: a touch d days old adds βω·exp(-ωd) to the hazard of converting.

In AH, β and ω belong to the channel. In AMTA they are log-linear in all of the touch's values,
and only a share p of users, logistic in the journey's counts of those values, can ever convert.
The rows of parameters are log β, log ω and, for AMTA, the log-odds of p.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, log_expit, logit

from touchline.models.baselines.design import shares, touch_values, value_counts
from touchline.models.baselines.fitting import (
    Problem,
    curvature,
    fit_ridge,
    linear,
    linear_gradient,
)
from touchline.models.darnn.inputs import Vocabulary
from touchline.models.interface import Prediction, Predictor
from touchline.models.journeys import DAY, SECOND, Floats, Ints, Journeys

_MAX_LOG = 30  # of β and ω, so that a line search's wild step cannot overflow


@dataclass(frozen=True)
class Hazard:
    vocabulary: Vocabulary
    fields: int | None
    parameters: Floats
    horizon: int  # how long after the last touch a conversion still counts

    def predict(self, journeys: Journeys) -> Prediction:
        """Credit is the share of the hazard at the journey's end, which only credit reads."""
        values = touch_values(self.vocabulary, journeys, self.fields)
        strength, decay = _strength_and_decay(values, self.parameters)
        credit, _ = _hazard(strength, decay, _ages(journeys, journeys.ended_at), journeys)
        ages = _ages(journeys, journeys.time[journeys.last] + self.horizon)
        probability = -np.expm1(journeys.total(strength * np.expm1(-decay * ages)))
        if len(self.parameters) == 3:
            probability *= expit(linear(value_counts(values, journeys), self.parameters[2]))
        return Prediction(credit, probability)


class Likelihood:
    """p·h·S for a journey that converted, and 1 - p(1 - S) for one that did not."""

    def __init__(self, values: csr_array, journeys: Journeys, weights: Floats) -> None:
        self.values, self.journeys, self.weights = values, journeys, weights
        self.counts = value_counts(values, journeys)
        self.ages = _ages(journeys, journeys.ended_at)
        self.converting = journeys.take(journeys.converted)
        self.rows = np.flatnonzero(journeys.converted[journeys.owner])

    def __call__(self, parameters: Floats) -> tuple[float, Floats]:
        journeys, rows, has_p = self.journeys, self.rows, len(parameters) == 3
        strength, decay = _strength_and_decay(self.values, parameters)
        elapsed = decay * self.ages
        spent = -strength * np.expm1(-elapsed)
        odds = linear(self.counts, parameters[2]) if has_p else np.full(len(journeys), np.inf)
        survived = log_expit(odds) - journeys.total(spent)  # log(p·S)
        likelihood = np.where(
            journeys.converted, survived, np.logaddexp(survived, log_expit(-odds))
        )
        credit, log_hazard = _hazard(strength[rows], decay[rows], self.ages[rows], self.converting)

        can_convert = np.exp(survived - likelihood)  # given the outcome
        exposed = (self.weights * can_convert)[journeys.owner]
        by_strength, by_decay = exposed * spent, exposed * (strength - spent) * elapsed
        by_strength[rows] -= credit
        by_decay[rows] -= credit * (1 - elapsed[rows])
        gradient = [linear_gradient(self.values, slopes) for slopes in (by_strength, by_decay)]
        if has_p:
            gradient.append(
                linear_gradient(self.counts, self.weights * (expit(odds) - can_convert))
            )
        return -(self.weights * likelihood).sum() - log_hazard.sum(), np.stack(gradient)


def fit_additive_hazard(problem: Problem) -> Predictor:
    return _fit("AH", problem, fields=1, has_p=False)


def fit_amta(problem: Problem) -> Predictor:
    return _fit("AMTA", problem, fields=None, has_p=True)


def _fit(name: str, problem: Problem, fields: int | None, has_p: bool) -> Predictor:
    training, weights = problem.training, problem.weights(problem.training)
    values = touch_values(problem.vocabulary, training, fields)
    likelihood = Likelihood(values, training, weights)
    # Journeys that did not convert were watched for the timeout.
    horizon = int(
        np.median((training.ended_at - training.time[training.last])[~training.converted])
    )

    rate = np.average(training.converted, weights=weights)
    p = np.sqrt(rate) if has_p else 1
    per_touch = rate / np.average(training.lengths, weights=weights)
    intercepts = [np.log(per_touch / p), -np.log(likelihood.ages[likelihood.rows].mean())]
    curvatures = 2 * [curvature(values, per_touch * weights[training.owner])]
    if has_p:
        intercepts.append(logit(p))
        curvatures.append(curvature(likelihood.counts, weights * rate * (1 - p)))
    return fit_ridge(
        name,
        problem,
        likelihood,
        intercepts=intercepts,
        curvatures=np.stack(curvatures),
        build=lambda parameters: Hazard(problem.vocabulary, fields, parameters, horizon),
    )


def _strength_and_decay(values: csr_array, parameters: Floats) -> tuple[Floats, Floats]:
    strength, decay = (
        np.exp(linear(values, row).clip(-_MAX_LOG, _MAX_LOG)) for row in parameters[:2]
    )
    return strength, decay


def _ages(journeys: Journeys, at: Ints) -> Floats:
    """In days. At an age of 0 the likelihood would grow with ω for ever."""
    ages: Floats = np.maximum(at[journeys.owner] - journeys.time, SECOND) / DAY
    return ages


def _hazard(
    strength: Floats, decay: Floats, ages: Floats, journeys: Journeys
) -> tuple[Floats, Floats]:
    """Each touch's share of its journey's hazard, and the log of that hazard."""
    logs = np.log(strength * decay) - decay * ages
    largest = np.maximum.reduceat(logs, journeys.first)
    relative = np.exp(logs - largest[journeys.owner])
    return shares(relative, journeys), largest + np.log(journeys.total(relative))
