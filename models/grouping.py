"""Numbering the distinct keys of many rows, without sorting them where that can be avoided."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from touchline.models.journeys import Categories, Ints

_CELLS_A_ROW = 16  # up to here, marking every possible key costs less than a sort


def numbered(keys: Ints) -> tuple[Ints, Ints]:
    """The distinct keys in order, and each key's place among them. No key is negative."""
    size = int(keys.max(initial=0)) + 1
    if size > _CELLS_A_ROW * len(keys):
        return np.unique(keys, return_inverse=True)
    seen, places = np.zeros(size, bool), np.empty(size, np.int64)
    seen[keys] = True
    distinct = np.flatnonzero(seen)
    places[distinct] = np.arange(len(distinct))
    return distinct, places[keys]


def grouped(columns: Iterable[NDArray[np.int32]], length: int) -> tuple[Ints, Ints]:
    """One row of each group that is equal in all columns, in their order; and each row's group."""
    keys, size = np.zeros(length, np.int64), 1
    for column in columns if length else ():
        least = int(column.min())
        span = int(column.max()) - least + 1
        if size * span >= 2**62:
            keys, size = numbered(keys)[1], length
        keys *= span
        keys += column
        keys -= least
        size *= span
    distinct, groups = numbered(keys)
    examples = np.empty(len(distinct), np.int64)
    examples[groups] = np.arange(length)
    return examples, groups


def channel_campaigns(
    channel: Categories, campaign: Categories
) -> tuple[list[tuple[str, str]], Ints]:
    """The distinct pairs of a channel and a campaign, and each row's place among them."""
    examples, places = grouped((channel.codes, campaign.codes), len(channel.codes))
    codes = zip(channel.codes[examples].tolist(), campaign.codes[examples].tolist(), strict=True)
    return [(channel.names[a], campaign.names[b]) for a, b in codes], places
