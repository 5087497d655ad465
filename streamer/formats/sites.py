"""What kind of site a host or a `utm_source` names."""

import re
import tomllib
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from urllib.parse import unquote

from publicsuffixlist import PublicSuffixList

SEARCH, SOCIAL, VIDEO, SHOPPING, MAIL = "search", "social", "video", "shopping", "mail"
PAYMENT, SIGN_IN = "payment", "sign-in"

# Beyond Google's list. A name with no dot stands for that name under every public suffix, and for
# the bare word.
_NAMES = {
    SEARCH: """google bing yahoo duckduckgo baidu yandex ya.ru ecosia qwant naver daum seznam sogou
        so.com startpage search.brave.com kagi.com ask.com aol msn adwords googleads google_ads
        google-ads bingads microsoft_ads com.google.android.googlequicksearchbox""",
    SOCIAL: """facebook fb fb.me meta instagram ig messenger threads twitter x t.co linkedin
        lnkd.in pinterest pin.it reddit tiktok snapchat whatsapp telegram t.me tumblr quora vk
        weibo wechat line.me discord bsky bluesky mastodon nextdoor xing medium.com
        news.ycombinator.com com.facebook.katana com.instagram.android com.linkedin.android
        com.twitter.android com.reddit.frontpage com.pinterest org.telegram.messenger""",
    VIDEO: """youtube youtu.be vimeo twitch dailymotion netflix hulu disneyplus wistia
        com.google.android.youtube""",
    SHOPPING: """amazon ebay etsy walmart alibaba aliexpress mercadolibre shopzilla idealo
        pricerunner shopping.google.com igshopping""",
    MAIL: """com.google.android.gm outlook.live.com outlook.office.com outlook.office365.com
        e.mail.ru navigator.gmx navigator.web.de""",
    "": "aws.amazon.com",
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
# Where a buyer pays or signs in, and then comes back.
_PAYMENT_NAMES = """paypal stripe klarna adyen adyenpayments braintreegateway braintreepayments
    mollie afterpay clearpay affirm sezzle zip.co venmo squareup square.link worldpay checkout.com
    authorize.net 2checkout paddle.com payu razorpay paytm paystack flutterwave mercadopago
    pagseguro alipay sofort giropay trustly ideal.nl bancontact twint vipps mobilepay
    swish.nu przelewy24 redsys sagepay opayo skrill gocardless sumup payone saferpay
    cardinalcommerce arcot.com shop.app pay.shopify.com checkout.shopify.com pay.google.com
    payments.google.com pay.amazon payments.amazon"""
_SIGN_IN_NAMES = """accounts.google accounts.youtube.com appleid.apple.com login.microsoftonline.com
    login.live.com auth0.com okta.com"""
_DETOURS = dict.fromkeys(_PAYMENT_NAMES.split(), PAYMENT)
_DETOURS |= dict.fromkeys(_SIGN_IN_NAMES.split(), SIGN_IN)
# Hosts that serve nothing but ads, with the source and medium of their clicks.
_AD_NAMES = {
    ("google", "cpc"): "syndicatedsearch.goog googleadservices.com adsensecustomsearchads.com",
    ("google", "display"): "doubleclick.net googlesyndication.com 2mdn.net imasdk.googleapis.com",
    ("criteo", "display"): "ads.eu.criteo.com ads.us.criteo.com ads.as.criteo.com",
    ("thetradedesk", "display"): "adsrvr.org",
    ("xandr", "display"): "adnxs.com",
    ("outbrain", "cpc"): "paid.outbrain.com",
    ("taboola", "cpc"): "trc.taboola.com",
}
_AD_HOSTS = {name: tags for tags, names in _AD_NAMES.items() for name in names.split()}
_WEBMAIL = re.compile(r"(www\.|m\.)?(web|e)?mail\d*\.[^.]+\.")
# What may stand before a search company's domain in a host that shows results.
_RESULTS = re.compile(r"((www\d*|[a-z]{1,2}|wap|lite|html|safe|start|images|(.+\.)?search)\.)*")
_HOST = re.compile(r"\s*(?:[a-zA-Z][\w+.-]*://|//)?(?:[^/?#@]*@)?(\[[^\]/]*\]|[^/?#:\s]*)")
_LONGEST_HOST, _LONGEST_URL = 253, 1000


def host_of(url: str) -> str:
    return _host_of(url.partition("?")[0][:_LONGEST_URL])  # without its query, a URL recurs


@lru_cache(maxsize=8192)
def _host_of(url: str) -> str:
    match = _HOST.match(url)
    return match[1][:_LONGEST_HOST].lower().rstrip(".") if match else ""


@lru_cache(maxsize=16_384)
def site_of(host: str) -> str:
    """The domain that was registered: shop.co.uk for www.shop.co.uk."""
    if host.rpartition(".")[2].isdecimal():  # an IP address
        return host
    return _suffixes().privatesuffix(host) or host


@lru_cache(maxsize=16_384)
def kind_of(source: str) -> str:
    """One of the kinds above, or "". The most specific name decides: blog.naver.com is social."""
    if _WEBMAIL.match(source):  # Google's list has some as search engines
        return MAIL
    for host, name in _names_of(source):
        kind = _KINDS.get(name, google_sources().get(name) if name == host else None)
        if kind is not None:
            is_other_service = kind == SEARCH and not _RESULTS.fullmatch(source.removesuffix(host))
            return "" if is_other_service else kind
    return ""


@lru_cache(maxsize=16_384)
def detour_at(host: str) -> str:
    """PAYMENT, SIGN_IN, or nothing."""
    return next((_DETOURS[name] for _, name in _names_of(host) if name in _DETOURS), "")


def ad_served_by(host: str) -> tuple[str, str] | None:
    """The source and medium of a click from this host, if it serves only ads."""
    return next(filter(None, map(_AD_HOSTS.get, with_parents(host))), None)


@cache
def google_sources() -> dict[str, str]:
    listed = tomllib.loads(Path(__file__).with_name("google_sources.toml").read_text("utf-8"))
    return {unquote(name): kind for kind, names in listed.items() for name in names.split()}


def _names_of(source: str) -> Iterator[tuple[str, str]]:
    """Each host that `source` is or lies under, with its name in full and then less its suffix."""
    suffix = "." + site_of(source).partition(".")[2]
    for host in with_parents(source):
        if host == source or "." in host:
            yield host, host
        if len(host) > len(suffix) > 1:
            yield host, host.removesuffix(suffix)


def with_parents(host: str) -> list[str]:
    labels = host.split(".")
    return [".".join(labels[start:]) for start in range(len(labels))]


@cache
def _suffixes() -> PublicSuffixList:
    return PublicSuffixList()
