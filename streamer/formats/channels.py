"""Which channel brought a visitor to a page: by tags, then click ids, then the referrer."""

import re
from collections.abc import Callable, Iterable
from fnmatch import translate
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import msgspec

from touchline.streamer.events.fields import MAX_TEXT
from touchline.streamer.formats.campaign_index import CampaignIndex
from touchline.streamer.formats.campaigns import Campaign
from touchline.streamer.formats.channel_groups import DIRECT, UNASSIGNED, channel_group, is_ad
from touchline.streamer.formats.platforms import PLATFORMS, Platform, channel_of_type, platform_of
from touchline.streamer.formats.sites import (
    PAYMENT,
    ad_served_by,
    detour_at,
    host_of,
    site_of,
    with_parents,
)
from touchline.streamer.formats.tags import (
    UNPAID_CLICK_IDS,
    Parameters,
    Tags,
    completed,
    naming_tags,
    parameters_in,
    tags_of,
)
from touchline.streamer.settings import ChannelRule, Settings

# Evidence, from the weakest. A session keeps the view that has the strongest.
NO_EVIDENCE, UNCLEAR, REFERRER, INTERNAL_TAGS, TAGS = range(5)
_CACHED, _CACHED_LENGTH = 16_384, 4096


class LastClick(NamedTuple):
    """The campaign to which GA4 credits a session. A direct session gets an earlier one's."""

    tags: Tags
    channel: str  # if GA4 knows the campaign's type
    is_first_session: bool


class Page(msgspec.Struct, gc=False):
    """A page view, with the tags that the tracker has read, if it has."""

    url: str | None = None
    referrer: str | None = None
    source: str | None = None
    medium: str | None = None
    campaign: str | None = None
    click_id: str = ""  # the name of its parameter, such as gclid
    campaign_id: str | None = None
    is_internal: bool = False  # the tracker says that the referrer does not count
    last_click: LastClick | None = None


class Arrival(NamedTuple):
    channel: str
    source: str
    medium: str
    campaign: str
    referrer: str  # its host
    evidence: int
    naming_tags: tuple[str, ...] | None


class Channels:
    def __init__(self, settings: Settings, campaigns: Iterable[Campaign] = ()) -> None:
        self._campaigns = CampaignIndex(campaigns)
        self._ignored = frozenset(map(host_of, settings.ignored_referrers))
        self._rules = [(rule.channel, _conditions(rule)) for rule in settings.channel_rules]
        self._reads_urls = any(rule.url for rule in settings.channel_rules)
        self._classified = lru_cache(_CACHED)(self._classify)
        self._is_internal = lru_cache(_CACHED)(self._check_internal)

    def arrival(self, page: Page, has_session: bool = False) -> Arrival | None:
        """Say where a visitor came from.

        None if from this site, or from paying or signing in, unless the link has tags of its own.
        """
        url, referrer = page.url or "", host_of(page.referrer) if page.referrer else ""
        host, parameters = host_of(url), parameters_in(url) if "=" in url else ()
        is_internal = page.is_internal or (referrer != "" and self._is_internal(referrer, host))
        if page.medium == "referral" and self._is_internal((page.source or "")[:MAX_TEXT], host):
            is_internal, page = True, Page(url, page.referrer)  # GA4 writes a referrer as tags
        given = page.source, page.medium, page.campaign, page.campaign_id, page.click_id
        if is_internal:
            # Trackers remember tags from page to page. A session's id joins such views again.
            if not has_session or referrer == host or not any(given) or detour_at(referrer):
                given = ()  # type: ignore[assignment]
            if not (parameters or given) or _are_passed_on(parameters, page.referrer):
                return None
        length = len(url) + (len("".join(filter(None, given))) if any(given) else 0)
        is_rare = self._reads_urls or length > _CACHED_LENGTH
        landing = url if self._reads_urls else ""
        arrival = (self._classify if is_rare else self._classified)(
            given, parameters, referrer, is_internal, page.last_click, host, landing
        )
        if arrival and is_internal and not has_session and _seem_kept(arrival, host):
            return None
        return arrival

    def of_spend(self, platform: str, campaign: str, campaign_type: str) -> str:
        """The channel of a row of spend: that of a paid visit from its platform and campaign."""
        sources, mediums, *_ = PLATFORMS.get(platform, Platform("", "cpc"))
        pairs = product(sources.split() or [""], mediums.split())
        visits = [Tags(source, medium, campaign) for source, medium in pairs]
        return (
            self._ruled(visits)
            or (channel_of_type(campaign_type) if platform in ("google", "microsoft", "") else None)
            or channel_group(visits[0].source, visits[0].medium, campaign.lower())
        )

    def _check_internal(self, referrer: str, own_host: str) -> bool:
        return (referrer == own_host or "." in referrer) and (
            site_of(referrer) == site_of(own_host)
            or bool(detour_at(referrer))
            or not self._ignored.isdisjoint(with_parents(referrer))
        )

    def _classify(
        self,
        given: tuple[str | None, ...],
        parameters: Parameters,
        referrer: str,
        is_internal: bool,
        last_click: LastClick | None,
        host: str,
        url: str,
    ) -> Arrival | None:
        read = Tags(*(tag or "" for tag in given))
        written, outside = tags_of(read, parameters), "" if is_internal else referrer
        if written.medium == "referral" and self._is_internal(written.source, host):
            return None
        tags, typed = completed(written, outside), ""
        if tags.medium == "referral" and (ad := ad_served_by(tags.source)):
            tags = tags._replace(source=ad[0], medium=ad[1])
        if is_internal and not any(tags[:3]):
            return None
        if last_click and _describes(last_click, tags):
            pairs = zip(last_click.tags, tags, strict=True)
            tags, typed = Tags(*(theirs or ours for theirs, ours in pairs)), last_click.channel
        source, medium, campaign = tags[:3]
        is_direct = read.source == "(direct)" and not (source or medium)
        channel = (
            self._ruled([tags], referrer, url)
            or typed
            or (DIRECT if is_direct else channel_group(source, medium, campaign.lower()))
        )
        evidence = _evidence(written, tags, channel, is_internal)
        if known := self._campaigns.find(tags, channel):
            channel, campaign = known.channel, known.name or campaign
        naming = naming_tags(read, parameters, referrer)
        return Arrival(channel, source, medium, campaign, referrer, evidence, naming)

    def _ruled(self, visits: list[Tags], referrer: str = "", url: str = "") -> str | None:
        """The channel of the user's first rule that matches any of these."""
        for (channel, conditions), tags in product(self._rules, visits):
            seen = tags._asdict() | {"referrer": referrer.removeprefix("www."), "url": url}
            if all(matches(seen[name]) for name, matches in conditions.items()):
                return channel
        return None


def stays_on_site(url: str, referrer: str) -> bool:
    """A quick test that finds most of the page views for which `arrival` gives None."""
    end = url.find("/", 8) + 1
    return end > 0 and url[:end] == referrer[:end] and "=" not in url and url.startswith("http")


def _are_passed_on(parameters: Parameters, referrer: str | None) -> bool:
    """Whether the page before had these tags already."""
    return bool(parameters) and set(parameters) <= set(parameters_in(referrer or ""))


def _seem_kept(arrival: Arrival, host: str) -> bool:
    """Whether tags are likely those of the landing page, where the referrer does not show them."""
    referrer, site = arrival.referrer, site_of(host)
    if detour_at(referrer) == PAYMENT:  # unless the provider itself sent the visitor
        provider = site_of(referrer).partition(".")[0]
        return provider not in arrival.source and not arrival.medium.startswith("affiliate")
    return referrer.removeprefix("www.") == site != host.removeprefix("www.")  # on to a subdomain


def _describes(last_click: LastClick, tags: Tags) -> bool:
    """Whether GA4's last click is this visit, and not an earlier one or another in its session."""
    theirs = last_click.tags
    if not tags.source:
        return last_click.is_first_session and not any(tags)
    if not is_ad(theirs.medium):
        return False
    is_same = (platform_of(tags.source) or tags.source) == (
        platform_of(theirs.source) or theirs.source
    )
    return is_same and (is_ad(tags.medium) or tags.medium in ("organic", "referral"))


def _evidence(written: Tags, tags: Tags, channel: str, is_internal: bool) -> int:
    if not any(tags):
        return NO_EVIDENCE
    if is_internal:
        return INTERNAL_TAGS
    if channel in (DIRECT, UNASSIGNED) and not written.medium:
        return UNCLEAR
    # GA4 writes a referrer as the tags google / organic or blog.example / referral.
    is_referrer = tags.medium in ("", "organic", "referral") and not tags.campaign
    is_clicked = bool(written.click_id) and written.click_id not in UNPAID_CLICK_IDS
    return REFERRER if is_referrer and not is_clicked else TAGS


def _conditions(rule: ChannelRule) -> dict[str, Callable[[str], object]]:
    return {
        name: re.compile("|".join(map(translate, patterns)), re.IGNORECASE).match
        for name, patterns in rule.model_dump(exclude={"channel"}).items()
        if patterns
    }
