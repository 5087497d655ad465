"""Rows of a key and an amount, summed exactly.

Money times credit outgrows 64 bits. So an amount is split over several signed 64-bit integers,
called limbs, which numpy can sum without overflow. They are digits in base 10¹². The base is
decimal so that a whole conversion's credit has a limb of 0, which takes no room when stored.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from touchline.models.grouping import grouped
from touchline.models.journeys import Flags, Floats
from touchline.streamer.events.decoded import Codes
from touchline.streamer.totals.keys import Key

BASE = 10**12
KIND, DAY, FIRST_NAME = range(3)  # places, as in the keys of totals
_MOST_TERMS = 2**63 // BASE - 1  # limbs that add up without overflow

Limbs = NDArray[Any]


@dataclass(frozen=True)
class Rows:
    """Keys and their amounts, as arrays indexed by column and then row. A key may repeat.

    Kinds and names are codes, and 0 pads the shorter keys.
    """

    keys: NDArray[np.int32]
    limbs: Limbs  # lowest first, each within ±BASE; or one column of floats, for weighted totals

    @classmethod
    def of(cls, keys: Collection[Key], amounts: Collection[int], codes: Codes) -> Self:
        columns = list(zip_longest(*keys)) or [(), ()]
        coded = [
            np.array(column, np.int32) if at == DAY else codes.of(column)
            for at, column in enumerate(columns)
        ]
        return cls(np.array(coded), _split(amounts))

    @classmethod
    def rounded(cls, keys: NDArray[np.int32], amounts: Floats) -> Self:
        rest, limbs = np.abs(amounts).round(), list[Floats]()
        while rest.any() or not limbs:
            rest, low = np.divmod(rest, BASE)
            limbs.append(low)
        return cls(keys, (np.array(limbs) * np.sign(amounts)).astype(np.int64))

    @classmethod
    def joined(cls, parts: Sequence[Rows]) -> Self:
        return cls(_stacked([p.keys for p in parts]), _stacked([p.limbs for p in parts]))

    def __len__(self) -> int:
        return int(self.keys.shape[1])

    def __getitem__(self, part: slice) -> Self:
        return type(self)(self.keys[:, part], self.limbs[:, part])

    def recoded(self, recode: Callable[[NDArray[np.int32]], NDArray[np.int32]]) -> Self:
        """`recode` gives other codes for an array of kinds and names."""
        keys = self.keys.copy()
        keys[DAY] = 0
        keys = recode(keys)
        keys[DAY] = self.keys[DAY]
        return type(self)(keys, self.limbs)

    def where(self, kept: Flags) -> Self:
        return type(self)(self.keys.compress(kept, axis=1), self.limbs.compress(kept, axis=1))

    def by_kind(self) -> Iterator[Rows]:
        """Split the rows by kind, dropping the columns and limbs that a kind does not use."""
        for kind in np.flatnonzero(np.bincount(self.keys[KIND])):
            rows = self.where(self.keys[KIND] == kind)
            width = FIRST_NAME + np.count_nonzero(rows.keys[FIRST_NAME:, 0])
            limbs = np.flatnonzero(rows.limbs.any(axis=1)).max(initial=0) + 1
            yield Rows(rows.keys[:width], rows.limbs[:limbs])

    def summed(self, places: Iterable[int]) -> Self:
        return self.summed_by(self.keys[at] for at in places)

    def summed_by(self, columns: Iterable[NDArray[np.int32]]) -> Self:
        """One row for each distinct value of `columns`, in their order; none whose sum is 0.

        Its key is that of any one of the rows that were summed.
        """
        examples, groups = grouped(columns, len(self))
        sums = np.zeros((len(self.limbs), len(examples)), self.limbs.dtype)
        for start in range(0, len(self), _MOST_TERMS):
            part = slice(start, start + _MOST_TERMS)
            for total, limb in zip(sums, self.limbs, strict=False):
                np.add.at(total, groups[part], limb[part])
            sums = sums if sums.dtype.kind == "f" else carried(sums)
        kept = np.flatnonzero(sums.any(axis=0))
        return type(self)(self.keys.take(examples[kept], axis=1), sums.take(kept, axis=1))

    def amounts(self) -> list[int]:
        *lower, amounts = self.limbs.tolist()
        for limbs in reversed(lower):
            amounts = [high * BASE + low for high, low in zip(amounts, limbs, strict=True)]
        return amounts  # type: ignore[no-any-return]

    def floats(self) -> Floats:
        floats: Floats = float(BASE) ** np.arange(len(self.limbs)) @ self.limbs
        return floats


def runs_of(column: NDArray[np.int32]) -> list[tuple[int, slice]]:
    """Each run of equal values: the value, and where the run is."""
    starts = [0, *(np.flatnonzero(column[1:] != column[:-1]) + 1).tolist()][: len(column)]
    spans = (slice(*ends) for ends in pairwise([*starts, len(column)]))
    return list(zip(column[starts].tolist(), spans, strict=True))


def _split(amounts: Collection[int]) -> Limbs:
    rest = np.fromiter(amounts, object, len(amounts))
    at = np.arange(len(rest))
    limbs: list[Limbs] = []
    while len(at) or not limbs:
        # Only the few large amounts go through Python's arithmetic.
        large = np.abs(rest.astype(float)) >= 2**62
        high = rest[large] // BASE
        rest[large] -= high * BASE
        limbs.append(np.zeros(len(amounts), np.int64))
        limbs[-1][at] = rest
        rest, at = high, at[large]
    return carried(np.array(limbs))


def carried(limbs: Limbs) -> Limbs:
    """The same amounts with every limb within ±BASE, so that only 0 has limbs of all 0."""
    at = 0
    while at < len(limbs):
        over = np.flatnonzero(np.abs(limbs[at]) >= BASE)
        if len(over):
            if at + 1 == len(limbs):
                limbs = np.vstack([limbs, np.zeros_like(limbs[0])])
            carry, limbs[at, over] = np.divmod(limbs[at, over], BASE)
            limbs[at + 1, over] += carry
        at += 1
    return limbs


def _stacked(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Join the parts end to end, with 0 for the columns that a part lacks."""
    shape = max(map(len, parts)), sum(part.shape[1] for part in parts)
    whole, at = np.zeros(shape, parts[0].dtype), 0
    for part in parts:
        whole[: len(part), at : at + part.shape[1]] = part
        at += part.shape[1]
    return whole
