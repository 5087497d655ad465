"""The worlds that can be simulated."""

from dataclasses import replace

from touchline.offline.simulation.combining import Multiply, Saturate
from touchline.offline.simulation.offers import OffersWorld
from touchline.offline.simulation.parameters import (
    Burst,
    Channel,
    Residents,
    Segment,
    Visitors,
    World,
)
from touchline.offline.simulation.visits.parameters import VisitsWorld
from touchline.offline.simulation.visits.worlds import VISITS_WORLDS

SHOP = World(
    description="A small shop, whose ads ignore intent; effects add.",
    users=30_000,
    traffic=Visitors(organic_orders=0.043, interest_half_life=5, mean_touches=5, mean_gap=0.8),
    channels=(
        Channel("display", 30, 0.12, 3, 0.01, 0.15, 0, -0.6, ("prospecting", "spring_sale")),
        Channel("paid_social", 22, 0.9, 4, 0.035, 0.16, 0.6, -0.3, ("lookalikes", "stories")),
        Channel("video", 12, 0.9, 7, 0.015, 0.38, 0, -0.9, ("brand_film", "how_to")),
        Channel("retargeting", 13, 0.35, 2, 0.04, 0.09, 0.4, 0.9, ("cart", "viewed_product")),
        Channel("paid_search", 11, 3.0, 2, 0.2, 0, 2.2, 0.4, ("brand", "generic", "shopping")),
        Channel("email", 8, 1.8, 2.5, 0.12, 0.16, 0, 0.5, ("newsletter", "win_back")),
        Channel("affiliate", 1.5, 4.0, 2, None, 0, 0.9, 0.6, ("coupons", "reviews")),
        Channel("direct", 2, 0, 1, stage=0.7),
    ),
    segments=(
        Segment("new", 0.65, 0.7, 62),
        Segment("returning", 0.27, 1.3, 74),
        Segment("loyal", 0.08, 2.4, 95),
    ),
    devices={"ios": 0.36, "android": 0.31, "desktop": 0.33},
    hidden_intent=0.4,
    click_lift=3,
)

# The other worlds share this media plan. Retargeting and brand search never get a lift.
_MEDIA = (
    Channel("display", 28, 0, 1, 0.01, 0.03, 0, -0.5, ("prospecting", "spring_sale")),
    Channel("paid_social", 18, 0, 1, 0.04, 0.04, 0.3, -0.3, ("lookalikes", "stories")),
    Channel("video", 11, 0, 1, 0.015, 0.12, 0, -0.7, ("brand_film", "how_to")),
    Channel("email", 9, 0, 1, 0.12, 0.04, 0, 0.3, ("newsletter", "win_back"), chase=0.3),
    Channel("paid_search", 6, 0, 1, 0.2, 0, 1.1, 0.2, ("generic", "shopping"), chase=0.2),
    Channel("affiliate", 3, 0, 1, None, 0, 0.5, 0.3, ("coupons", "reviews")),
    Channel("retargeting", 18, 0, 1, 0.04, 0.04, 0.2, 0.7, ("cart", "viewed_product"), chase=1),
    Channel("brand_search", 7, 0, 1, None, 0, 0.3, 0.5, ("brand",), chase=1.2),
)


def _media(**effects: tuple[float, float, float]) -> tuple[Channel, ...]:
    """The media plan, with a (lift, days to its peak, half-life) for each channel that works."""
    channels = {each.name: each for each in _MEDIA}
    for name, (lift, peak, half_life) in effects.items():
        channels[name] = replace(channels[name], lift=lift, peak=peak, half_life=half_life)
    return tuple(channels.values())


NO_EFFECT = World(
    description="Ads chase intent and cause nothing.",
    users=24_000,
    traffic=Residents(daily_organic_orders=0.0017, daily_touches=0.33),
    channels=_MEDIA,
    segments=(
        Segment("new", 0.6, 0.45, 62),
        Segment("returning", 0.3, 1.3, 74),
        Segment("loyal", 0.1, 3.4, 95),
    ),
    devices=SHOP.devices,
    click_lift=3,
)
ADDITIVE = replace(
    NO_EFFECT,
    description="Effects add, and a clicked ad is worth eight views.",
    traffic=Residents(daily_organic_orders=0.00068, daily_touches=0.33),
    channels=_media(
        display=(0.1, 0, 2),
        paid_social=(0.8, 0, 3),
        video=(1.2, 0, 5),
        email=(1.2, 0, 2),
        paid_search=(4, 0, 1),
        affiliate=(3, 0, 2),
    ),
    click_lift=8,
)
SATURATING = replace(
    NO_EFFECT,
    description="Each further ad adds less.",
    users=56_000,
    traffic=Visitors(organic_orders=0.021, interest_half_life=7, mean_touches=10, mean_gap=0.9),
    channels=_media(
        display=(0.2, 0, 3),
        paid_social=(4, 0, 4),
        video=(0.8, 0, 4),
        email=(5, 0, 2),
        paid_search=(4, 0, 2),
        affiliate=(10, 0, 3),
    ),
    combining=Saturate(limit=4),
    repeat_buyers=False,
)
MULTIPLYING = replace(
    NO_EFFECT,
    description="Effects multiply, so ads work best together.",
    traffic=Residents(daily_organic_orders=0.00068, daily_touches=0.33),
    channels=_media(
        display=(0.05, 0, 3),
        paid_social=(0.25, 0, 3),
        video=(1.1, 0, 5),
        email=(0.5, 0, 2),
        paid_search=(1.6, 0, 2),
        affiliate=(2.5, 0, 2),
    ),
    combining=Multiply(),
    click_lift=2,
)
DELAYED = replace(
    NO_EFFECT,
    description="Effects peak after up to five days, and are the same at any intent.",
    users=25_000,
    traffic=Residents(daily_organic_orders=0.00072, daily_touches=0.33),
    channels=_media(
        display=(0.15, 2, 2),
        paid_social=(0.5, 3, 2),
        video=(2.5, 5, 3),
        email=(2.5, 1.5, 1.5),
        paid_search=(2, 0, 1),
        affiliate=(4, 2, 2),
    ),
    lift_follows_intent=False,
    repeat_buyers=False,
)
HIDDEN = replace(
    NO_EFFECT,
    description="Ads chase lasting intent that no feature shows; effects add, whatever the intent.",
    traffic=Residents(daily_organic_orders=0.00072, daily_touches=0.33),
    channels=_media(
        display=(0.1, 0, 3),
        paid_social=(2.2, 0, 3),
        video=(0.6, 0, 4),
        email=(1.5, 0, 2),
        paid_search=(5, 0, 1.5),
        affiliate=(7, 0, 2),
    ),
    hidden_intent=0.8,
    lift_follows_intent=False,
)
TANGLED = replace(
    SATURATING,
    description="Ads chase lasting hidden intent; effects multiply and peak after days.",
    traffic=Visitors(organic_orders=0.022, interest_half_life=10, mean_touches=10, mean_gap=1.5),
    channels=_media(
        display=(0.05, 1, 2),
        paid_social=(0.35, 2, 2),
        video=(1.2, 4, 3),
        email=(0.9, 1, 2),
        paid_search=(1.5, 0, 2),
        affiliate=(2, 0, 3),
    ),
    combining=Multiply(),
    click_lift=2,
    hidden_intent=0.7,
)
BURST = replace(
    ADDITIVE,
    description="Beyond any observational model: a passing need drives brand search and buying.",
    traffic=Residents(daily_organic_orders=0.0006, daily_touches=0.32),
    burst=Burst(daily_chance=0.005, days=3, intent=35, channel="brand_search", touches=2.5),
)
FREQUENT_BUYERS = OffersWorld(
    description="Known customers buy eight times a month; random offers lift that for a week.",
    users=15_000,
    days=42,
    campaigns=(
        ("Email", "weekly_discount"),
        ("Email", "new_products"),
        ("Mobile Push Notifications", "bonus_points"),
        ("SMS", "two_for_one"),
    ),
    daily_orders=8 / 30,
    reached=0.75,
    order_value=12,
)

IMPRESSION_WORLDS = {
    "shop": SHOP,
    "additive": ADDITIVE,
    "saturating": SATURATING,
    "multiplying": MULTIPLYING,
    "delayed": DELAYED,
    "no_effect": NO_EFFECT,
    "hidden": HIDDEN,
    "tangled": TANGLED,
    "burst": BURST,
}
WORLDS: dict[str, World | VisitsWorld | OffersWorld] = {
    **IMPRESSION_WORLDS,
    **VISITS_WORLDS,
    "frequent_buyers": FREQUENT_BUYERS,
}
