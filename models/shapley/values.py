"""Shapley values in games whose worth depends only on sums of their players' weights."""

from collections.abc import Callable, Sequence
from functools import cache
from math import comb
from typing import Any

import numpy as np
from numpy.typing import NDArray

from touchline.models.journeys import Floats, Ints

EXACT_UP_TO = 8
_ORDERS = 32  # beyond that, this many fixed orders, and each of them reversed
_CELLS = 2**18


def shapley_values(
    weights: Sequence[NDArray[Any]], lengths: Ints, worth: Callable[..., Floats]
) -> Floats:
    """For games laid end to end. `worth` is given a coalition's sum of each of `weights`.

    Each game's values sum to worth(all) − worth(none).
    """
    values, first = np.empty(len(weights[0])), lengths.cumsum() - lengths
    for size in set(lengths.tolist()):
        rows = first[lengths == size, None] + np.arange(size)
        solve, cells = (_exact, 2**size) if size <= EXACT_UP_TO else (_sampled, 2 * _ORDERS * size)
        for start in range(0, len(rows), step := 1 + _CELLS // cells):
            part = rows[start : start + step]
            values[part] = solve([each[part] for each in weights], worth)
    return values


def _exact(weights: list[NDArray[Any]], worth: Callable[..., Floats]) -> Floats:
    members, changes = _coalitions(weights[0].shape[1])
    return worth(*(each @ members for each in weights)) @ changes


def _sampled(weights: list[NDArray[Any]], worth: Callable[..., Floats]) -> Floats:
    games, size = weights[0].shape
    orders, places = _orders(size)
    gains = worth(*(each[:, orders].cumsum(axis=2) for each in weights))
    gains[:, :, 1:] -= gains[:, :, :-1].copy()
    gains[:, :, 0] -= worth(*(np.zeros(1, each.dtype) for each in weights))
    values: Floats = gains.reshape(games, -1)[:, places].sum(axis=1) / len(orders)
    return values


@cache
def _coalitions(size: int) -> tuple[NDArray[np.uint8], Floats]:
    """Who is in each coalition, and what its worth counts for in each player's value."""
    members = (np.arange(2**size)[:, None] >> np.arange(size)) & 1
    # The chance that a player's predecessors are one given set of k others.
    chance = np.array([1 / (size * comb(size - 1, k)) for k in range(size)] + [0])
    count = members.sum(axis=1, keepdims=True)
    return members.T.astype(np.uint8), np.where(members, chance[count - 1], -chance[count])


@cache
def _orders(size: int) -> tuple[Ints, Ints]:
    """Orders of the players, and where each player stands in them once they are laid end to end."""
    # RandomState, because its stream never changes between numpy's versions.
    orders = np.random.RandomState(size).rand(_ORDERS, size).argsort(axis=1)
    orders = np.concatenate([orders, orders[:, ::-1]])
    return orders, orders.argsort(axis=1) + size * np.arange(len(orders))[:, None]
