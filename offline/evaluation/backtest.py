"""Algorithm 1 of the paper: replay the touches in time order under a budget for each channel."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from touchline.models.journeys import Floats, Ints, Journeys
from touchline.streamer.events.event import MILLIONTHS

CHUNK = 2**14


@dataclass(frozen=True)
class Outcome:
    cost: float
    conversions: int
    value: float
    touched: float  # journeys that were shown at least one touch


class BackTest:
    """A touch is shown if its channel has more left than it costs, or if it is free.

    Otherwise its journey is blacklisted: its later touches are skipped, and its conversion is
    lost. A journey of weight w stands for w like it, so its touches cost w times as much.
    """

    def __init__(self, journeys: Journeys, weights: Floats, chunk: int = CHUNK) -> None:
        self._journeys, self._weights, self._chunk = journeys, weights, chunk
        # Whole millionths add up exactly, in any order.
        cost = np.rint(journeys.cost * weights[journeys.owner] * MILLIONTHS)
        paid = np.flatnonzero(cost)
        self._rows = paid[np.argsort(journeys.time[paid], kind="stable")]
        self._cost = cost[self._rows]
        self._channel = journeys.channel.codes[self._rows].astype(np.intp)
        self._owner = journeys.owner[self._rows]
        self.full_cost = int(self._cost.sum())  # in millionths

    def run(self, budgets: Mapping[str, int]) -> Outcome:
        """`budgets` are in millionths. A channel that is not named has none."""
        journeys, end = self._journeys, len(self._rows)
        left = np.array([budgets.get(name, 0) for name in journeys.channel.names], np.float64)
        refused_at = np.full(len(journeys), end)  # the blacklist: each journey's refused touch
        cost = 0.0
        for start in range(0, end, self._chunk):
            spent = self._play(np.arange(start, min(start + self._chunk, end)), left, refused_at)
            left -= spent
            cost += float(spent.sum())

        whole = refused_at == end
        touched = whole.copy()
        touched[~whole] = self._rows[refused_at[~whole]] != journeys.first[~whole]
        won = whole & journeys.converted
        return Outcome(
            cost=cost / MILLIONTHS,
            conversions=int(won.sum()),
            value=float(journeys.value[won].sum()),
            touched=float(self._weights[touched].sum()),
        )

    def _play(self, touches: Ints, left: Floats, refused_at: Ints) -> Floats:
        """What a run of touches spends by channel. Adds to the blacklist.

        Order matters only on channels that may run out within the run, so only those are played
        touch by touch.
        """

        def alive(touches: Ints) -> Ints:
            return touches[touches < refused_at[self._owner[touches]]]

        def by_channel(touches: Ints) -> Floats:
            sums = np.bincount(self._channel[touches], self._cost[touches], len(left))
            return sums.astype(np.float64, copy=False)

        touches = alive(touches)
        too_dear = touches[self._cost[touches] >= left[self._channel[touches]]]
        np.minimum.at(refused_at, self._owner[too_dear], too_dear)
        touches = alive(touches)
        close = touches[(by_channel(touches) >= left)[self._channel[touches]]]
        refused = self._refused_in_turn(close, left)
        refused_at[list(refused)] = list(refused.values())
        return by_channel(alive(touches))

    def _refused_in_turn(self, touches: Ints, left: Floats) -> dict[int, int]:
        """The algorithm as printed. Returns each blacklisted journey's refused touch."""
        budgets = left.tolist()
        refused: dict[int, int] = {}
        columns = (touches, self._owner[touches], self._channel[touches], self._cost[touches])
        for touch, journey, channel, cost in zip(*(c.tolist() for c in columns), strict=True):
            if journey not in refused:
                if budgets[channel] > cost:
                    budgets[channel] -= cost
                else:
                    refused[journey] = touch
        return refused
