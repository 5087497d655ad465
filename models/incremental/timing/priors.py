"""How far each parameter may stray from 0, and how the data narrows that.

A few thousand conversions cannot pin down every term. So each optional group of parameters is
either absent or has one of several spreads, and the evidence for each choice sets its variance.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_ndtr, softmax

from touchline.models.journeys import Flags, Floats

_ABSENT = 1e-3  # of the usual spread
_LOOSE = 3
_PRESENT_IF_HARVESTING = {"strength": 0.25, "mix": 0.6}
_SPREADS = np.array([_ABSENT, 0.25, 0.5, 1, 2, 4])
_FINE_SPREADS = np.geomspace(_ABSENT, 4, 200)


@dataclass(frozen=True)
class Prior:
    spread: float
    present: float = 1.0  # the chance that the term is needed at all
    one_by_one: bool = False  # whether each parameter is present or absent by itself
    lowest: float = -np.inf
    highest: float = np.inf
    is_fixed: bool = False


PRIORS = {
    "strength": Prior(1.0, present=0.8, one_by_one=True, lowest=0),
    "own_age": Prior(1.5, is_fixed=True, lowest=-5, highest=2),
    "own_shape": Prior(0.3, lowest=-2, highest=1.7),
    "own_click": Prior(0.3, present=0.5),
    "own_campaign": Prior(0.7, present=0.1, one_by_one=True, lowest=-4, highest=4),
    "age": Prior(0.15, is_fixed=True, lowest=-5, highest=1),
    "shape": Prior(0.5, is_fixed=True, lowest=-2, highest=0.8),
    "click": Prior(0.8, is_fixed=True),
    "click_age": Prior(0.4, present=0.3, lowest=-5, highest=2),
    "fatigue": Prior(0.5, present=0.3, lowest=0),
    "theta": Prior(0.7, present=0.5, lowest=-0.98, highest=8),
    "saturation": Prior(0.3, present=0.5, lowest=0),
    "kappa": Prior(0.5, is_fixed=True, lowest=-0.5, highest=0.5),
    "level": Prior(3, is_fixed=True, lowest=-9),
    "elapsed": Prior(0.25, present=0.5),
    "quiet": Prior(0.25, present=0.1),
    "clock": Prior(0.15, present=0.3),
    "calendar": Prior(0.5, present=0.1, one_by_one=True),
    "activity": Prior(0.4, present=0.2, one_by_one=True),
    "habit": Prior(1, is_fixed=True),
    "mix": Prior(0.4, present=0.2, one_by_one=True),
    "campaign_mix": Prior(0.4, present=0.1, one_by_one=True),
    "feature": Prior(0.5, present=0.5),
}


class Priors:
    def __init__(self, blocks: dict[str, slice], is_ad: Flags, harvests: Flags) -> None:
        """By channel: `is_ad` unless it is an order or a visit, and `harvests` by its name."""
        named = [(PRIORS[name.partition(" ")[0]], at) for name, at in blocks.items()]
        each = [prior for prior, at in named for _ in range(at.start, at.stop)]
        self.spreads = np.array([prior.spread for prior in each])
        self.lowest = np.array([prior.lowest for prior in each])
        self.highest = np.array([prior.highest for prior in each])
        self.highest[blocks["strength"]][~is_ad] = 0
        # If nobody orders twice, an order's term has no finite best, and no evidence to go by.
        loose = blocks["mix"].start + np.flatnonzero(~is_ad)
        self.spreads[loose] = _LOOSE
        self._groups = [
            (prior, group)
            for prior, at in named
            if not prior.is_fixed and at.stop > at.start
            for group in (
                [slice(n, n + 1) for n in range(at.start, at.stop)] if prior.one_by_one else [at]
            )
            if group.start not in loose
        ]
        # An ad that seeks out buyers likely has no effect, and likely shows intent.
        chances = {
            blocks[name].start + channel: present
            for name, present in _PRESENT_IF_HARVESTING.items()
            for channel in np.flatnonzero(harvests).tolist()
        }
        self._groups = [
            (replace(prior, present=chances.get(at.start, prior.present)), at)
            for prior, at in self._groups
        ]

    def narrowed(self, variances: Floats, information: Floats, pull: Floats) -> Floats:
        """New variances, for a log-likelihood that is near pull·x − x·information·x / 2."""
        variances = variances.copy()
        for _ in range(4):
            covariance = np.linalg.inv(information + np.diag(1 / variances))
            for prior, at in self._groups:
                inverse = np.linalg.inv(covariance[at, at])
                own_pull = inverse @ (covariance[at] @ pull)
                own_information = inverse - np.diag(1 / variances[at])
                variance = _weighed(prior, self.spreads[at.start], own_information, own_pull)
                change = np.diag(1 / variance - 1 / variances[at])
                gain = np.linalg.solve(np.eye(len(change)) + change @ covariance[at, at], change)
                covariance -= covariance[:, at] @ gain @ covariance[at]
                variances[at] = variance
        return variances


def _weighed(prior: Prior, spread: float, information: Floats, pull: Floats) -> float:
    """The variance that shrinks a group as much as its choices do, averaged by their evidence."""
    strengths, axes = np.linalg.eigh(information)
    strengths, pulls = strengths.clip(1e-9), axes.T @ pull
    variances = (spread * _SPREADS[:, None]) ** 2
    precisions = strengths + 1 / variances
    evidence = (pulls**2 / precisions - np.log(variances * precisions)).sum(axis=1) / 2
    if prior.lowest == 0:
        evidence += log_ndtr(pull[0] / np.sqrt(precisions[:, 0])) + np.log(2)
    chances = np.full(len(_SPREADS), prior.present / (len(_SPREADS) - 1))
    chances[0] = max(1 - prior.present, 1e-12)
    freedom = softmax(evidence + np.log(chances)) @ (strengths / precisions).sum(axis=1)
    fine = (spread * _FINE_SPREADS) ** 2
    return float(
        np.interp(freedom, (strengths / (strengths + 1 / fine[:, None])).sum(axis=1), fine)
    )
