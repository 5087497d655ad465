"""Journeys as flat arrays: the one input of every model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR


@dataclass(frozen=True)
class Categories:
    """A column of text: row i is `names[codes[i]]`. The empty name means absent."""

    codes: NDArray[np.int32]
    names: Sequence[str]

    @classmethod
    def of(cls, values: Iterable[str]) -> Self:
        seen: dict[str, int] = {}
        codes = [seen.setdefault(value, len(seen)) for value in values]
        return cls(np.array(codes, dtype=np.int32), list(seen))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        merged = cls.of(name for part in parts for name in part.names)
        starts = np.cumsum([0, *(len(part.names) for part in parts)])
        codes = [
            merged.codes[start:][part.codes] for start, part in zip(starts, parts, strict=False)
        ]
        return cls(np.concatenate(codes), merged.names)

    def is_among(self, names: Iterable[str]) -> Flags:
        """For each row, whether it is one of `names`, in any letter case."""
        wanted = {name.casefold() for name in names}
        return np.array([name.casefold() in wanted for name in self.names], np.bool_)[self.codes]

    def take(self, rows: Ints | NDArray[np.int32]) -> Self:
        return type(self)(self.codes[rows], self.names)


@dataclass(frozen=True)
class Journeys:
    """Journeys with at least one touch each. Times are microseconds since 1970."""

    # One row a journey.
    lengths: Ints
    user: NDArray[np.uint64]  # a hash of the user's id, for splitting and resampling
    converted: Flags
    ended_at: Ints  # the conversion's time, else last touch + timeout
    value: Floats

    # One row a touch, journey after journey, oldest first.
    time: Ints
    channel: Categories
    campaign: Categories
    clicked: Flags
    cost: Floats
    features: Mapping[str, Categories]
    # Clicks that joined no impression. If None, those of the channels that have only clicks.
    visit: Flags | None = None

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def first(self) -> Ints:
        """The row of each journey's first touch."""
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def last(self) -> Ints:
        """The row of each journey's last touch."""
        return np.cumsum(self.lengths) - 1

    @cached_property
    def owner(self) -> Ints:
        """The journey of each touch."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @cached_property
    def is_visit(self) -> Flags:
        """Whether the user chose each touch's time, and not the advertiser."""
        if self.visit is not None:
            return self.visit
        views = np.bincount(self.channel.codes, ~self.clicked, len(self.channel.names))
        is_visit: Flags = views[self.channel.codes] == 0
        return is_visit

    def total(self, per_touch: Floats) -> Floats:
        """Sum a per-touch array within each journey."""
        return np.bincount(self.owner, per_touch, len(self)).astype(np.float64, copy=False)

    def take(self, chosen: Ints | Flags) -> Self:
        """The chosen journeys, by index (repeats allowed) or by mask."""
        lengths = self.lengths[chosen]
        shift = self.first[chosen] - (np.cumsum(lengths) - lengths)
        return self._part(chosen, lengths, np.repeat(shift, lengths) + np.arange(lengths.sum()))

    def take_touches(self, kept: Flags) -> Self:
        """The journeys with only these touches, less those that are left with none."""
        lengths = np.bincount(self.owner[kept], minlength=len(self))
        return self._part(lengths > 0, lengths[lengths > 0], np.flatnonzero(kept))

    def _part(self, chosen: Ints | Flags, lengths: Ints, rows: Ints) -> Self:
        return type(self)(
            lengths=lengths,
            user=self.user[chosen],
            converted=self.converted[chosen],
            ended_at=self.ended_at[chosen],
            value=self.value[chosen],
            time=self.time[rows],
            channel=self.channel.take(rows),
            campaign=self.campaign.take(rows),
            clicked=self.clicked[rows],
            cost=self.cost[rows],
            features={name: column.take(rows) for name, column in self.features.items()},
            visit=self.is_visit[rows],
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join one or more sets of journeys that have the same features."""
        plain = ("lengths", "user", "converted", "ended_at", "value", "time", "clicked", "cost")
        return cls(
            **{name: np.concatenate([getattr(part, name) for part in parts]) for name in plain},
            channel=Categories.concatenate([part.channel for part in parts]),
            campaign=Categories.concatenate([part.campaign for part in parts]),
            features={
                name: Categories.concatenate([part.features[name] for part in parts])
                for name in parts[0].features
            },
            visit=np.concatenate([part.is_visit for part in parts]),
        )
