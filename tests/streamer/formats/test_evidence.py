"""Which evidence names a visit's channel, and which campaign's spend the visit joins."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from scripts.tracked_shop import SITE, Hit, ga4, segment, snowplow_json, snowplow_tsv
from tests.streamer.formats.test_channels import HOME, channel
from tests.streamer.formats.test_converter import convert
from tests.streamer.formats.test_replay import AD, ORDER, WRITERS, after, credit, touches
from touchline.streamer.formats.campaigns import Campaign
from touchline.streamer.formats.channels import Channels, Page
from touchline.streamer.formats.sites import google_sources, kind_of
from touchline.streamer.settings import Settings

EMAIL = "?utm_source=news&utm_medium=email"
CAMPAIGNS = [
    Campaign("google", "77", "Spring Sale", "Cross-network"),
    Campaign("microsoft", "77", "Spring Sale", "Paid Shopping"),
    Campaign("meta", "1201", "Spring Sale", "Meta"),
    Campaign("campaign_manager", "5", "Shop window", "Banners"),
    Campaign("", "", "Autumn", "Paid Video"),
]


def replayed(touchline, write, hits):
    Path("export").write_bytes(b"\n".join(map(write, hits)))
    return touchline("replay", "export", "--format", WRITERS[write], "--json").json()


def test_google_s_sources_keep_their_category_unless_they_are_webmail():
    listed = google_sources()
    differing = {name: kind_of(name) for name, kind in listed.items() if kind_of(name) != kind}
    webmail = ("mail.google.com", "mail.rambler.ru", "mail.yandex.ru", "email.seznam.cz")
    assert (len(listed), differing) == (819, dict.fromkeys(webmail, "mail"))


@pytest.mark.parametrize(
    ("query", "referrer", "expected"),
    [
        ("", "support.google.com", "Referral"),
        ("", "finance.yahoo.com", "Referral"),
        ("", "www.cnn.com", "Referral"),
        ("", "r.search.yahoo.co.jp", "Organic Search"),
        ("", "www4.bing.com", "Organic Search"),
        ("", "ann.blogspot.com", "Organic Social"),
        ("", "webmail.provider.example", "Email"),
        ("", "tpc.googlesyndication.com", "Display"),
        ("", "www.googleadservices.com", "Paid Search"),
        ("?gad_source=1&fbclid=1", "www.google.com", "Paid Search"),
        ("?srsltid=1", "", "Organic Search"),
        ("?srsltid=1", "blog.example", "Referral"),
        ("?epik=1", "", "Paid Social"),
        ("?irclickid=1", "www.reddit.com", "Affiliates"),
        ("?utm_source=rakuten&utm_medium=affiliate", "", "Affiliates"),
        ("?pk_source=bing&pk_medium=cpc", "", "Paid Search"),
        (EMAIL, "links.shop.co.uk", "Email"),
        (EMAIL, "accounts.google.com", "Email"),
        ("?gclid=1", "www.shop.co.uk", "Paid Search"),
        ("?utm_source=paypal&utm_medium=cpc", "www.paypal.com", "Paid Other"),
        (EMAIL, f"www.shop.co.uk/a{EMAIL}", None),
        ("?utm_id=1", "www.shop.co.uk", None),
    ],
)
def test_links_and_referrers(query, referrer, expected):
    assert channel(query, referrer and f"https://{referrer}") == expected


def test_tags_that_a_tracker_remembers_start_no_visit():
    assert channel("a", HOME, source="news", medium="email") is None


@pytest.mark.parametrize("write", WRITERS)
def test_tags_that_stay_in_the_url_make_no_second_touch(touchline, write):
    landing = Hit("page", url=f"{SITE}/{EMAIL}", referrer="https://mail.google.com/")
    hits = [
        landing,
        after(landing, 1, url=f"{SITE}/a{EMAIL}", referrer=landing.url),
        after(landing, 2, url=f"https://pay.shop.example/{EMAIL}", referrer=f"{SITE}/"),
        after(landing, 3, referrer="https://www.paypal.com/"),
        after(landing, 90, url=f"{SITE}/b{EMAIL}", referrer=landing.url, session=2),
    ]
    assert touches(replayed(touchline, write, hits)) == {"Email": 1}


@pytest.mark.parametrize("write", [ga4, snowplow_json, snowplow_tsv])
@pytest.mark.parametrize("step", [1, -1])
def test_a_session_takes_its_best_evidence_and_of_equals_the_first(touchline, write, step):
    hits = [
        Hit("page"),
        after(AD, 1, url=SITE),
        after(AD, 2, url=f"{SITE}/?utm_source=banner&utm_medium=display", referrer=SITE),
        after(AD, 3),
        after(AD, 4, url=f"{SITE}/{EMAIL}"),
        ORDER,
    ]
    summary = replayed(touchline, write, hits[::step])
    assert (touches(summary), credit(summary)) == ({"Paid Search": 1}, {"Paid Search": 100})


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("gclid=1&gad_campaignid=77", ("Cross-network", "Spring Sale")),
        ("msclkid=1&utm_id=77", ("Paid Shopping", "Spring Sale")),
        ("utm_source=google&utm_medium=cpc&utm_campaign=77", ("Cross-network", "Spring Sale")),
        ("utm_source=ig&utm_medium=paid&utm_campaign=spring_sale", ("Meta", "Spring Sale")),
        ("fbclid=1&utm_id=1201", ("Meta", "Spring Sale")),
        ("dclid=1&utm_campaign=shop+window", ("Banners", "Shop window")),
        ("gclid=1&utm_campaign=autumn", ("Paid Video", "Autumn")),
        ("ttclid=1&utm_campaign=autumn", ("Paid Social", "autumn")),
        ("ttclid=1&utm_campaign=Spring+Sale", ("Paid Social", "Spring Sale")),
        (
            "utm_source=fb&utm_medium=social&utm_campaign=Spring+Sale",
            ("Organic Social", "Spring Sale"),
        ),
        ("utm_medium=email&utm_campaign=Spring+Sale&utm_id=77", ("Email", "Spring Sale")),
    ],
)
def test_a_visit_joins_a_campaign_of_its_own_platform(query, expected):
    arrival = Channels(Settings(), CAMPAIGNS).arrival(Page(f"{HOME}?{query}"))
    assert (arrival.channel, arrival.campaign) == expected


@pytest.mark.parametrize("name", ["Spring", "Shop now", "cross-network test", "brand"])
@pytest.mark.parametrize(
    ("platform", "click_id"),
    [
        ("google", "gclid"),
        ("microsoft", "msclkid"),
        ("tiktok", "ttclid"),
        ("campaign_manager", "dclid"),
    ],
)
def test_a_campaign_s_visits_and_spend_agree_even_unjoined(platform, click_id, name):
    channels = Channels(Settings(channel_rules=[{"channel": "Brand", "campaign": "brand*"}]))
    arrival = channels.arrival(Page(f"{HOME}?{click_id}=1&utm_campaign={name}"))
    assert arrival.channel == channels.of_spend(platform, name, "")


@pytest.mark.parametrize(
    ("hit", "number", "expected"),
    [
        (AD, 2, ("Cross-network", "Kettles")),
        (Hit("page"), 1, ("Cross-network", "Kettles")),
        (Hit("page"), 2, ("Direct", None)),
        (Hit("page", url=f"{SITE}/{EMAIL}"), 2, ("Email", None)),
        (Hit("page", referrer="https://mail.google.com/"), 2, ("Email", None)),
    ],
)
def test_ga4_s_last_click_names_only_the_session_that_it_began(hit, number, expected):
    credited = {
        "google_ads_campaign": {"campaign_id": "9", "campaign_name": "Kettles"},
        "cross_channel_campaign": {"source": "google", "default_channel_group": "Cross-network"},
    }
    parameters = json.loads(ga4(hit))["event_params"]
    parameters.append({"key": "ga_session_number", "value": {"int_value": str(number)}})
    (touch,) = convert(
        ga4, hit, event_params=parameters, session_traffic_source_last_click=credited
    )
    assert (touch.channel, touch.campaign) == expected


@pytest.mark.parametrize(
    ("write", "query", "expected"),
    [
        (ga4, "gclid=1", "9ae7820ca7b5b559918137fbe976095d"),
        (segment, "gclid=1&utm_campaign=a", "4e40427f7e3c3f2eeeeb3c1b6cc8eb12"),
        (segment, "gad_source=1&mtm_source=a", "bdfc6a87c571691890157f63b01b1ebe"),
    ],
)
def test_a_visit_has_the_id_that_the_first_release_gave_it(write, query, expected):
    assert convert(write, replace(AD, url=f"{SITE}/?{query}"))[0].event_id == expected
