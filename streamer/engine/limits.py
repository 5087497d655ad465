"""How long journeys last and may change, and how much one user may hold."""

from typing import NamedTuple

from touchline.streamer.events.cutting import CONVERTED, Journey
from touchline.streamer.events.event import Rejected
from touchline.streamer.settings import Settings
from touchline.streamer.state.users import User

MAX_USER_EVENTS, MAX_USER_REFUNDS = 20_000, 1000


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
        return self.final_after(journey.ends_at, journey.status == CONVERTED)

    def final_after(self, ends_at: int, is_converted: bool) -> int:
        return ends_at + self.lateness + (self.refund_window if is_converted else 0)


def require_room(user: User, for_refund: bool = False) -> None:
    held = None
    if user.count >= MAX_USER_EVENTS:
        held = f"{MAX_USER_EVENTS:,} events"
    elif for_refund and user.rare and len(user.rare.refunds) >= MAX_USER_REFUNDS:
        held = f"{MAX_USER_REFUNDS:,} refunds"
    if held:
        raise Rejected(
            "limit",
            f"user_id already has {held} that are not yet final; "
            "filter out bots, and give each person an id of their own",
        )
