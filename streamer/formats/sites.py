"""What kind of site a host or a `utm_source` names."""

import re
from functools import cache, lru_cache

from publicsuffixlist import PublicSuffixList

SEARCH, SOCIAL, VIDEO, SHOPPING, MAIL = "search", "social", "video", "shopping", "mail"
DETOUR = "detour"  # where a buyer pays or signs in, and then comes back

# A name with no dot stands for that name under every public suffix, and for the bare word.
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
    MAIL: """mail.google.com com.google.android.gm outlook.live.com outlook.office.com
        outlook.office365.com mail.yahoo.com mail.yahoo.co.jp mail.aol.com mail.proton.me
        mail.yandex.ru mail.naver.com""",
    DETOUR: """paypal stripe klarna adyen adyenpayments braintreegateway braintreepayments mollie
        afterpay clearpay affirm sezzle zip.co venmo squareup square.link worldpay checkout.com
        authorize.net 2checkout paddle.com payu razorpay paytm paystack flutterwave mercadopago
        pagseguro alipay sofort giropay trustly ideal.nl bancontact twint vipps mobilepay
        swish.nu przelewy24 redsys sagepay opayo skrill gocardless sumup payone saferpay
        cardinalcommerce arcot.com shop.app pay.shopify.com checkout.shopify.com pay.google.com
        payments.google.com pay.amazon payments.amazon accounts.google accounts.youtube.com
        appleid.apple.com login.microsoftonline.com login.live.com auth0.com okta.com""",
    "": """docs.google.com drive.google.com sites.google.com calendar.google.com groups.google.com
        gemini.google.com aws.amazon.com""",
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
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
    """One of the kinds above, or "". The most specific name decides: mail.google.com is mail."""
    suffix = "." + site_of(source).partition(".")[2]
    for name in with_parents(source):
        for spelling in (name, name.removesuffix(suffix)):
            if spelling in _KINDS and (name == source or len(name) > len(suffix)):
                return _KINDS[spelling]
    return ""


def with_parents(host: str) -> list[str]:
    labels = host.split(".")
    return [".".join(labels[start:]) for start in range(len(labels))]


@cache
def _suffixes() -> PublicSuffixList:
    return PublicSuffixList()
