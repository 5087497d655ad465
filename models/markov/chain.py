"""The counts of a Markov chain of order k, whose states are the last k channels.

A run of channels is packed into one number, a digit for each: 1 + its place in `channels`, or 0
for the time before the journey began. So the start is state 0, and a step is a state and one
more digit. A state's null count is its inflow less its outflow, so it is not stored.
"""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from touchline.models.errors import TouchlineError
from touchline.models.grouping import numbered
from touchline.models.journeys import Floats, Ints
from touchline.models.paths import Paths

MAX_ORDER = 4
BEFORE_START = ""
_DENSE_KEYS = 2**20
_ROUNDING = 1e-12
_THREADS = 2  # numpy holds the interpreter for too much of the work to use more


class ChainTooLarge(TouchlineError):
    pass


class Graph(NamedTuple):
    """A chain with its states numbered. The start is the first."""

    states: Ints
    source: Ints  # of each step
    target: Ints
    visits: Floats  # a state's inflow, or its outflow if that is more: no null count is negative
    conversions: Floats
    value: Floats


class Moves(NamedTuple):
    """Every way in which a state was left."""

    source: Ints  # in the graph's numbering
    following: Ints  # a channel's digit; the chain's base for a conversion, one more for a null
    counts: Floats


@dataclass(frozen=True)
class Chain:
    channels: Sequence[str]
    order: int
    steps: Ints
    counts: Floats
    exits: Ints  # the states that converted
    conversions: Floats
    value: Floats

    @classmethod
    def empty(cls) -> Self:
        runs, amounts = np.zeros(0, np.int64), np.zeros(0)
        return cls([], 1, runs, amounts, runs, amounts, amounts)

    @classmethod
    def from_codes(
        cls,
        names: Sequence[str],
        steps: NDArray[np.int32],
        counts: Floats,
        exits: NDArray[np.int32],
        conversions: Floats,
        value: Floats,
    ) -> Self:
        """`steps` and `exits` hold a run of places in `names` in each column.

        At order 2, the run ("", "", "a") is start → a, and ("a", "b") is a state that may convert.
        """
        taken, converted = counts > 0, conversions > 0
        if not taken.any():
            return cls.empty()
        steps, exits = steps.compress(taken, axis=1), exits.compress(converted, axis=1)
        used = np.zeros(len(names), bool)
        used[steps], used[exits] = True, True
        codes = {names[code]: code for code in np.flatnonzero(used).tolist()}
        channels, order = sorted(codes.keys() - {BEFORE_START}), len(steps) - 1
        base, digits = _base(len(channels), order), np.zeros(len(names), np.int64)
        digits[[codes[name] for name in channels]] = np.arange(1, base)

        def packed(runs: NDArray[np.int32]) -> Ints:
            keys = np.zeros(runs.shape[1], np.int64)
            for run in runs:
                keys = keys * base + digits.take(run)
            return keys

        return cls(
            channels,
            order,
            *sum_by(packed(steps), counts[taken]),
            *sum_by(packed(exits), conversions[converted], value[converted]),
        )

    @classmethod
    def from_paths(cls, paths: Paths, order: int) -> Self:
        base = _base(len(paths.channel.names), order)
        steps, exits = (
            [(np.zeros(0, np.int64), np.zeros(0))],
            [(np.zeros(0, np.int64), np.zeros(0), np.zeros(0))],
        )

        def count(part: Paths) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
            keys = digits = np.add(part.channel.codes, 1, dtype=np.int64)
            for _ in range(order):
                digits = np.roll(digits, 1)
                digits[part.first] = 0
                digits *= base
                keys += digits
            paid = np.flatnonzero((part.conversions != 0) | (part.value != 0))
            last = keys[part.first[paid] + part.lengths[paid] - 1] % base**order
            return (
                sum_by(keys, part.per_touch(part.conversions + part.nulls)),
                sum_by(last, part.conversions[paid], part.value[paid]),
            )

        with ThreadPoolExecutor(_THREADS) as threads:
            for stepped, left in threads.map(count, paths.slices(), buffersize=2 * _THREADS):
                steps.append(stepped)
                exits.append(left)
                if len(steps) > 8 and len(steps[0][0]) < _DENSE_KEYS:
                    steps = [_merged(steps)]
        return cls(paths.channel.names, order, *_merged(steps), *_merged(exits))

    @property
    def base(self) -> int:
        return len(self.channels) + 1

    def touches(self) -> Floats:
        """How often each channel was entered."""
        sums = np.bincount(self.steps % self.base, self.counts, self.base)
        return sums[1:].astype(np.float64)

    def at_order(self, order: int) -> Self:
        """The same journeys, counted at an order that is no higher."""
        steps = sum_by(self.steps % self.base ** (order + 1), self.counts)
        exits = sum_by(self.exits % self.base**order, self.conversions, self.value)
        return type(self)(self.channels, order, *steps, *exits)

    @cached_property
    def graph(self) -> Graph:
        ends = ([0], self.steps // self.base, self.steps % self.base**self.order, self.exits)
        states, numbers = numbered(np.concatenate(ends))
        source, target, exits = np.split(numbers[1:], [len(self.steps), 2 * len(self.steps)])
        conversions, value = np.zeros((2, len(states)))
        conversions[exits], value[exits] = self.conversions, self.value
        inflow, outflow = (np.bincount(at, self.counts, len(states)) for at in (target, source))
        visits = np.maximum(inflow, outflow + conversions)
        return Graph(states, source, target, visits, conversions, value)

    def moves(self) -> Moves:
        graph = self.graph
        states = np.arange(len(graph.states))
        nulls = graph.visits - graph.conversions
        nulls -= np.bincount(graph.source, self.counts, len(states))
        source = np.concatenate([graph.source, states, states])
        endings = np.repeat([self.base, self.base + 1], len(states))
        following = np.concatenate([self.steps % self.base, endings])
        counts = np.concatenate([self.counts, graph.conversions, nulls])
        taken = counts > _ROUNDING * graph.visits[source]
        return Moves(source[taken], following[taken], counts[taken])


def sum_by(keys: Ints, *amounts: Floats) -> tuple[Any, ...]:
    """The distinct keys in order, and each amount summed by key; none whose sums are all 0."""
    distinct = None
    if len(keys) and keys.max() >= max(len(keys), 1000) * 2:
        distinct, keys = numbered(keys)
    sums = np.array([np.bincount(keys, amount) for amount in amounts], np.float64)
    kept = np.flatnonzero(sums.any(axis=0))
    return kept if distinct is None else distinct[kept], *sums[:, kept]


def _merged(parts: Iterable[tuple[Any, ...]]) -> tuple[Any, ...]:
    return sum_by(*map(np.concatenate, zip(*parts, strict=True)))


def highest_order(channels: int) -> int:
    """At which a step still fits in one number."""
    return max(k for k in range(1, MAX_ORDER + 1) if (channels + 2) ** (k + 1) < 2**63)


def _base(channels: int, order: int) -> int:
    if order > highest_order(channels):
        raise ChainTooLarge(
            f"a Markov chain of order {order} on {channels:,} channels is too large to solve; "
            f"use order 1, or at most {int(2 ** (63 / (order + 1))) - 3:,} channels"
        )
    return channels + 1
