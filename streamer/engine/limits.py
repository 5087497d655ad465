"""The settings that shape journeys, as plain numbers."""

from typing import NamedTuple

from touchline.streamer.engine.cutting import CONVERTED, Journey
from touchline.streamer.settings import Settings


class Limits(NamedTuple):
    timeout: int
    lateness: int
    refund_window: int
    max_touches: int
    markov_order: int

    @classmethod
    def of(cls, settings: Settings) -> "Limits":
        return cls(*(getattr(settings, name) for name in cls._fields))

    def final_at(self, journey: Journey) -> int:
        """Once stream time is past this, no event can change the journey."""
        wait = self.lateness + (self.refund_window if journey.status == CONVERTED else 0)
        return journey.ends_at + wait
