"""The paper's first experiment: how well a model predicts which journeys convert."""

from typing import Any

import numpy as np

from touchline.models.journeys import Flags, Floats
from touchline.models.metrics import auc, log_loss
from touchline.models.splitting import sampling_weights

CALIBRATION_BINS = 10


def prediction_figures(
    converted: Flags, probability: Floats, negative_rate: float
) -> dict[str, Any]:
    """Figures for the whole population. `sample_log_loss` is the paper's, on the sample as is."""
    weights = sampling_weights(converted, negative_rate)
    bins = _calibration(converted, probability, weights)
    in_sample = probability / (probability + (1 - probability) * negative_rate)
    return {
        "auc": auc(converted, probability),
        "log_loss": log_loss(converted, probability, weights),
        "sample_log_loss": log_loss(converted, in_sample),
        "predicted_rate": float(np.average(probability, weights=weights)),
        "observed_rate": float(np.average(converted, weights=weights)),
        "calibration_error": sum(b["share"] * abs(b["predicted"] - b["observed"]) for b in bins),
        "calibration": bins,
    }


def _calibration(converted: Flags, probability: Floats, weights: Floats) -> list[dict[str, float]]:
    """Predicted and observed rates by decile of the prediction. Equal predictions stay together."""
    steps = np.arange(1, CALIBRATION_BINS) / CALIBRATION_BINS
    edges = np.quantile(probability, steps, weights=weights, method="inverted_cdf")
    bins = np.searchsorted(edges, probability)
    sums = (np.bincount(bins, weights * each).tolist() for each in (1, probability, converted))
    whole = float(weights.sum())
    return [
        {"share": size / whole, "predicted": predicted / size, "observed": observed / size}
        for size, predicted, observed in zip(*sums, strict=True)
        if size
    ]
