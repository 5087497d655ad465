"""What kind of advertising a campaign is, from its name and from where its visits fall."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np

from touchline.models.incremental.evidence import Kind, KindRule
from touchline.models.journeys import Floats

# Chances are given in this order.
PAID_KINDS: tuple[Kind, ...] = ("harvesting", "prospecting", "awareness")
UNKNOWN = np.array([0.3, 0.45, 0.25])

_UNPAID = re.compile(r"\b(direct|organic|referrals?|seo|natural|unassigned|none|not set)\b")
_NOT_BRAND = re.compile(r"\b(non?|un|ex) ?brand\w*|\bbrand (aware|film|video|lift|build|story)\w*")
_BRAND = re.compile(r"\bbrand")
# The first that matches decides.
_BY_NAME = [
    (re.compile(pattern), np.array(chances))
    for pattern, chances in (
        (r"re ?target|re ?market|\b(rmkt|rtg|dpa|cart|basket)\b|abandon", (0.94, 0.05, 0.01)),
        (r"coupon|voucher|cash ?back|loyalty", (0.94, 0.05, 0.01)),
        (r"\be ?mail|newsletter|\b(sms|push|crm)\b", (0.7, 0.28, 0.02)),
        (r"affiliate", (0.7, 0.28, 0.02)),
        (r"\b(c?tv|ooh|print)\b|television|video|youtube|podcast|radio|audio", (0.02, 0.1, 0.88)),
        (r"billboard|outdoor|awareness|sponsor|influencer", (0.02, 0.1, 0.88)),
        (r"social|facebook|instagram|tiktok|pinterest|snapchat|\bmeta\b", (0.08, 0.42, 0.5)),
        (r"display|banner|programmatic", (0.15, 0.3, 0.55)),
        (r"generic|shopping|competitor|\bnonbrand\b", (0.05, 0.92, 0.03)),
        (r"search|\b(sem|ppc|cpc|pmax)\b|performance max|cross network", (0.25, 0.72, 0.03)),
    )
]
_SURELY_HARVESTING = _BY_NAME[0][1]


def stated_kind(rules: Sequence[KindRule], channel: str, campaign: str) -> Kind | None:
    """By the first rule that matches, in any letter case."""
    for rule in rules:
        pairs = (channel, rule.channel), (campaign, rule.campaign)
        if all(matches(name, pattern) for name, pattern in pairs):
            return rule.kind
    return None


def matches(name: str, pattern: str) -> bool:
    """Only * and ? are special, since campaigns' names often hold brackets."""
    return fnmatchcase(name.casefold(), pattern.casefold().replace("[", "[[]"))


def sounds_unpaid(channel: str) -> bool:
    return bool(_UNPAID.search(_words(channel))) and "mail" not in _words(channel)


def chances_by_name(channel: str, campaign: str) -> Floats | None:
    """The chance of each of PAID_KINDS, or None if the names say nothing."""
    words = _NOT_BRAND.sub("nonbrand", f"{_words(channel)} | {_words(campaign)}")
    chances = next((chances for pattern, chances in _BY_NAME if pattern.search(words)), None)
    # A brand campaign on video builds the brand. One on search catches those who know it.
    if _BRAND.search(words) and (chances is None or chances[2] < 0.5):
        return _SURELY_HARVESTING
    return chances


def surely_harvests(channel: str) -> bool:
    chances = chances_by_name(channel, "")
    return chances is not None and bool(chances[0] >= _SURELY_HARVESTING[0])


def with_behaviour(chances: Floats, opening: float, dearness: float, follows: bool) -> Floats:
    """The chances, once the campaign's visits have been looked at.

    `opening` is how much likelier its visits are to open a journey than unpaid visits are, and
    `dearness` what such a visit costs against the shop's usual. Both are logarithms.
    `follows` says that its spend rises and falls with demand from day to day.
    """
    harvesting = np.clip(-2.5 * (opening - 0.25), -2.5, 3) + 1.5 * follows
    awareness = np.clip(1.5 * (dearness - 0.6), -1.5, 2.5) * (opening > -1)
    weighed: Floats = chances * np.exp([harvesting, 0, awareness])
    return weighed / weighed.sum()


def _words(name: str) -> str:
    return re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).casefold()
