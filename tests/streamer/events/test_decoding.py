import json
import random
from zoneinfo import ZoneInfo

import pytest

from touchline.streamer.events.decoding import Decoder
from touchline.streamer.events.event import CLICK, Event, Rejected, unpack_features
from touchline.streamer.events.times import parse_time
from touchline.streamer.settings import Settings

TOUCH = {"event_id": "e", "user_id": "u", "type": "click", "timestamp": 1, "channel": "tv"}
MOMENT = 1_772_357_400_123_000


def decode(settings=None, **fields):
    return Decoder(settings or Settings()).decode(json.dumps(TOUCH | fields).encode())


def test_loose_spellings_give_the_clean_event():
    loose = {"user_id": 7, "type": " Click", "channel": " tv ", "cost": " 0.42 ", "campaign": ""}
    assert decode(**loose, other=[1], value=None) == ("7", Event(10**6, CLICK, "e", 420_000, "tv"))


@pytest.mark.parametrize(
    "written",
    [
        "2026-03-01T09:30:00.123Z",
        "2026-03-01t09:30:00.123z",
        " 2026-03-01 10:30:00.123+01:00 ",
        "2026-03-01T09:30:00.123000999Z",
        "2026-03-01T09:30:00.123",
        "20260301T093000.123Z",
        1772357400.123,
        "1772357400.123",
        1772357400123,
        "1772357400123",
        "1.772357400123e12",
        1772357400123000,
        1772357400123000999,
    ],
)
def test_timestamps(written):
    assert decode(timestamp=written)[1].time == MOMENT


def test_time_with_no_offset_is_in_the_time_zone():
    tokyo = Settings(timezone="Asia/Tokyo")
    assert decode(tokyo, timestamp="2026-03-01T18:30:00.123")[1].time == MOMENT


@pytest.mark.parametrize(
    ("field", "written"),
    [
        *(("user_id", bad) for bad in (None, " ", True, 1.5, [], "x" * 257)),
        *(("type", bad) for bad in (None, "purchase", 3)),
        *(("timestamp", bad) for bad in (None, "", "soon", -5, "NaN", 1e30, "2026-02-30", {})),
        *(("channel", bad) for bad in (None, "", "(baseline)")),
        *(("cost", bad) for bad in (-1, "abc", "NaN", "inf", 1.1e12, float("nan"), True, "1,5")),
        ("features", "ios"),
    ],
)
def test_invalid_field_is_named(field, written):
    with pytest.raises(Rejected, match=field) as caught:
        decode(Settings(features="device"), **{field: written})
    assert caught.value.reason == "invalid"


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        *((bad, "malformed") for bad in (None, b"", b"\xff\x00", b"[1]", b"7", b'{"user_id":"u"')),
        (b'{"user_id":"\xff"}', "malformed"),
        (b'{"x":' + b"[" * 100_000, "malformed"),
        (b" " * 5_000_000, "too_large"),
    ],
    ids=lambda each: str(each)[:20],
)
def test_unusable_record(record, reason):
    with pytest.raises(Rejected) as caught:
        Decoder(Settings()).decode(record)
    assert caught.value.reason == reason


def test_only_named_features_are_kept():
    features = {"device": " ios", "age": 30.0, "vip": True, "email": "a@example.com", "none": None}
    assert decode(features=features)[1].features == ""
    settings = Settings(features="device,age,vip,none")
    kept = {"device": "ios", "age": "30", "vip": "true"}
    assert unpack_features(decode(settings, features=features)[1].features) == kept


def test_other_currency_is_converted_by_its_rate_or_rejected_by_name():
    assert decode(Settings(rates={"SEK": 0.1}), cost=25, currency="sek")[1].amount == 2_500_000
    assert decode(cost=25, currency="usd")[1].amount == 25_000_000
    with pytest.raises(Rejected, match="SEK"):
        decode(cost=25, currency="SEK")


def test_content_id_is_fixed_and_follows_the_content_not_its_spelling():
    plain = decode(event_id=None, cost=1.5)[1].id
    assert plain == "dadc1ea850e42053e0194349761ff301"
    assert decode(event_id="", cost="1.50", timestamp="1970-01-01T00:00:01Z")[1].id == plain
    assert decode(event_id=None, cost=1.6)[1].id != plain


def test_no_record_raises_anything_but_a_reject():
    rng, decoder, outcomes = random.Random(0), Decoder(Settings(features="f")), set()
    whole = TOUCH | {"timestamp": "2026-03-01T09:30:00Z", "cost": 1.5, "features": {"f": 1}}
    odd = [10**30, -(10**400), 1e308, "٣", "²", "\ud800", "1e999999999", "0001-01-01T00:00+23:59"]
    odd += ["9999-12-31T23:59-23:59", "sNaN", {"f": [1]}, {"f": 10**30}, None, "Z", "1_0"]
    for _ in range(20_000):
        fields = whole | {rng.choice([*whole, "value", "currency"]): rng.choice(odd)}
        record = bytearray(json.dumps(fields | rng.choice([{}, {"event_id": None}])).encode())
        if rng.random() < 0.5:
            record[rng.randrange(len(record))] = rng.randrange(256)
        try:
            decoder.decode(bytes(record))
            outcomes.add("accepted")
        except Rejected as problem:
            problem.message.encode()
            outcomes.add(problem.reason)
    assert outcomes == {"accepted", "invalid", "malformed"}


WITH_OFFSETS = ["2026-03-01T09:30:00.12Z", "2026-03-01 09:30+05:30", "2026-03-01T09-0130"]
ODD_VALUES = {
    "timestamp": [
        *("20260301T0930-01", "2026-03-01T09:30:00", "20260301", 1772357400, None, "7"),
        *("1969-12-31T23:59:59Z", "9000-01-01T00:00:00Z", " 2026-03-01t09:30:00z", "é"),
        *("20260301112E+01", "2026-03-01T09:30:00.1234567Z", "2026-02-30T09:30:00Z", 1.5),
        *("2026-03-01T24:00:00Z", "2026-03-01T09:30:60Z", "2026-03-01T09:30+24:00", "2026-03-01"),
    ],
    "type": ["click", " Click", "conversion", "spend", "identify", "other", None],
    "user_id": [" a ", 7, "", None, "é" * 256, "x" * 257, " " * 300 + "x"],
    "event_id": [" a\n", 7, "", None, "x" * 257],
    "channel": [" tv", 7, "", None, "(baseline)"],
    "campaign": ["x ", 0, "", "x" * 257],
    "cost": [0.0000005, 3, "1.5", " ", "x", "nan", "1_0", -1, 999_999_999.9999995, 10**12, 10**30],
    "currency": ["usd", " USD", "", "EUR", "XXX"],
    "impression_id": ["i", 5, " ", "x" * 257],
    "visit_id": ["v", "", "x" * 257],
    "features": [{"device": 3.0}, {"device": []}, {"other": 1}, None, "text"],
}


@pytest.mark.parametrize("seed", range(60))
def test_decoding_many_agrees_with_decoding_each(seed):
    rng = random.Random(seed)
    decoder = Decoder(Settings(timezone="Asia/Tokyo", features="device", rates={"EUR": 1.1}))
    odd = {name: rng.sample(values, rng.choice((1, 1, 3))) for name, values in ODD_VALUES.items()}
    written = [
        TOUCH
        | {"timestamp": rng.choice(WITH_OFFSETS), "type": rng.choice(("click", "impression"))}
        | {name: rng.choice(odd[name]) for name in rng.sample(list(odd), rng.choice((0, 1, 2)))}
        for _ in range(200)
    ]
    records = [json.dumps(each).encode() for each in written] + rng.choice([[], [None], [b"{"]])

    def alone(record):
        try:
            user_id, event = decoder.decode(record)
        except Rejected:
            return "", None
        assert event.time == parse_time(json.loads(record)["timestamp"], ZoneInfo("Asia/Tokyo"))
        return user_id, event

    many = decoder.decode_all(records)
    events = [many.event(row) if many.kind[row] >= 0 else None for row in range(len(records))]
    assert list(zip(many.users, events, strict=True)) == list(map(alone, records))
