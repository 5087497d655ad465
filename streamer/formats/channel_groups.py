"""GA4's default channel groups, by source, medium and campaign in lower case."""

import re

from touchline.streamer.formats.sites import MAIL, SEARCH, SHOPPING, SOCIAL, VIDEO, kind_of

DIRECT, UNASSIGNED = "Direct", "Unassigned"
_PAID = re.compile(r"cp|^ppc$|^retargeting$|^paid")
_SHOP_CAMPAIGN = re.compile(r"(^|[^a-df-z])shop|shopping")
_PAID_GROUPS = {SEARCH: "Paid Search", SOCIAL: "Paid Social", VIDEO: "Paid Video"}
_DISPLAY = ("display", "banner", "expandable", "interstitial", "cpm")
_SOCIAL = ("social", "social-network", "social-media", "sm", "social network", "social media")
_EMAIL = ("email", "e-mail", "e_mail", "e mail")
_AFFILIATE = ("affiliate", "affiliates")


def is_ad(medium: str) -> bool:
    return medium in _DISPLAY or bool(_PAID.search(medium))


def channel_group(source: str, medium: str, campaign: str) -> str:
    # GA4 goes by the source here too, and so calls rakuten / affiliate a search.
    kind = "" if medium in (*_EMAIL, *_AFFILIATE, "sms") else kind_of(source)
    is_paid = bool(_PAID.search(medium))
    # GA4 goes by the campaign's name here too, which would part these ads from their spend.
    if (is_paid and kind == SOCIAL) or medium in _DISPLAY:
        campaign = ""
    is_shopping = kind == SHOPPING or bool(_SHOP_CAMPAIGN.search(campaign))
    groups = (
        (DIRECT, not (source or medium or campaign)),
        ("Cross-network", "cross-network" in campaign),
        ("Paid Shopping", is_paid and is_shopping),
        (_PAID_GROUPS.get(kind, ""), is_paid and kind in _PAID_GROUPS),
        ("Display", medium in _DISPLAY),
        ("Paid Other", is_paid),
        ("Organic Shopping", is_shopping),
        ("Organic Social", kind == SOCIAL or medium in _SOCIAL),
        ("Organic Video", kind == VIDEO or "video" in medium),
        ("Organic Search", kind == SEARCH or medium == "organic"),
        ("Email", kind == MAIL or source in _EMAIL or medium in _EMAIL),
        ("Referral", medium in ("referral", "app", "link")),
        ("Affiliates", medium in _AFFILIATE),
        ("Audio", medium == "audio"),
        ("SMS", "sms" in (source, medium)),
        (
            "Mobile Push Notifications",
            source == "firebase" or bool(re.search("push$|mobile|notification", medium)),
        ),
    )
    return next((name for name, applies in groups if applies), UNASSIGNED)
