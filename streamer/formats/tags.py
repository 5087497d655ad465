"""What a link says of its campaign: UTM tags, Matomo's tags and click ids."""

import re
from typing import NamedTuple
from urllib.parse import unquote_plus

from touchline.streamer.events.fields import MAX_TEXT

# The source and medium that each implies. Where a link has several, the first here decides.
_NAMING_CLICK_IDS = {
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
_CLICK_IDS = _NAMING_CLICK_IDS | {
    **dict.fromkeys(("gad_source", "gad_campaignid"), ("google", "cpc")),
    "epik": ("pinterest", "cpc"),
    "qclid": ("quora", "cpc"),
    "sznclid": ("seznam", "cpc"),
    "tblci": ("taboola", "cpc"),
    **dict.fromkeys(("dicbo", "ob_click_id"), ("outbrain", "cpc")),
    "irclickid": ("impact", "affiliate"),
    "awc": ("awin", "affiliate"),
    "cjevent": ("cj", "affiliate"),
    "ransiteid": ("rakuten", "affiliate"),
    "sscid": ("shareasale", "affiliate"),
    "mc_cid": ("mailchimp", "email"),
    "_kx": ("klaviyo", "email"),
    "_hsenc": ("hubspot", "email"),
    "mkt_tok": ("marketo", "email"),
    "srsltid": ("google", "organic"),
    "ysclid": ("yandex", "organic"),
    **dict.fromkeys(("igshid", "igsh"), ("instagram", "referral")),
}
# Unpaid links carry these too, and keep them when shared, so they give way to a tag or referrer.
UNPAID_CLICK_IDS = {id_ for id_, tags in _CLICK_IDS.items() if tags[1] in ("referral", "organic")}
_PRECEDENCE = sorted(_CLICK_IDS, key=UNPAID_CLICK_IDS.__contains__)
_SPELLINGS = (  # of the first four fields of `Tags`
    ("utm_source", "mtm_source", "pk_source"),
    ("utm_medium", "mtm_medium", "pk_medium"),
    ("utm_campaign", "mtm_campaign", "pk_campaign", "matomo_campaign", "piwik_campaign"),
    ("gad_campaignid", "utm_id", "mtm_cid", "pk_cid", "hsa_cam"),
)
_TAG_NAMES = [name for names in _SPELLINGS for name in names]
_PARAMETER = re.compile(
    rf"[?&#;](?:({'|'.join(_TAG_NAMES)})=([^&#]+)|({'|'.join(_CLICK_IDS)})=[^&#]+)", re.IGNORECASE
)
_PLACEHOLDERS = frozenset(("(direct)", "(none)", "(not set)", "(organic)", "(referral)"))

# A tag's name and value, or else a click id's name. Unlike a URL, these recur.
Parameters = tuple[tuple[str, str, str], ...]


class Tags(NamedTuple):
    source: str = ""
    medium: str = ""
    campaign: str = ""
    campaign_id: str = ""
    click_id: str = ""  # the name of its parameter, such as gclid


def parameters_in(url: str) -> Parameters:
    return tuple(_PARAMETER.findall(url))


def tags_of(given: Tags, parameters: Parameters) -> Tags:
    """The tags that a tracker has read, or else those in the link."""
    found = {(tag or click_id).lower(): value for tag, value, click_id in parameters}
    source, medium, campaign, campaign_id = (
        _tag(own, next(filter(None, map(found.get, names)), ""))
        for own, names in zip(given, _SPELLINGS, strict=False)
    )
    click_id = next((id_ for id_ in _PRECEDENCE if id_ in found or id_ == given.click_id), "")
    return Tags(source.lower(), medium.lower(), campaign, campaign_id, click_id)


def naming_tags(given: Tags, parameters: Parameters, referrer: str) -> tuple[str, ...] | None:
    """The tags that go into a visit's id. They must never change: resends are known by it."""
    kept = tuple(
        (tag, value, click_id)
        for tag, value, click_id in parameters
        if tag.lower().startswith("utm_") or click_id.lower() in _NAMING_CLICK_IDS
    )
    tags = tags_of(given, kept)._replace(campaign_id="")
    return completed(tags, referrer)[:3] if any(tags) else None


def completed(tags: Tags, referrer: str) -> Tags:
    """Fill in the source and medium from the click id, or else from the referrer's host."""
    source, medium, _, _, click_id = tags
    implied = _CLICK_IDS.get(click_id, ("", ""))
    if click_id in UNPAID_CLICK_IDS:
        source = source or referrer or implied[0]
    # GA4's export calls an ad click organic when the link has no UTM tags.
    elif click_id and medium in ("", "organic", "referral"):
        source, medium = implied
    source = (source or referrer or implied[0]).removeprefix("www.")
    if not medium and source and (click_id or source == referrer.removeprefix("www.")):
        medium = "referral"
    return tags._replace(source=source, medium=medium)


def _tag(given: str, in_url: str) -> str:
    text = given.strip()
    if not text or text in _PLACEHOLDERS:
        text = unquote_plus(in_url).strip()
    return text[:MAX_TEXT]
