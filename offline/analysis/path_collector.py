"""The paths of a replay's journeys."""

import numpy as np

from touchline.models.journeys import DAY, Categories, Floats
from touchline.models.paths import Paths
from touchline.streamer.events.cutting import CONVERTED, UserJourney
from touchline.streamer.events.event import MILLIONTHS
from touchline.streamer.events.times import Calendar
from touchline.streamer.totals.summary import View


class PathCollector:
    """As in the totals, a conversion is in view by its own day, and others by their first."""

    def __init__(self, timezone: str, view: View) -> None:
        self._day, self._days_in_view = Calendar(timezone).day, view.days
        self._parts: list[Paths] = []
        self._waits: list[Floats] = []

    def add(self, owned: list[UserJourney]) -> None:
        journeys = [
            journey
            for _, journey in owned
            if self._day(
                journey.ends_at if journey.status == CONVERTED else journey.touches[0].time
            )
            in self._days_in_view
        ]
        if not journeys and self._parts:
            return
        converted = np.array([journey.status == CONVERTED for journey in journeys], np.float64)
        won = [journey for journey in journeys if journey.status == CONVERTED]
        value = np.zeros(len(journeys))
        value[converted > 0] = [journey.value / MILLIONTHS for journey in won]
        lengths = np.array([len(journey.touches) for journey in journeys], np.int64)
        channel = Categories.of([touch.channel for each in journeys for touch in each.touches])
        self._parts.append(Paths(lengths, converted, value, 1 - converted, channel))
        self._waits.append(
            np.array([j.ends_at - j.touches[0].time for j in won if j.touches]) / DAY
        )

    def paths(self) -> Paths:
        self.add([])
        return Paths.concatenate(self._parts)

    def days_to_convert(self) -> Floats:
        return np.concatenate([np.zeros(0), *self._waits])
