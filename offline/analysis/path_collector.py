"""The paths of a replay's journeys."""

import numpy as np

from touchline.models.journeys import DAY, Floats
from touchline.models.paths import Paths
from touchline.streamer.columnar.journeys import JourneyTable
from touchline.streamer.events.times import Calendar
from touchline.streamer.totals.summary import View


class PathCollector:
    """As in the totals, a conversion is in view by its own day, and others by their first."""

    def __init__(self, timezone: str, view: View) -> None:
        self._calendar, self._days_in_view = Calendar(timezone), view.days
        self._parts: list[Paths] = []
        self._waits: list[Floats] = []

    def add(self, journeys: JourneyTable) -> None:
        days = self._calendar.days(
            np.where(journeys.converted, journeys.ends_at, journeys.started_at)
        )
        journeys = journeys.take(
            (days >= self._days_in_view.start) & (days < self._days_in_view.stop)
        )
        converted, channel = (
            journeys.converted.astype(np.float64),
            journeys.channels_and_campaigns()[0],
        )
        self._parts.append(
            Paths(journeys.lengths.copy(), converted, journeys.value, 1 - converted, channel)
        )
        won = journeys.take(journeys.converted & (journeys.lengths > 0))
        self._waits.append((won.ends_at - won.started_at) / DAY)

    def paths(self) -> Paths:
        self.add(JourneyTable.empty())
        return Paths.concatenate(self._parts)

    def days_to_convert(self) -> Floats:
        return np.concatenate([np.zeros(0), *self._waits])
