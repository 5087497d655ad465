"""Lines: the campaigns, or groups of small campaigns, that each get an estimate of their own."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from touchline.models.grouping import channel_campaigns
from touchline.models.incremental.evidence import Activity, Kind
from touchline.models.incremental.kinds import PAID_KINDS, chances_by_name
from touchline.models.journeys import Floats, Ints, Journeys


@dataclass
class Line:
    channel: str
    campaigns: list[str]
    kind: Kind
    # Its part of the channel's spend that names no campaign of any line.
    loose_share: float = 0.0
    is_timed: bool = False  # whether the timing of its touches is evidence
    by_spend: bool = False  # whether its effect follows its spend, or else its touches
    has_flat_fee: bool = False

    # The estimate.
    evidence: str = "prior"
    conversions: float = 0.0  # that it caused in the history that was trained on
    first_share: float = 0.0  # of a conversion, for a visit that opens the journey
    later_share: float = 0.0  # for later visits; or, if timed, a factor on timing's share
    unseen: float = 0.0  # conversions that belong to no touch, for each unit of response
    usual_spend: float = 1.0  # on a day with any, which gives one unit of response
    elasticity: list[float] = field(default_factory=lambda: [1.0] * 3)  # low, middle, high


class Daily(NamedTuple):
    """One row a line, one column a day."""

    spend: Floats
    touches: Floats


class Lines(Sequence[Line]):
    """Finds the line of any channel and campaign. `len(lines)` stands for none."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self._lines = lines
        self._named = {
            (each.channel, c): at for at, each in enumerate(lines) for c in each.campaigns
        }
        self.of_channel: dict[str, list[int]] = defaultdict(list)
        for at, line in enumerate(lines):
            self.of_channel[line.channel].append(at)
        self.of_channel = dict(self.of_channel)

    def __len__(self) -> int:
        return len(self._lines)

    def __getitem__(self, at: int) -> Line:  # type: ignore[override]
        return self._lines[at]

    def find(self, channel: str, campaign: str) -> int:
        """A new campaign joins its channel's largest line of the kind that its name suggests."""
        if (at := self._named.get((channel, campaign))) is not None:
            return at
        places = self.of_channel.get(channel, [len(self)])
        if len(places) == 1:
            return places[0]
        kind = kind_by_name(channel, campaign)
        alike = (at for at in places if (self[at].kind == "harvesting") == (kind == "harvesting"))
        return next(alike, places[0])

    def of_touches(self, journeys: Journeys) -> Ints:
        pairs, pair = channel_campaigns(journeys.channel, journeys.campaign)
        return np.array([self.find(*each) for each in pairs], np.int64)[pair]

    def daily(self, activity: Activity, days: range) -> Daily:
        activity = activity.within(days)
        (pairs, pair), day = activity.pairs, activity.day - days.start
        line = np.array([self.find(*each) for each in pairs], np.int64)[pair]

        def by_line(amounts: Floats) -> Floats:
            sums = np.bincount(line * len(days) + day, amounts, (len(self) + 1) * len(days))
            return sums.reshape(len(self) + 1, len(days))[:-1].astype(np.float64)

        is_loose = np.array([self._is_loose(*each) for each in pairs], np.bool_)[pair]
        spend, loose = by_line(activity.spend * ~is_loose), by_line(activity.spend * is_loose)
        for places in self.of_channel.values():
            spend[places] += np.outer([self[at].loose_share for at in places], loose[places].sum(0))
        return Daily(spend, by_line(activity.touches))

    def _is_loose(self, channel: str, campaign: str) -> bool:
        is_shared = any(self[at].loose_share for at in self.of_channel.get(channel, ()))
        return is_shared and (not campaign or (channel, campaign) not in self._named)


@lru_cache(maxsize=16_384)
def kind_by_name(channel: str, campaign: str) -> Kind | None:
    chances = chances_by_name(channel, campaign)
    return None if chances is None else PAID_KINDS[chances.argmax()]
