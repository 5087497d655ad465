"""Penalised maximum likelihood, with the penalty chosen on the validation users."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array

from touchline.models.darnn.inputs import Vocabulary
from touchline.models.interface import Predictor, Progress
from touchline.models.journeys import Floats, Journeys
from touchline.models.metrics import log_loss
from touchline.models.splitting import sampling_weights

# Parameters have a row for each linear predictor: its intercept, then a weight for each value.
Objective = Callable[[Floats], tuple[float, Floats]]  # a negative log-likelihood, and its gradient

_PENALTIES = 10 ** np.arange(4, -1.5, -0.5)
_PATIENCE = 2  # penalties in a row, each no better than the best, that end the search
_MAX_ITERATIONS = 200


@dataclass(frozen=True)
class Problem:
    training: Journeys
    validation: Journeys
    vocabulary: Vocabulary
    negative_rate: float
    progress: Progress

    def weights(self, journeys: Journeys) -> Floats:
        return sampling_weights(journeys.converted, self.negative_rate)

    def validation_loss(self, model: Predictor) -> float:
        held = self.validation
        return log_loss(held.converted, model.predict(held).probability, self.weights(held))


def linear(table: csr_array, row: Floats) -> Floats:
    result: Floats = row[0] + table @ row[1:]
    return result


def linear_gradient(table: csr_array, slopes: Floats) -> Floats:
    """The gradient of a row of parameters, from the gradient of what `linear` gave."""
    return np.append(slopes.sum(), table.T @ slopes)


def curvature(table: csr_array, per_row: Floats) -> Floats:
    """Likewise for the diagonal of the Hessian."""
    return linear_gradient(table.power(2), per_row)


def fit_ridge(
    name: str,
    problem: Problem,
    objective: Objective,
    *,
    intercepts: list[float],
    curvatures: Floats,
    build: Callable[[Floats], Predictor],
) -> Predictor:
    """Loosen the penalty, each fit starting from the last, while the validation loss falls.

    `curvatures` need only be rough: they put common and rare values on one scale for L-BFGS.
    """
    parameters = np.zeros_like(curvatures)
    parameters[:, 0] = intercepts
    best, best_loss, stalls = build(parameters), math.inf, 0
    for penalty in _PENALTIES:
        parameters = _minimise(objective, parameters, curvatures, penalty)
        model = build(parameters)
        loss = problem.validation_loss(model)
        problem.progress(f"{name}, penalty {penalty:.5g}: validation loss {loss:.4f}")
        best, best_loss, stalls = (
            (model, loss, 0) if loss < best_loss else (best, best_loss, stalls + 1)
        )
        if stalls == _PATIENCE:
            break
    return best


def _minimise(objective: Objective, start: Floats, curvatures: Floats, penalty: float) -> Floats:
    ridge = np.full_like(start, penalty)
    ridge[:, 0] = 0
    scale: Floats = 1 / np.sqrt(curvatures + ridge)

    def scaled(point: Floats) -> tuple[float, Floats]:
        parameters = point.reshape(start.shape) * scale
        loss, gradient = objective(parameters)
        pull = ridge * parameters
        return loss + float((pull * parameters).sum()) / 2, ((gradient + pull) * scale).ravel()

    options = {"maxiter": _MAX_ITERATIONS, "ftol": 1e-6}
    found = minimize(scaled, (start / scale).ravel(), jac=True, method="L-BFGS-B", options=options)
    point: Floats = found.x.reshape(start.shape)
    return point * scale
