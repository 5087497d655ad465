"""Which channel brought a visitor to a page: by UTM tags, then click ids, then the referrer."""

import re
from collections.abc import Callable, Iterable
from fnmatch import translate
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote_plus

import msgspec

from touchline.streamer.events.fields import MAX_TEXT
from touchline.streamer.formats.campaigns import Campaign
from touchline.streamer.formats.channel_groups import channel_group
from touchline.streamer.formats.platforms import PLATFORMS, Platform, channel_of_type
from touchline.streamer.formats.sites import DETOUR, host_of, kind_of, site_of, with_parents
from touchline.streamer.settings import ChannelRule, Settings

# The source and medium that each implies. fbclid is on every link out of Facebook, paid or not.
_CLICK_IDS = {
    **dict.fromkeys(("gclid", "gbraid", "wbraid"), ("google", "cpc")),
    "dclid": ("google", "display"),
    "msclkid": ("bing", "cpc"),
    "yclid": ("yandex", "cpc"),
    "ttclid": ("tiktok", "cpc"),
    "twclid": ("twitter", "cpc"),
    "li_fat_id": ("linkedin", "cpc"),
    "sccid": ("snapchat", "cpc"),
    "rdt_cid": ("reddit", "cpc"),
    "fbclid": ("facebook", "referral"),
}
_PARAMETER = re.compile(
    rf"[?&#;](utm_source|utm_medium|utm_campaign|{'|'.join(_CLICK_IDS)})=([^&#]+)", re.IGNORECASE
)
_PLACEHOLDERS = frozenset(("(direct)", "(none)", "(not set)", "(organic)", "(referral)"))


class Page(msgspec.Struct, gc=False):
    """A page view, with the tags that the tracker has read, if it has."""

    url: str | None = None
    referrer: str | None = None
    source: str | None = None
    medium: str | None = None
    campaign: str | None = None
    click_id: str = ""  # the name of its parameter, such as gclid


class Arrival(NamedTuple):
    channel: str
    source: str
    medium: str
    campaign: str
    referrer: str  # its host
    is_tagged: bool


class Channels:
    def __init__(self, settings: Settings, campaigns: Iterable[Campaign] = ()) -> None:
        self._campaigns = tuple(campaigns)
        self._ignored = frozenset(map(host_of, settings.ignored_referrers))
        self._rules = [(rule.channel, _conditions(rule)) for rule in settings.channel_rules]
        self._reads_urls = any(rule.url for rule in settings.channel_rules)
        self._classified = lru_cache(maxsize=16_384)(self._classify)
        self._is_detour = lru_cache(maxsize=16_384)(self._check_detour)

    def arrival(self, page: Page) -> Arrival | None:
        """Say where a visitor came from. None if from this site, or from paying or signing in."""
        url, referrer = page.url or "", host_of(page.referrer) if page.referrer else ""
        if referrer and self._is_detour(referrer, host_of(url)):
            return None
        tags = (
            {name.lower(): value for name, value in _PARAMETER.findall(url)} if "=" in url else {}
        )
        source = _tag(page.source, tags.get("utm_source")).lower()
        medium = _tag(page.medium, tags.get("utm_medium")).lower()
        if medium == "referral" and "." in source and self._is_detour(source, host_of(url)):
            return None  # GA4 writes a referrer as tags
        campaign = _tag(page.campaign, tags.get("utm_campaign"))
        click_id = next(filter(tags.__contains__, _CLICK_IDS), "") if tags else ""
        classify = self._classify if self._reads_urls else self._classified
        landing = url if self._reads_urls else ""
        return classify(source, medium, campaign, click_id or page.click_id, referrer, landing)

    def of_spend(self, platform: str, campaign: str, campaign_type: str) -> str:
        """The channel of a row of spend: that of a paid visit from its platform and campaign."""
        sources, mediums = PLATFORMS.get(platform, Platform(("",), ("cpc",)))
        visits = [
            {"source": source, "medium": medium, "campaign": campaign, "url": "", "referrer": ""}
            for source in sources
            for medium in mediums
        ]
        return (
            self._ruled(visits)
            or (channel_of_type(campaign_type) if platform in ("google", "microsoft", "") else None)
            or channel_group(sources[0], mediums[0], campaign.lower())
        )

    def _ruled(self, visits: list[dict[str, str]]) -> str | None:
        """The channel of the user's first rule that matches any of these."""
        for channel, conditions in self._rules:
            for seen in visits:
                if all(matches(seen[name]) for name, matches in conditions.items()):
                    return channel
        return None

    def _check_detour(self, referrer: str, own_host: str) -> bool:
        return (
            site_of(referrer) == site_of(own_host)
            or kind_of(referrer) == DETOUR
            or not self._ignored.isdisjoint(with_parents(referrer))
        )

    def _classify(
        self, source: str, medium: str, campaign: str, click_id: str, referrer: str, url: str
    ) -> Arrival:
        is_tagged = bool(source or medium or campaign or click_id)
        if click_id == "fbclid":
            source = source or referrer or "facebook"
        # GA4's export calls an ad click organic when the link has no UTM tags.
        elif click_id and medium in ("", "organic", "referral"):
            source, medium = _CLICK_IDS[click_id]
        source = (source or referrer or _CLICK_IDS.get(click_id, ("",))[0]).removeprefix("www.")
        if not medium and source and (click_id or source == referrer.removeprefix("www.")):
            medium = "referral"
        seen = {"source": source, "medium": medium, "campaign": campaign, "url": url}
        seen["referrer"] = referrer.removeprefix("www.")
        channel = self._ruled([seen]) or channel_group(source, medium, campaign.lower())
        return Arrival(channel, source, medium, campaign, referrer, is_tagged)


def _tag(given: str | None, in_url: str | None) -> str:
    text = given.strip() if given else ""
    if not text or text in _PLACEHOLDERS:
        text = unquote_plus(in_url).strip() if in_url else ""
    return text[:MAX_TEXT]


def _conditions(rule: ChannelRule) -> dict[str, Callable[[str], object]]:
    return {
        name: re.compile("|".join(map(translate, patterns)), re.IGNORECASE).match
        for name, patterns in rule.model_dump(exclude={"channel"}).items()
        if patterns
    }
