"""What a world is made of. A world is parameters only; times are in days."""

from dataclasses import dataclass, field
from typing import ClassVar

from touchline.offline.simulation.combining import Add, Combining


@dataclass(frozen=True)
class Channel:
    name: str
    share: float  # of touches, relative to the other channels
    lift: float  # the most that one touch adds to the user's rate of buying, in baselines
    half_life: float  # of that lift, from its peak
    click_rate: float | None = None  # None: every touch is a visit, a click with no impression
    impression_cost: float = 0.0
    click_cost: float = 0.0
    stage: float = 0.0  # below 0 it comes early in a visitor's journey, above 0 late
    campaigns: tuple[str, ...] = ()
    chase: float = 0.0  # a user's touches from it go as their intent to this power
    peak: float = 0.0  # how long the lift takes to build up


@dataclass(frozen=True)
class Segment:
    name: str
    share: float
    intent: float  # multiplies the baseline
    order_value: float  # the mean


@dataclass(frozen=True)
class Visitors:
    """Users arrive steadily, with a touch. More touches follow, and their interest fades."""

    organic_orders: float  # that a user of intent 1 would place with no ads
    interest_half_life: float
    mean_touches: float
    mean_gap: float  # between a user's touches


@dataclass(frozen=True)
class Residents:
    """Users are there throughout, and touches reach each at a steady rate of their own."""

    daily_organic_orders: float  # of a user of intent 1
    daily_touches: float


@dataclass(frozen=True)
class Burst:
    """A passing need, which no feature shows. It strikes a resident at most once."""

    daily_chance: float
    days: float
    intent: float  # multiplies the baseline while it lasts
    channel: str
    touches: float  # from that channel while it lasts, on average


@dataclass(frozen=True)
class World:
    logs: ClassVar[str] = "impressions, clicks"

    description: str
    users: int  # the default size
    traffic: Visitors | Residents
    channels: tuple[Channel, ...]
    segments: tuple[Segment, ...]
    devices: dict[str, float]
    click_lift: float  # a clicked impression lifts this many times as much
    combining: Combining = field(default_factory=Add)
    hidden_intent: float = 0.0  # the spread (log scale) of lasting intent that no feature shows
    lift_follows_intent: bool = True  # or else an ad adds the same rate to everybody
    repeat_buyers: bool = True  # or else a user is gone after one purchase
    burst: Burst | None = None
    days: int = 60  # the default length

    @property
    def intent_visible(self) -> bool:
        """Whether the `segment` feature tells all of a user's intent."""
        return not self.hidden_intent and self.burst is None
