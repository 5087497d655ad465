"""The shops that log only visits."""

from dataclasses import replace

from touchline.offline.simulation.visits.parameters import Harvesting, Prospecting, VisitsWorld

_GENERIC = Prospecting(
    "Generic Search",
    "generic_categories",
    budget=(0.22, 0.55),
    cost=(1.5, 6),
    incrementality=(0.3, 0.9),
    unseen=(0.03, 0.25),
    delay=(0.5, 3),
    quality=(0.7, 1.4),
)
_SOCIAL = Prospecting(
    "Paid Social",
    "prospecting_lookalikes",
    budget=(0.22, 0.55),
    cost=(1.5, 7),
    incrementality=(0.45, 0.95),
    unseen=(0.15, 0.65),
    delay=(1, 6),
    quality=(0.45, 1.15),
)
_VIDEO = Prospecting(
    "Paid Video",
    "youtube_awareness",
    budget=(0.18, 0.5),
    cost=(1.8, 11),
    incrementality=(0.5, 0.95),
    unseen=(0.5, 0.93),
    delay=(2, 9),
    quality=(0.5, 1.2),
    flights=True,
)
_TV = Prospecting(
    "TV",
    "national_spots",
    budget=(0.35, 0.9),
    cost=(3, 18),
    incrementality=(1, 1),
    unseen=(1, 1),
    delay=(2, 11),
    quality=(0.7, 1.3),
    flights=True,
)
_BRAND = Harvesting(
    "Brand Search",
    "brand_exact",
    catch=(0.15, 0.35),
    browsing=0.9,
    entry=0.9,
    incrementality=(0.02, 0.35),
    cost=(0.15, 0.9),
)
_RETARGETING = Harvesting(
    "Retargeting",
    "cart_abandoners",
    catch=(0.1, 0.26),
    browsing=0.25,
    entry=0,
    incrementality=(0.04, 0.4),
    cost=(0.8, 4),
)
_AFFILIATES = Harvesting(
    "Affiliates",
    "coupon_sites",
    catch=(0.07, 0.2),
    browsing=0.07,
    entry=0.03,
    incrementality=(0.02, 0.3),
    cost=(0.06, 0.15),
    commission=True,
)

VISITS = VisitsWorld(
    "The ordinary shop: seven paid channels, TV among them, and a sale week.",
    prospecting=(
        _GENERIC,
        replace(_GENERIC, name="generic_products", budget=(0.1, 0.35)),
        _SOCIAL,
        replace(_SOCIAL, name="prospecting_interests", budget=(0.1, 0.35)),
        _VIDEO,
        _TV,
    ),
    harvesting=(_BRAND, _RETARGETING, _AFFILIATES),
)
HARVESTING = VisitsWorld(
    "Harvesting campaigns get most last touches, and share channels with prospecting ones.",
    prospecting=(replace(_GENERIC, channel="Paid Search"), _SOCIAL, _VIDEO),
    harvesting=(
        replace(_BRAND, channel="Paid Search", catch=(0.25, 0.36), entry=1.4),
        replace(_RETARGETING, channel="Paid Social", name="retargeting_viewers", catch=(0.1, 0.18)),
        replace(_RETARGETING, channel="Display", name="remarketing_cart", catch=(0.1, 0.18)),
        replace(_AFFILIATES, catch=(0.12, 0.2)),
    ),
)
VIEW_THROUGH = VisitsWorld(
    "Most of the effect leaves no click: video, TV and podcasts.",
    prospecting=(
        replace(_GENERIC, budget=(0.1, 0.3)),
        replace(_SOCIAL, budget=(0.15, 0.4), unseen=(0.45, 0.8)),
        replace(_VIDEO, budget=(0.35, 0.8), unseen=(0.8, 0.97), flights=False),
        replace(_TV, budget=(0.6, 1.3)),
        replace(_TV, channel="Podcasts", name="host_reads", budget=(0.2, 0.55), cost=(2, 12)),
    ),
    harvesting=(_BRAND, _RETARGETING),
)

VISITS_WORLDS = {
    "visits": VISITS,
    "harvesting": HARVESTING,
    "view_through": VIEW_THROUGH,
    "demand_led": replace(
        VISITS,
        description="All spend also follows demand: the season, its drift and the sale.",
        season=(0.15, 0.3),
        follows_demand=(0.7, 1.5),
    ),
    "flat_spend": replace(
        VISITS,
        description="Spend varies only by small daily noise, and TV has a flat fee.",
        flat_spend=True,
    ),
    "lost_cookies": replace(
        VISITS,
        description="About half of the return visits come under a new id.",
        lost_cookies=(0.35, 0.65),
    ),
    "no_lift": replace(
        VISITS,
        description="Ads cause nothing: all who click were coming anyway.",
        ads_work=False,
    ),
}
