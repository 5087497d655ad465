"""The one estimate: Gibbs sampling of every line's effect, given its prior and all the evidence.

Each unknown lies on a grid, so each step draws exactly. Lines borrow strength from each other
through their normal scores: a score is the shop's, plus the group's, plus the line's own.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from touchline.models.incremental.priors import SCORES
from touchline.models.journeys import Floats, Ints

DRAWS = 1600
_WARM_UP, _MOST_THINNING, _LINES_A_DRAW = 100, 3, 24  # so many lines take little longer than few
_SHOP_VARIANCE, _GROUP_VARIANCE, _OWN_VARIANCE = 0.2, 0.35, 0.45
# A caused visitor may buy more or less readily than those who are seen.
_QUALITY = np.exp(0.2 * SCORES)
_ONES = np.ones(len(SCORES))


class Regression(NamedTuple):
    """A daily series, whitened so that its noise is independent and of variance 1."""

    observed: Floats
    effects: dict[int, Floats]  # by line: for each shape, the trace of a total effect of 1


class Tests(NamedTuple):
    """The experiments, each divided by its standard error."""

    observed: Floats
    covered: Floats  # by line, shape and test: the share of the line's effect that it measured


@dataclass(frozen=True)
class Unknown:
    """One line. Arrivals, their orders and closed orders are given at each of SCORES."""

    arrivals: Floats
    arrivals_orders: Floats
    closed: Floats
    shapes: Floats  # log-chances
    group: int
    quality: Floats


class Draws(NamedTuple):
    """One row a draw, one column a line."""

    arrivals: Floats
    closed: Floats
    conversions: Floats
    shape: Ints


def quality_of(is_timed: bool) -> Floats:
    return np.ones(len(SCORES)) if is_timed else _QUALITY


def sample(
    lines: Sequence[Unknown],
    arrivals: Regression,
    orders: Regression,
    tests: Tests,
    rng: np.random.Generator,
) -> Draws:
    chain = _Chain(lines, (arrivals, orders), tests, rng)
    for _ in range(_WARM_UP):
        chain.sweep()
    kept, thinning = [], min(max(_LINES_A_DRAW // max(len(chain.informed), 1), 1), _MOST_THINNING)
    for _ in range(DRAWS):
        for _ in range(thinning):
            chain.sweep()
        kept.append(chain.state())
    return Draws(*map(np.array, zip(*kept, strict=True)))


class _Chain:
    def __init__(
        self,
        lines: Sequence[Unknown],
        series: tuple[Regression, Regression],
        tests: Tests,
        rng: np.random.Generator,
    ) -> None:
        self._lines, self._series, self._tests, self._rng = lines, series, tests, rng
        self._grids = np.array(
            [[each.arrivals, each.closed, each.quality, each.arrivals_orders] for each in lines]
        )
        self._groups = np.array([each.group for each in lines])
        self._shape_priors = np.array([each.shapes for each in lines])
        # Where each line's arrivals, closed orders and quality stand on their grids.
        self._places = np.full((3, len(lines)), len(SCORES) // 2)
        self._shapes = self._shape_priors.argmax(axis=1)
        self._is_tested = np.asarray(tests.covered.any(axis=(1, 2)))
        informed = {*series[0].effects, *series[1].effects, *np.flatnonzero(self._is_tested)}
        self.informed = np.array(sorted(informed), np.int64)
        self._others = np.setdiff1d(np.arange(len(lines)), self.informed)
        self._shapes_below = softmax(self._shape_priors[self._others], axis=1).cumsum(axis=1)[
            :, :-1
        ]
        self._squares = [{at: (x * x).sum(axis=1) for at, x in s.effects.items()} for s in series]
        self._left = [each.observed.copy() for each in (*series, tests)]
        for at in self.informed:
            self._add(at, -1)

    def sweep(self) -> None:
        """Draw anew each line that some evidence bears on."""
        if len(self.informed):
            centres = self._draw_centres()
            for at in self.informed.tolist():
                self._add(at, 1)
                self._draw_line(at, -((SCORES - centres[at]) ** 2) / (2 * _OWN_VARIANCE))
                self._add(at, -1)

    def state(self) -> tuple[Floats, Floats, Floats, Ints]:
        """One draw. The other lines follow from their priors, and from what they borrow."""
        others, normal = self._others, self._rng.standard_normal
        scores = self._draw_centres()[others] + _OWN_VARIANCE**0.5 * normal((2, len(others)))
        self._places[:2, others] = _nearest(scores)
        self._places[2, ~self._is_tested] = _nearest(normal(np.count_nonzero(~self._is_tested)))
        below = self._shapes_below < self._rng.random(len(others))[:, None]
        self._shapes[others] = below.sum(axis=1)

        lines, places = np.arange(len(self._lines)), self._places
        arrivals, closed, quality, orders = (
            self._grids[lines, grid, places[place]] for grid, place in enumerate((0, 1, 2, 0))
        )
        return arrivals, closed * quality, (orders + closed) * quality, self._shapes.copy()

    def _draw_centres(self) -> Floats:
        """For each line, the part of its two scores that it shares with its group and the shop."""
        groups, size = self._groups[self.informed], self._groups.max() + 1
        scores = SCORES[self._places[:2, self.informed]].sum(axis=0)
        pulls = np.bincount(groups, scores, size) / _OWN_VARIANCE
        precisions = 1 / _GROUP_VARIANCE + 2 * np.bincount(groups, minlength=size) / _OWN_VARIANCE
        unsure = 1 / (precisions * _GROUP_VARIANCE)  # how far each group leans on the shop
        precision, normal = (
            1 / _SHOP_VARIANCE + (1 - unsure).sum() / _GROUP_VARIANCE,
            self._rng.standard_normal,
        )
        shop = unsure @ pulls / precision + normal() / precision**0.5
        centres: Floats = shop * unsure + pulls / precisions + normal(size) / precisions**0.5
        return centres[self._groups]

    def _draw_line(self, at: int, prior: Floats) -> None:
        """The line's own effect has been added back to what is left of each series."""
        line, places = self._lines[at], self._places[:, at]
        # Each likelihood is pull × amount − square × amount² / 2, with one of each for a shape.
        fits = [
            (each.effects[at] @ left, squares[at])
            if at in squares
            else (np.zeros(len(line.shapes)),) * 2
            for each, left, squares in zip(self._series, self._left, self._squares, strict=False)
        ]
        covered = self._tests.covered[at]
        fits.append((covered @ self._left[2], (covered * covered).sum(axis=1)))

        def fit(which: int, amounts: Floats, shape: int | slice = slice(None)) -> Floats:
            pull, square = (each[shape, None] for each in fits[which])
            logs: Floats = (pull - square * amounts / 2) * amounts
            return logs

        closed, quality = line.closed[places[1]], line.quality[places[2]]
        # Over every shape and score, as one product of matrices.
        totals = (line.arrivals_orders + closed) * quality
        by_shape = [
            *fits[0],
            *fits[2],
            line.shapes + fit(1, closed)[:, 0],
            np.ones(len(line.shapes)),
        ]
        by_score = [line.arrivals, line.arrivals**2 / -2, totals, totals**2 / -2, _ONES, prior]
        shape, places[0] = self._pick_cell(np.array(by_shape).T @ np.array(by_score))
        self._shapes[at], orders = shape, line.arrivals_orders[places[0]]
        tested = fit(2, (orders + line.closed) * quality, shape)
        places[1] = self._pick(fit(1, line.closed, shape) + tested + prior)
        if self._is_tested[at]:
            totals = (orders + line.closed[places[1]]) * line.quality
            places[2] = self._pick(fit(2, totals, shape) - SCORES**2 / 2)

    def _add(self, at: int, sign: int) -> None:
        line, shape, (arrivals, closed, quality) = (
            self._lines[at],
            self._shapes[at],
            self._places[:, at],
        )
        amounts = line.arrivals[arrivals], line.closed[closed]
        for series, left, amount in zip(self._series, self._left, amounts, strict=False):
            if at in series.effects:
                left += sign * amount * series.effects[at][shape]
        total = (line.arrivals_orders[arrivals] + line.closed[closed]) * line.quality[quality]
        self._left[2] += sign * total * self._tests.covered[at, shape]

    def _pick_cell(self, logs: Floats) -> tuple[int, int]:
        """As `_pick` over all rows end to end, but quicker."""
        logs -= logs.max()
        chances = np.exp(np.maximum(logs, -60, out=logs).astype(np.float32))
        rows = (chances @ _ONES.astype(np.float32)).cumsum(dtype=np.float64)
        row = int(rows.searchsorted(drawn := self._rng.random() * rows[-1]))
        before = chances[row, :-1].cumsum(dtype=np.float64) + (rows[row - 1] if row else 0)
        return row, int(before.searchsorted(drawn))

    def _pick(self, logs: Floats) -> int:
        cumulative = np.exp(np.maximum(logs - logs.max(), -60)).cumsum()
        return int(cumulative.searchsorted(self._rng.random() * cumulative[-1]))


def _nearest(scores: Floats) -> Ints:
    return np.rint(np.interp(scores, SCORES, np.arange(len(SCORES)))).astype(np.int64)
