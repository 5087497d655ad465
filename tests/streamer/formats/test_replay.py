"""What goes wrong in other tools, in every format, through `replay`."""

import gzip
import json
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest

from scripts.tracked_shop import SITE, START, Hit, ga4, segment, shop, snowplow_json, snowplow_tsv

WRITERS = {segment: "segment", snowplow_tsv: "snowplow", snowplow_json: "snowplow", ga4: "ga4"}
AD = Hit("page", url=f"{SITE}/?gclid=abc", referrer="https://www.google.com/")
ORDER = Hit("order", START + timedelta(minutes=40), order="o1", value=100)


def after(hit, minutes, **changes):
    return replace(hit, time=hit.time + timedelta(minutes=minutes), **changes)


@pytest.fixture(params=WRITERS, ids=lambda write: write.__name__)
def write(request):
    return request.param


@pytest.fixture
def replay(touchline, write):
    def run(hits, *flags):
        Path("export").write_bytes(b"\n".join(map(write, hits)))
        return touchline("replay", "export", "--format", WRITERS[write], "--json", *flags).json()

    return run


def touches(summary):
    return {name: each["touches"] for name, each in summary["channels"].items() if each["touches"]}


def credit(summary):
    values = {n: each["models"]["last_touch"]["value"] for n, each in summary["channels"].items()}
    return {name: value for name, value in values.items() if value}


def outcome(summary):
    return {name: summary[name] for name in ("journeys", "conversions", "value", "channels")}


def test_a_gclid_with_no_tags_is_paid_search(replay):
    assert credit(replay([AD, ORDER])) == {"Paid Search": 100}


def test_payment_providers_and_the_site_itself_are_no_touch(replay):
    referrers = ["https://www.paypal.com/", f"{SITE}/cart", "https://checkout.shop.example/"]
    returns = [after(AD, 90, url=SITE, referrer=each, session=2) for each in referrers]
    summary = replay([AD, *returns, after(ORDER, 90)])
    assert (touches(summary), credit(summary)) == ({"Paid Search": 1}, {"Paid Search": 100})


def test_ten_page_views_from_one_ad_are_one_touch(replay):
    clicks = [after(AD, 20 * n, url=f"{SITE}/{n}", referrer=AD.url) for n in range(1, 4)]
    reloads = [after(AD, n) for n in range(1, 4)]
    single_page_app = [after(AD, n, url=f"{SITE}/{n}") for n in range(4, 7)]
    assert touches(replay([*single_page_app, *reloads, *clicks, AD])) == {"Paid Search": 1}


def test_a_visit_that_crosses_the_full_hour_is_one_touch(replay):
    views = [after(AD, 55 + minute, url=AD.url if minute < 2 else SITE) for minute in range(10)]
    assert touches(replay(views)) == {"Paid Search": 1}


def test_a_login_starts_no_visit_but_coming_back_does(replay):
    hits = [AD, after(AD, 5, user="ann"), after(AD, 180, user="ann", session=2)]
    assert touches(replay(hits)) == {"Paid Search": 2}


def test_a_purchase_from_the_server_is_joined_to_the_anonymous_visits(replay):
    login = Hit("login", START + timedelta(minutes=5), user="ann")
    assert credit(replay([AD, login, replace(ORDER, device=None, user="ann")])) == {
        "Paid Search": 100
    }


def test_an_order_sent_by_browser_and_server_is_one_conversion(replay):
    summary = replay([AD, replace(ORDER, user="ann"), after(ORDER, 1, device=None, user="ann")])
    assert (summary["conversions"], credit(summary)) == (1, {"Paid Search": 100})


def test_another_currency_is_converted_or_rejected_by_name(replay, monkeypatch):
    hits = [AD, replace(ORDER, currency="SEK", value=1000)]
    assert replay(hits, "--out", "out")["value"] == 0
    assert "SEK" in json.loads(Path("out/rejects.jsonl").read_text())["message"]
    monkeypatch.setenv("TOUCHLINE_RATES", '{"SEK": 0.1}')
    assert credit(replay(hits)) == {"Paid Search": 100}


def test_spend_loaded_twice_is_unchanged_and_rolls_up_as_a_ratio_of_sums(replay):
    rows = [
        "day,channel,campaign,cost",
        "2026-03-01,Paid Search,a,10",
        "2026-03-01,Paid Search,b,40",
    ]
    Path("spend.csv").write_text("\n".join(rows))
    hits = []
    for name in "ab":
        hits += [replace(AD, device=name, url=f"{AD.url}&utm_campaign={name}")]
        hits += [replace(ORDER, device=name, order=name)]
    search = replay(hits, "--spend", "spend.csv", "--spend", "spend.csv")["channels"]["Paid Search"]
    assert (search["spend"], search["models"]["last_touch"]["roas"]) == (50, 4)  # not 10 + 2.5


def test_a_conversion_with_no_touches_is_unattributed(replay):
    assert credit(replay([ORDER])) == {"(unattributed)": 100}


def test_refunds_in_part_and_in_full(replay):
    part, whole = (after(ORDER, 60, kind="refund", value=value) for value in (30, None))
    assert replay([AD, ORDER, part, part])["value"] == 70
    assert replay([AD, ORDER, part, whole])["value"] == 0


def test_a_script_s_word_for_no_user_joins_nobody(replay):
    hits = [replace(AD, user="undefined"), replace(ORDER, device="other", user="undefined")]
    assert credit(replay(hits)) == {"(unattributed)": 100}


def test_other_events_are_skipped_and_not_rejected(touchline, write):
    Path("export").write_bytes(b"\n".join(map(write, [AD, Hit("other"), Hit("other")])))
    result = touchline("replay", "export", "--format", WRITERS[write], "--json")
    assert result.json()["events"]["rejected"] == 0
    assert "2 records mean nothing" in result.err


def test_times_are_utc_in_any_time_zone(replay):
    days = ("--from", "2026-02-28", "--to", "2026-02-28")
    assert replay([ORDER], "--timezone", "America/New_York", *days)["conversions"] == 1


def test_one_shop_gives_the_true_attribution_in_every_format(replay, touchline):
    hits, truth = shop(150)
    Path("truth.jsonl").write_text("\n".join(map(json.dumps, truth)))
    expected = touchline("replay", "truth.jsonl", "--json", "--by", "campaign").json()
    summary = replay(hits[::-1], "--by", "campaign")
    assert outcome(summary) == outcome(expected)
    assert summary["events"]["rejected"] == 0 and summary["conversions"] > 40


@pytest.mark.parametrize("write", [ga4, snowplow_json])
def test_parquet_and_gzip_give_the_same(replay, touchline, write):
    expected = replay(shop(20)[0])
    pl.read_ndjson("export", infer_schema_length=None).write_parquet("export.parquet")
    Path("export.gz").write_bytes(gzip.compress(Path("export").read_bytes()))
    for name in ("export.parquet", "export.gz"):
        assert touchline("replay", name, "--format", WRITERS[write], "--json").json() == expected


@pytest.mark.parametrize("write", [ga4, snowplow_tsv])
def test_the_wrong_format_is_an_error(touchline, write):
    Path("export").write_bytes(write(AD))
    result = touchline("replay", "export", "--format", "segment")
    assert result.code == 1 and "no usable row; line 1: " in result.err


def test_a_reject_has_the_source_s_bytes_and_field(replay, write):
    bad = replace(ORDER, value=-5)
    replay([AD, bad], "--out", "out")
    reject = json.loads(Path("out/rejects.jsonl").read_text())
    assert (reject["original"], reject["position"]["line"]) == (write(bad).decode(), 2)
    assert reject["reason"] == "invalid" and "revenue is '-5'" in reject["message"]


def test_with_no_session_an_ad_clicked_after_a_plain_visit_is_a_touch(touchline):
    hits = [replace(AD, url=SITE), after(AD, 30), after(AD, 31, url=SITE), ORDER]
    Path("export").write_bytes(b"\n".join(map(segment, hits)))
    summary = touchline("replay", "export", "--format", "segment", "--json").json()
    assert (touches(summary), credit(summary)) == (
        {"Organic Search": 1, "Paid Search": 1},
        {"Paid Search": 100},
    )


def test_a_ga4_refund_of_some_items_takes_back_only_those(touchline):
    refund = json.loads(ga4(after(ORDER, 60))) | {"event_name": "refund", "event_params": []}
    refund |= {"ecommerce": {"transaction_id": "o1"}, "items": [{"price": 5, "quantity": 2}]}
    Path("export").write_bytes(ga4(ORDER) + b"\n" + json.dumps(refund).encode())
    assert touchline("replay", "export", "--format", "ga4", "--json").json()["value"] == 90
