"""LR: logistic regression on how often a journey holds each value."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from touchline.models.baselines.design import channel_tokens, shares, touch_values, value_counts
from touchline.models.baselines.fitting import (
    Problem,
    curvature,
    fit_ridge,
    linear,
    linear_gradient,
)
from touchline.models.darnn.inputs import Vocabulary
from touchline.models.interface import Prediction, Predictor
from touchline.models.journeys import Floats, Journeys


@dataclass(frozen=True)
class Logistic:
    vocabulary: Vocabulary
    parameters: Floats

    def predict(self, journeys: Journeys) -> Prediction:
        """A touch's credit is in proportion to its channel's weight, floored at 0."""
        counts = value_counts(touch_values(self.vocabulary, journeys), journeys)
        weight = self.parameters[1:][channel_tokens(self.vocabulary, journeys)]
        return Prediction(shares(weight.clip(0), journeys), expit(linear(counts, self.parameters)))


def fit_logistic(problem: Problem) -> Predictor:
    training, weights = problem.training, problem.weights(problem.training)
    counts = value_counts(touch_values(problem.vocabulary, training), training)
    rate = np.average(training.converted, weights=weights)

    def objective(parameters: Floats) -> tuple[float, Floats]:
        odds = linear(counts, parameters[0])
        losses = np.logaddexp(0, odds) - training.converted * odds
        slopes = weights * (expit(odds) - training.converted)
        return (weights * losses).sum(), linear_gradient(counts, slopes)[None]

    return fit_ridge(
        "LR",
        problem,
        objective,
        intercepts=[logit(rate)],
        curvatures=curvature(counts, weights * rate * (1 - rate))[None],
        build=lambda parameters: Logistic(problem.vocabulary, parameters[0]),
    )
