"""A fitted `incremental` model: each touch's credit, and its form as plain data."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from touchline.models.incremental.effects import Effects
from touchline.models.incremental.evidence import History
from touchline.models.incremental.lines import Line
from touchline.models.incremental.timing.model import Timing
from touchline.models.incremental.traffic import later_shares
from touchline.models.interface import Model, SavedModel
from touchline.models.journeys import Floats, Journeys

# A channel that is new since training has timing's shared effect, and none for its visits.
NEW_CHANNEL = Line("", [], "prospecting", is_timed=True, later_share=1)


class Incremental(Model):
    name = "incremental"
    has_baseline = True

    def __init__(self, timing: Timing | None, effects: Effects | None, trusts_visits: bool) -> None:
        """`trusts_visits` says that a click's timing is evidence, as an impression's is."""
        self.timing, self.effects, self.trusts_visits = timing, effects, trusts_visits

    def credit(self, journeys: Journeys) -> Floats:
        """What is left of a conversion is the baseline's, or was caused unseen."""
        lines = [*(self.effects.lines if self.effects else ()), NEW_CHANNEL]
        line = np.zeros(len(journeys.time), np.int64)
        if self.effects:
            line = self.effects.lines.of_touches(journeys)

        def of_line(name: str) -> Any:
            return np.array([getattr(each, name) for each in lines])[line]

        is_timed, later_share = of_line("is_timed"), of_line("later_share")
        is_visit = journeys.is_visit & ~is_timed
        credit = np.zeros(len(line))
        credit[journeys.first] = (is_visit * of_line("first_share"))[journeys.first]

        def share_rest(shares: Floats) -> None:
            credit[:] += later_share * shares * (1 - journeys.total(credit))[journeys.owner]

        share_rest(later_shares(journeys, is_visit))
        if self.timing:
            is_timed &= ~journeys.channel.is_among(self.timing.terms.direct)
            if not self.trusts_visits:
                is_timed &= ~journeys.is_visit
            share_rest(self.timing.credit(as_timed(journeys, self.trusts_visits), is_timed))
        return credit.clip(0) * journeys.converted[journeys.owner]

    def credit_by_line(self, history: History, days: range) -> Floats:
        """The conversions of `days` that each line's touches are credited with."""
        assert self.effects is not None
        journeys, lines = history.journeys, self.effects.lines
        won = journeys.take(journeys.converted & (history.days_of(journeys.ended_at) >= days.start))
        sums = np.bincount(lines.of_touches(won), self.credit(won), len(lines) + 1)[:-1]
        return sums / history.evidence.positive_rate

    def curves(self) -> dict[str, Any]:
        """For the channels whose timing is evidence, a touch's effect as it ages."""
        return self.timing.curves() if self.timing else {"days": [], "channels": {}}

    def saved(self) -> SavedModel:
        parts = [each.saved() for each in (self.timing, self.effects) if each]
        return SavedModel(
            {"trusts_visits": self.trusts_visits}
            | {k: v for p in parts for k, v in p.config.items()},
            {name: array for part in parts for name, array in part.weights.items()},
        )

    @classmethod
    def restore(cls, saved: SavedModel, device: str = "cpu") -> Self:
        timing = Timing.restore(saved) if "terms" in saved.config else None
        return cls(timing, Effects.restore(saved), saved.config.get("trusts_visits", True))


def as_timed(journeys: Journeys, trusts_visits: bool) -> Journeys:
    """Where people click in order to buy, a click shows intent, and only the showing counts."""
    if trusts_visits:
        return journeys
    return replace(journeys, clicked=np.zeros_like(journeys.clicked), visit=journeys.is_visit)
