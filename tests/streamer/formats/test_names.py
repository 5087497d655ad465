"""Kinds of conversion, and features, from trackers' records."""

import json

import pytest

from touchline.streamer.formats.converter import Converter
from touchline.streamer.settings import Settings

TIME = "2026-03-01T10:00:00Z"
IPAD = "Mozilla/5.0 (iPad; CPU OS 17_0 like Mac OS X) Mobile/15E148"


def tracked(converter, name):
    record = {"type": "track", "event": name, "userId": "u", "timestamp": TIME}
    return converter.convert(json.dumps(record | {"properties": {"order_id": 7}}).encode())[0]


def described(events):
    return Settings(sources={"a": {"files": "a", "format": "segment", "events": events}}).reading(
        "a"
    )


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ({"conversion_events": "Signed Up,Order Completed"}, ["signed up", None, None]),
        ({"conversion_events": "Signed Up,Order Completed=sale"}, ["signed up", "sale", "sale"]),
        ({"conversion_events": "Signed Up=purchase,Order Completed"}, [None, None, None]),
        (
            {"conversion_events": "Order Completed,Signed Up=lead", "conversion": "lead"},
            ["lead", "purchase", "purchase"],
        ),
        (described({"signed_up": "conversion"}), ["signed_up", None, None]),
        (described({"Signed Up": "conversion: Lead"}), ["lead", None, None]),
    ],
)
def test_a_second_kind_of_event_does_not_pass_for_a_purchase(settings, names):
    converter = Converter(
        Settings(format="segment", **settings) if type(settings) is dict else settings
    )
    events = [
        tracked(converter, each) for each in ("Signed Up", "Order Completed", "Order Refunded")
    ]
    assert [event.conversion_name for event in events] == names
    assert (events[0].event_id == events[1].event_id) == (names[0] == names[1])


@pytest.mark.parametrize(
    ("format_", "record"),
    [
        (
            "segment",
            {"type": "page", "anonymousId": "a", "timestamp": TIME}
            | {"context": {"userAgent": IPAD, "location": {"country": "FR"}}},
        ),
        (
            "snowplow",
            {"event_name": "page_view", "domain_userid": "a", "derived_tstamp": TIME}
            | {"geo_country": "FR", "dvce_type": "Tablet"},
        ),
        (
            "ga4",
            {"event_name": "page_view", "user_pseudo_id": "a", "event_timestamp": TIME}
            | {"geo": {"country": "FR"}, "device": {"category": "tablet"}},
        ),
        (
            "flat",
            {"event": "page_view", "user_id": "a", "timestamp": TIME}
            | {"Country": "FR", "Device": "iPad"},
        ),
    ],
)
def test_country_and_device_are_features(format_, record):
    converter = Converter(Settings(format=format_, features="country,device"))
    (touch,) = converter.convert(json.dumps(record).encode())
    assert json.loads(bytes(touch.features)) == {"country": "FR", "device": "tablet"}
