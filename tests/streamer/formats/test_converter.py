import json
import random

import msgspec
import pytest

from scripts.tracked_shop import Hit, ga4, segment, shop, snowplow_json, snowplow_tsv
from tests.streamer.formats.test_replay import AD, ORDER, WRITERS, after
from touchline.streamer.events.decoding import Decoder
from touchline.streamer.events.event import Rejected
from touchline.streamer.formats.converter import Converter
from touchline.streamer.settings import Settings


def convert(write, hit, settings=None, **changes):
    record = json.dumps(json.loads(write(hit)) | changes).encode() if changes else write(hit)
    return Converter(Settings(format=WRITERS[write], **settings or {})).convert(record)


@pytest.mark.parametrize(
    ("write", "changes", "named"),
    [
        (segment, {"anonymousId": None}, "anonymousId or userId"),
        (segment, {"timestamp": "soon"}, "timestamp is 'soon'"),
        (segment, {"context": {"page": 3}}, "context.page"),
        (segment, {"properties": {"revenue": "NaN"}}, "revenue is 'NaN'"),
        (segment, {"event": "Order Refunded", "properties": {}}, "properties.order_id"),
        (segment, {"event": "Order Refunded", "properties": {"products": [{}]}}, "products"),
        (snowplow_json, {"derived_tstamp": "x"}, "derived_tstamp is 'x'"),
        (snowplow_json, {"user_id": ["ann"]}, "user_id"),
        (ga4, {"event_timestamp": None}, "event_timestamp"),
        (ga4, {"ecommerce": {"purchase_revenue": -1}}, "purchase_revenue is '-1'"),
    ],
)
def test_a_reject_names_the_source_s_field(write, changes, named):
    with pytest.raises(Rejected, match=named):
        convert(write, ORDER, **changes)


def test_segment_s_amounts():
    (order,) = convert(segment, ORDER, properties={"order_id": 7, "revenue": 80, "total": 95})
    assert (order.event_id, order.value) == ("7", 80)
    returned = {"order_id": 7, "products": [{"price": 5, "quantity": 3}, {"price": "2.5"}]}
    (refund,) = convert(segment, ORDER, event="Order Refunded", properties=returned)
    assert (refund.conversion_id, refund.value) == ("7", 17.5)


def test_an_alias_links_the_previous_id():
    (link,) = convert(segment, Hit("login", device=None, user="ann"), type="alias", previousId="p")
    assert (link.type, link.user_id, link.anonymous_id) == ("identify", "ann", "p")


def test_rudderstack_s_session_outlasts_the_hour():
    context = {"sessionId": 17, "page": {"url": AD.url, "referrer": "$direct"}}
    first, later = (convert(segment, hit, context=context)[0] for hit in (AD, after(AD, 200)))
    assert first.event_id == later.event_id
    context["page"]["url"] = "https://shop.example/"
    assert convert(segment, AD, context=context)[0].channel == "Direct"


def test_snowplow_s_older_transactions_and_failed_payments():
    older = {"event": "transaction", "event_name": "transaction", "tr_orderid": "9"}
    (order,) = convert(snowplow_json, AD, **older, tr_total=12.5, tr_currency="EUR")
    assert (order.event_id, order.value, order.currency) == ("9", 12.5, "EUR")
    failed = snowplow_tsv(ORDER).replace(b'"type": "transaction"', b'"type": "trns_error"')
    assert Converter(Settings(format="snowplow")).convert(failed) == []


def test_buyers_who_refused_cookies_count_and_stay_apart():
    orders = [convert(ga4, Hit("order", device=None, order=id_, value=5))[0] for id_ in "ab"]
    assert len({order.user_id for order in orders} - {"", None}) == 2
    assert convert(ga4, Hit("page", device=None)) == []


@pytest.mark.parametrize(
    ("write", "name"),
    [(segment, "product viewed"), (snowplow_tsv, "product_view"), (ga4, "view_item")],
)
def test_the_names_of_conversions_are_a_setting(write, name):
    settings = {"conversion_events": name}
    assert [event.type for event in convert(write, Hit("other"), settings)] == ["conversion"]
    assert convert(write, ORDER, settings) == []


def test_a_link_is_repeated_only_with_an_earlier_time():
    converter, hit = Converter(Settings(format="ga4")), Hit("other", user="ann")
    assert [len(converter.convert(ga4(after(hit, n)))) for n in (5, 6, 5, 4)] == [1, 0, 0, 1]


@pytest.mark.parametrize("write", WRITERS)
def test_a_damaged_record_is_rejected_or_gives_usable_events(write):
    rng, settings = random.Random(1), Settings(format=WRITERS[write])
    converter, decoder, outcomes = Converter(settings), Decoder(settings), set()
    junk = [None, True, -1, 1e300, 10**30, "", "é" * 300, [], [1], {}, {"data": 1}, "http://["]

    def damaged(value):
        if isinstance(value, dict):
            return {key: damaged(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(damaged, value))
        return rng.choice(junk) if rng.random() < 0.08 else value

    for hit in shop(200)[0]:
        if write is snowplow_tsv:
            record = "\t".join(map(str, damaged(write(hit).decode().split("\t")))).encode()
        else:
            record = json.dumps(damaged(json.loads(write(hit)))).encode()
        if rng.random() < 0.1:
            at = rng.randrange(len(record))
            record = record[:at] + rng.randbytes(2) + record[at + 2 :]
        try:
            events = converter.convert(record)
        except Rejected as problem:
            outcomes.add(problem.reason)
            continue
        for event in events:
            event.currency = None
            decoder.decode(msgspec.json.encode(event))
            outcomes.add(event.type)
    assert outcomes >= {"invalid", "malformed", "click", "conversion", "identify"}
