"""SP: each touch converts the user on its own, with its channel's probability."""

from dataclasses import dataclass

import numpy as np

from touchline.models.baselines.design import channel_tokens, shares
from touchline.models.baselines.fitting import Problem
from touchline.models.darnn.inputs import Vocabulary
from touchline.models.interface import Prediction, Predictor
from touchline.models.journeys import Floats, Journeys

# Each channel starts with this many average touches, so that a rare or new one is neither 0 nor 1.
_PRIOR_TOUCHES = 10


@dataclass(frozen=True)
class SimpleProbabilistic:
    vocabulary: Vocabulary
    rates: Floats  # by token: the share of a channel's touches that lie in converting journeys

    def predict(self, journeys: Journeys) -> Prediction:
        rate = self.rates[channel_tokens(self.vocabulary, journeys)]
        return Prediction(shares(rate, journeys), -np.expm1(journeys.total(np.log1p(-rate))))


def fit_simple_probabilistic(problem: Problem) -> Predictor:
    training, vocabulary = problem.training, problem.vocabulary
    channel = channel_tokens(vocabulary, training)
    touches = np.bincount(channel, problem.weights(training)[training.owner], vocabulary.size)
    converting = np.bincount(channel, training.converted[training.owner], vocabulary.size)
    prior = _PRIOR_TOUCHES * converting.sum() / touches.sum()
    model = SimpleProbabilistic(vocabulary, (converting + prior) / (touches + _PRIOR_TOUCHES))
    problem.progress(f"SP: validation loss {problem.validation_loss(model):.4f}")
    return model
