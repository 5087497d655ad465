"""What is known of a journey at a moment: the baseline's terms, and the earlier touches."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from touchline.models.errors import TouchlineError
from touchline.models.grouping import channel_campaigns
from touchline.models.incremental.timing.spells import ORDER, VISIT
from touchline.models.journeys import DAY, Categories, Flags, Floats, Ints, Journeys

MAX_TOUCHES = 64  # the newest, at any moment
MAX_CHANNELS = 40  # the rest share one effect
MAX_CAMPAIGNS = 12  # the rest have their channel's effect
MAX_VALUES = 160  # of all features together
MAX_PERIODS = 90  # of a day or more
_MIN_TOUCHES = 50  # for a feature value to get a term
_YOUNGEST = 10 / 1440  # ten minutes are added to every age, so that no curve is infinite at 0
_ELAPSED_KNOTS = np.array([0.1, 0.5, 1.5, 3, 6, 10, 15, 22, 32, 50])  # days
_QUIET_KNOTS = np.array([0.5, 2, 5, 9, 14])


@dataclass(frozen=True)
class Moments:
    baseline_terms: NDArray[np.float32]  # one row a moment

    # One row for each moment and each touch before it.
    moment: Ints
    row: Ints  # the touch, in the journeys
    channel: Ints
    campaign: Ints
    clicked: Flags
    age: Floats  # in days
    log_repeats: Floats  # log(1 + the earlier touches of its channel that are still fresh)

    def __len__(self) -> int:
        return len(self.baseline_terms)

    def part(self, moments: slice) -> Moments:
        """Its terms are stored column by column, as the derivatives read them."""
        pairs = slice(*self.moment.searchsorted([moments.start, moments.stop]))
        columns = (self.row, self.channel, self.campaign, self.clicked, self.age, self.log_repeats)
        return Moments(
            np.asfortranarray(self.baseline_terms[moments]),
            self.moment[pairs] - moments.start,
            *(column[pairs] for column in columns),  # type: ignore[arg-type]
        )

    @cached_property
    def log_age(self) -> Floats:
        return np.log(self.age)


@dataclass(frozen=True)
class Terms:
    """The channels and feature values that have parameters of their own."""

    channels: list[str]
    values: dict[str, list[str]]
    direct: list[str]  # visits on the way to buying, which no ad is
    periods: list[int]  # the edges of the spans of the history that have a baseline of their own
    campaigns: list[list[str]] = field(default_factory=list)  # each a channel and a campaign
    # Lasting intent is held fixed by the user's habits over the whole spell, or else by their past.
    has_regulars: bool = False

    @classmethod
    def fit(
        cls, journeys: Journeys, direct: Sequence[str] = (), has_regulars: bool = False
    ) -> Self:
        each = MAX_VALUES // max(len(journeys.features), 1)
        values = {n: _commonest(c, each, _MIN_TOUCHES) for n, c in journeys.features.items()}
        first, last = int(journeys.time.min()) // DAY, int(journeys.time.max()) // DAY
        step = (last - first) // MAX_PERIODS + 1
        periods = [day * DAY for day in range(first, last + step + 1, step)]
        channels = _commonest(journeys.channel, MAX_CHANNELS, 1)
        channels += [n for n in (ORDER, VISIT) if n in journeys.channel.names and n not in channels]
        campaigns = _lesser_campaigns(journeys, channels)
        return cls(channels, values, list(direct), periods, campaigns, has_regulars)

    @property
    def groups(self) -> int:
        """The channels, and one more for all others."""
        return len(self.channels) + 1

    @cached_property
    def baseline_blocks(self) -> dict[str, int]:
        """The columns of `Moments.baseline_terms`, block by block."""
        by_past = not self.has_regulars
        return {
            "elapsed": len(_ELAPSED_KNOTS) * by_past,
            "quiet": len(_QUIET_KNOTS) * by_past,
            "clock": 6,
            "calendar": len(self.periods) - 1,
            "activity": 2 * by_past,
            "habit": int(self.has_regulars),
            "mix": self.groups,
            "campaign_mix": len(self.campaigns),
            **{f"feature {name}": len(known) for name, known in self.values.items()},
        }

    def moments(
        self, journeys: Journeys, newest: Ints, time: Ints, habits: Floats | None = None
    ) -> Moments:
        """At each `time`, where `newest` is the row of the journey's last touch by then."""
        owner = journeys.owner[newest]
        first = journeys.first[owner]
        lengths = np.minimum(newest - first + 1, MAX_TOUCHES)
        moment = np.repeat(np.arange(len(time)), lengths)
        row = np.arange(len(moment)) + np.repeat(newest + 1 - lengths.cumsum(), lengths)
        pairs, pair = channel_campaigns(journeys.channel, journeys.campaign)
        known = {tuple(each): place for place, each in enumerate(self.campaigns)}
        campaigns = np.array([known.get(each, len(known)) for each in pairs], np.int64)[pair]
        channels, clicked = _places(journeys.channel, self.channels), journeys.clicked[row]

        def mix(places: Ints, size: int) -> Floats:
            counts: Ints | Floats
            if not self.has_regulars:
                counts = np.bincount(moment * size + places[row], minlength=len(time) * size)
                return np.log1p(counts).reshape(len(time), size)
            ads = ~journeys.channel.is_among([ORDER])
            counts = np.bincount(journeys.owner * size + places, ads, len(journeys) * size)
            return np.log1p(counts).reshape(len(journeys), size)[owner]

        days, clicks = time % (7 * DAY) / DAY, np.bincount(moment, clicked, len(time))
        turns = 2 * np.pi * np.column_stack([days, 2 * days, days / 7])
        period = np.searchsorted(self.periods, time, "right")
        blocks = {
            "elapsed": _ramps((time - journeys.time[first]) / DAY, _ELAPSED_KNOTS),
            "quiet": _ramps((time - journeys.time[newest]) / DAY, _QUIET_KNOTS),
            "clock": np.hstack([np.sin(turns), np.cos(turns)]),
            "calendar": period[:, None] == np.arange(1, len(self.periods)),
            "activity": np.column_stack([np.log(newest - first + 1), np.log1p(clicks)]),
            "habit": np.zeros((len(time), 1)) if habits is None else habits[:, None],
            "mix": mix(channels, self.groups),
            "campaign_mix": mix(campaigns, len(known) + 1),
            **{f"feature {name}": self._one_hot(journeys, name, newest) for name in self.values},
        }
        columns = [blocks[name][:, :size] for name, size in self.baseline_blocks.items()]
        return Moments(
            baseline_terms=np.concatenate(columns, axis=1, dtype=np.float32),
            moment=moment,
            row=row,
            channel=channels[row],
            campaign=campaigns[row],
            clicked=clicked,
            age=(time[moment] - journeys.time[row]) / DAY + _YOUNGEST,
            log_repeats=np.log1p(_repeats(journeys))[row],
        )

    def _one_hot(self, journeys: Journeys, name: str, newest: Ints) -> Flags:
        if name not in journeys.features:
            raise TouchlineError(f"The model needs the feature {name}. Add it to `features`.")
        column, known = journeys.features[name], self.values[name]
        # Often only some kinds of touch carry a feature: the newest that does speaks for the user.
        is_given = np.array([bool(value) for value in column.names], np.bool_)[column.codes]
        is_given[journeys.first] = True
        speaker = np.maximum.accumulate(np.where(is_given, np.arange(len(is_given)), 0))[newest]
        matches: Flags = _places(column, known)[speaker, None] == np.arange(len(known))
        return matches


def _lesser_campaigns(journeys: Journeys, channels: list[str]) -> list[list[str]]:
    """The commonest campaigns but for each channel's largest, which the others are held against."""
    pairs, pair = channel_campaigns(journeys.channel, journeys.campaign)
    counts, met, lesser = np.bincount(pair), set(), []
    for at in sorted(range(len(pairs)), key=lambda at: (-counts[at], pairs[at])):
        channel, campaign = pairs[at]
        if channel in met and counts[at] >= _MIN_TOUCHES:
            lesser.append([channel, campaign])
        if channel in channels and channel != VISIT:
            met.add(channel)
    return lesser[:MAX_CAMPAIGNS]


def _commonest(column: Categories, most: int, at_least: int) -> list[str]:
    counts = np.bincount(column.codes)
    ranked = sorted(
        (-counts[c], column.names[c]) for c in np.flatnonzero(counts >= at_least).tolist()
    )
    return [name for _, name in ranked[:most]]


def _places(column: Categories, known: list[str]) -> Ints:
    """Each row's place in `known`, or one past its end."""
    places = {name: place for place, name in enumerate(known)}
    return np.array([places.get(name, len(known)) for name in column.names], np.int64)[column.codes]


def _ramps(days: Floats, knots: Floats) -> Floats:
    """Columns that each rise from 0 to 1 between two knots. Weighted, they make any curve."""
    starts = np.concatenate([[0], knots[:-1]])
    ramps: Floats = ((days[:, None] - starts) / (knots - starts)).clip(0, 1)
    return ramps


def _repeats(journeys: Journeys) -> Floats:
    """For each touch, its journey's last few touches of the same channel, fading over days."""
    order = np.lexsort((journeys.channel.codes, journeys.owner))
    owner, channel, time = (
        journeys.owner[order],
        journeys.channel.codes[order],
        journeys.time[order],
    )
    fresh = np.zeros(len(order))
    for back in range(1, 9):
        same = np.flatnonzero((owner[back:] == owner[:-back]) & (channel[back:] == channel[:-back]))
        if not len(same):
            break
        fresh[order[same + back]] += np.exp((time[same] - time[same + back]) / (3 * DAY))
    return fresh
