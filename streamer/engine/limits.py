"""How long journeys last and are kept, and how much one user may hold."""

from typing import NamedTuple

from touchline.models.journeys import DAY
from touchline.streamer.settings import Settings

MAX_USER_EVENTS, MAX_USER_REFUNDS = 20_000, 20_000
MAX_CONVERSION_NAMES = 50  # beside the default
_BEYOND_DOUBT = 2 * DAY  # forgetting runs a little behind, and that must not look like a backfill


class Limits(NamedTuple):
    timeout: int
    lateness: int
    refund_window: int
    max_touches: int
    markov_order: int
    repeat_orders: str

    @classmethod
    def of(cls, settings: Settings) -> Limits:
        return cls(*(getattr(settings, name) for name in cls._fields))

    def kept_for(self, is_order: bool) -> int:
        """How long a journey is kept after its end."""
        return self.lateness + (self.refund_window if is_order else 0)

    def backfill_age(self, is_order: bool) -> int:
        """An event that is further than this behind stream time is old history coming in."""
        return self.kept_for(is_order) + _BEYOND_DOUBT
