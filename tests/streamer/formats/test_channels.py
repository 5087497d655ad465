import pytest

from touchline.models.errors import UsageError
from touchline.streamer.formats.channels import Channels, Page
from touchline.streamer.settings import SETTINGS_FILE, Settings, load_settings

HOME = "https://www.shop.co.uk/"


def channel(query="", referrer="", settings=None, url=HOME, **tags):
    arrival = Channels(settings or Settings()).arrival(Page(url + query, referrer, **tags))
    return arrival and arrival.channel


@pytest.mark.parametrize(
    ("source", "medium", "campaign", "expected"),
    [
        ("Google", "CPC", "", "Paid Search"),
        ("google", "cpc", "shopping_uk", "Paid Shopping"),
        ("google", "cpc", "workshop", "Paid Search"),
        ("google", "cpc", "pmax-cross-network", "Cross-network"),
        ("ig", "paid_social", "", "Paid Social"),
        ("youtube", "cpv", "", "Paid Video"),
        ("criteo", "cpm", "", "Display"),
        ("criteo", "retargeting", "", "Paid Other"),
        ("amazon", "", "", "Organic Shopping"),
        ("forum", "social", "", "Organic Social"),
        ("engine", "organic", "", "Organic Search"),
        ("newsletter", "e-mail", "", "Email"),
        ("awin", "affiliate", "", "Affiliates"),
        ("podcast", "audio", "", "Audio"),
        ("sms", "", "", "SMS"),
        ("app", "web-push", "", "Mobile Push Notifications"),
        ("poster", "qr", "", "Unassigned"),
        ("(direct)", "(none)", "(direct)", "Direct"),
    ],
)
def test_tags_give_ga4s_default_groups(source, medium, campaign, expected):
    assert channel(source=source, medium=medium, campaign=campaign) == expected


@pytest.mark.parametrize(
    ("referrer", "expected"),
    [
        ("", "Direct"),
        ("https://www.google.com.br/", "Organic Search"),
        ("android-app://com.google.android.googlequicksearchbox/", "Organic Search"),
        ("android-app://com.google.android.gm", "Email"),
        ("https://mail.google.com/mail/u/0", "Email"),
        ("https://docs.google.com/", "Referral"),
        ("https://l.facebook.com/", "Organic Social"),
        ("https://t.co/x", "Organic Social"),
        ("https://m.youtube.com/", "Organic Video"),
        ("https://google.blog.example/", "Referral"),
        ("https://notpaypal.com/", "Referral"),
        ("https://rival.co.uk/", "Referral"),
        ("https://shop.co.uk/a", None),
        ("HTTPS://Checkout.Shop.co.uk:8443/a", None),
        ("https://www.paypal.de/", None),
        ("https://checkout.stripe.com/c/pay", None),
        ("https://pay.amazon.co.uk/", None),
        ("https://accounts.google.com/", None),
    ],
)
def test_referrers(referrer, expected):
    assert channel(referrer=referrer) == expected


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("?msclkid=1", "Paid Search"),
        ("?a=1&gbraid=1", "Paid Search"),
        ("?dclid=1", "Display"),
        ("?ttclid=1", "Paid Social"),
        ("?fbclid=1", "Organic Social"),
        ("?fbclid=1&utm_source=fb&utm_medium=cpc", "Paid Social"),
        ("?gclid=1&utm_source=news&utm_medium=email", "Email"),
        ("?gclid=&notgclid=1", "Direct"),
        ("#/sale?UTM_MEDIUM=e%20mail", "Email"),
    ],
)
def test_click_ids_and_tags_in_the_url(query, expected):
    assert channel(query) == expected


def test_ga4s_own_tags_for_ad_clicks_and_payment_providers():
    assert channel(source="google", medium="organic", click_id="gclid") == "Paid Search"
    assert channel(source="paypal.com", medium="referral") is None


def test_shops_on_one_platform_are_different_sites():
    assert channel("", "https://b.myshopify.com/", url="https://a.myshopify.com/") == "Referral"


def test_users_rules_come_first_and_in_order():
    SETTINGS_FILE.write_text("""
        ignored_referrers = ["https://our-other.example/"]
        channel_rules = [
            { channel = "Brand", medium = "cpc", campaign = ["brand*", "*_bt"] },
            { channel = "Ads", medium = "cpc" },
            { channel = "AI", referrer = "chatgpt.com" },
            { channel = "Flyer", url = "*/flyer*" },
        ]""")
    settings = load_settings()
    assert channel("?gclid=1&utm_campaign=BRAND+uk", "", settings) == "Brand"
    assert channel("?gclid=1&utm_campaign=no-brand", "", settings) == "Ads"
    assert channel("", "https://chatgpt.com/", settings) == "AI"
    assert channel("flyer", "", settings) == "Flyer"
    assert channel("", "https://bing.com/", settings) == "Organic Search"
    assert channel("flyer", "https://help.our-other.example/", settings) is None


def test_a_misspelt_condition_is_named():
    SETTINGS_FILE.write_text('channel_rules = [{ channel = "A", sorce = "x" }]')
    with pytest.raises(UsageError, match=r"channel_rules\.0\.sorce.* source, medium"):
        load_settings()


@pytest.mark.parametrize(
    ("platform", "campaign", "campaign_type", "expected"),
    [
        ("google", "Spring", "Performance Max", "Cross-network"),
        ("google", "Shoe shop", "SEARCH", "Paid Search"),
        ("google", "Spring", "Vídeo", "Paid Video"),
        ("google", "Shopping feed", "", "Paid Shopping"),
        ("google", "Brand exact", "Search", "Brand Search"),
        ("microsoft", "Spring", "Audience", "Display"),
        ("microsoft", "Spring", "Search & content", "Paid Search"),
        ("meta", "Advantage+ shopping", "", "Paid Social"),
        ("linkedin", "Spring", "Video", "Paid Social"),
        ("campaign_manager", "Shop cross-network", "", "Display"),
        ("", "Spring", "", "Paid Other"),
    ],
)
def test_spend_is_sorted_by_the_rules_of_visits(platform, campaign, campaign_type, expected):
    rule = {"channel": "Brand Search", "medium": "cpc", "campaign": "brand*"}
    channels = Channels(Settings(channel_rules=[rule]))
    assert channels.of_spend(platform, campaign, campaign_type) == expected
