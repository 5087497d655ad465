"""Paths: journeys reduced to their channels, each with how often it did and did not convert."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from touchline.models.journeys import Categories, Flags, Floats, Ints, Journeys


@dataclass(frozen=True)
class Paths:
    """A path may be empty, and may stand more than once. Counts may be fractional."""

    # One row a path.
    lengths: Ints
    conversions: Floats
    value: Floats
    nulls: Floats

    channel: Categories  # one row a touch, path after path

    @classmethod
    def of(cls, journeys: Journeys, weights: Floats) -> Self:
        won = weights * journeys.converted
        return cls(journeys.lengths, won, won * journeys.value, weights - won, journeys.channel)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        plain = ("lengths", "conversions", "value", "nulls")
        return cls(
            **{name: np.concatenate([getattr(part, name) for part in parts]) for name in plain},
            channel=Categories.concatenate([part.channel for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def first(self) -> Ints:
        return np.cumsum(self.lengths) - self.lengths

    def per_touch(self, per_path: Floats) -> Floats:
        return per_path.repeat(self.lengths)

    def by_channel(self, per_touch: Floats) -> Floats:
        sums = np.bincount(self.channel.codes, per_touch, len(self.channel.names))
        return sums.astype(np.float64, copy=False)

    def take(self, chosen: Flags) -> Self:
        channel = Categories(self.channel.codes[chosen.repeat(self.lengths)], self.channel.names)
        columns = (self.lengths, self.conversions, self.value, self.nulls)
        return type(self)(*(column[chosen] for column in columns), channel)  # type: ignore[arg-type, call-arg]

    def slices(self, touches: int = 2**17) -> Iterator[Self]:
        """The paths that have touches, in parts that fit the processor's cache."""
        codes, names = self.channel.codes, self.channel.names
        cuts = np.unique([*self.first.searchsorted(np.arange(0, len(codes), touches)), len(self)])
        for rows in map(slice, cuts, cuts[1:], strict=False):
            lengths, start = self.lengths[rows], self.first[rows.start]
            channel = Categories(codes[start : start + lengths.sum()], names)
            part = type(self)(
                lengths, self.conversions[rows], self.value[rows], self.nulls[rows], channel
            )
            yield part if lengths.all() else part.take(lengths > 0)

    def unweighted(self) -> Self:
        """Counts of journeys, where a table has scaled its conversions or its sampled nulls."""

        def counted(weights: Floats) -> Floats:
            if not len(given := weights[weights > 0]):
                return weights
            are_whole = (given % 1 == 0).all()
            counts: Floats = weights / (
                np.gcd.reduce(given.astype(np.int64)) if are_whole else given.min()
            )
            return counts

        return replace(self, conversions=counted(self.conversions), nulls=counted(self.nulls))

    def collapse_repeats(self) -> Self:
        """a > a > b > a becomes a > b > a."""
        return self._keep(np.diff(self._pairs(), prepend=-1) != 0)

    def first_occurrences(self) -> Self:
        """a > a > b > a becomes a > b."""
        kept = np.zeros(len(self.channel.codes), np.bool_)
        kept[np.unique(self._pairs(), return_index=True)[1]] = True
        return self._keep(kept)

    def without(self, channels: Collection[str]) -> Self:
        """Drop the touches of some channels, from each path that has others."""
        is_other = np.array([name not in channels for name in self.channel.names], np.bool_)
        others = is_other[self.channel.codes]
        return self._keep(others | (self._count(others) == 0).repeat(self.lengths))

    def _pairs(self) -> Ints:
        """For each touch, a number that names its path and channel."""
        pairs: Ints = (np.arange(len(self)) * len(self.channel.names)).repeat(self.lengths)
        return pairs + self.channel.codes

    def _count(self, touches: Flags) -> Ints:
        return np.bincount(np.arange(len(self)).repeat(self.lengths)[touches], minlength=len(self))

    def _keep(self, touches: Flags) -> Self:
        channel = Categories(self.channel.codes[touches], self.channel.names)
        return replace(self, lengths=self._count(touches), channel=channel)
