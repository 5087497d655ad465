"""Links, refunds, erasure and lump spend."""

import random
from collections import Counter
from datetime import date
from itertools import permutations

import pytest

from tests.histories import START, arriving, encode, end_of, event, history, with_logins_and_refunds
from tests.reference import DAY, Reference, Tombstone
from tests.streamer.driver import Driver
from touchline.streamer.events.control import heartbeat
from touchline.streamer.events.user_ids import MOST_HOPS, partition_of


def other(kind, day, user="u", **fields):
    return {"type": kind, "user_id": user, "timestamp": START + round(day * DAY)} | fields


def identify(day, anonymous_id, user="u"):
    return other("identify", day, user, anonymous_id=anonymous_id)


def paths(driver):
    return {r["user_id"]: [t["channel"] for t in r["touches"]] for r in driver.standing()}


def check(driver, events):
    reference = Reference(events)
    driver.deliver().beat(reference.events[-1]["timestamp"])
    reference.check_summary(driver.summary())
    reference.check_attributions(driver.standing())
    reference.check_timeouts(driver.standing("timeouts"))
    assert not driver.records("rejects")


@pytest.mark.parametrize("seed", range(30))
def test_links_and_refunds_equal_a_plain_recomputation(seed):
    rng, late_logins = random.Random(seed), seed % 2
    events = with_logins_and_refunds(history(seed, 12), seed, late_logins * 20 * DAY)
    driver = Driver(rng.choice((1, 2, 5)))
    waiting, largest = arriving(events, seed), rng.choice((1, 4, 10))
    while waiting:
        size = rng.randint(1, largest)
        driver.send(*waiting[:size])
        del waiting[:size]
        rng.choice(
            (driver.restart, driver.settle, driver.beat, lambda: driver.deliver(True), *[dict] * 6)
        )()
    check(driver, events)


@pytest.mark.parametrize("seed", range(10))
def test_a_backlog_read_one_partition_after_another_is_exact(seed):
    events, driver = with_logins_and_refunds(history(seed, 12), seed), Driver(3)
    for number in range(3):
        for each in sorted(events, key=lambda each: each["timestamp"]):
            ids = each["user_id"], each.get("anonymous_id", each["user_id"])
            if number in {partition_of(id_, 3) for id_ in ids}:
                driver.send_to(number, [encode(each)])
    check(driver, events)


def test_a_link_after_the_conversion_revises_it_and_moves_later_events_however_late():
    driver = Driver(4).send_each(event("a", 0, "tv", "phone"), event("b", 1, "email", "laptop"))
    assert paths(driver.send(event("o", 2))) == {"u": []}
    driver.send(identify(3, "phone"), identify(3, "laptop")).deliver()
    assert paths(driver) == {"u": ["tv", "email"]}
    driver.send(*(event("x", 9, "tv", f"someone{n}") for n in range(20)))
    assert paths(driver.send(event("c", 1.5, "search", "phone")).deliver()) == {
        "u": ["tv", "email", "search"]
    }


def test_a_chain_of_links_is_followed_in_any_order():
    links = [identify(0, "a", "b"), identify(0, "b", "c")]
    events = [
        *links,
        event("t", 1, "tv", "a"),
        event("e", 1.5, "email", "b"),
        event("o", 2, user="c"),
    ]
    for order in permutations(events):
        assert paths(Driver(3).send_each(*order).deliver()) == {"c": ["tv", "email"]}


def test_ids_that_name_each_other_are_one_user():
    events = [identify(0, "a", "b"), identify(1, "b", "a"), event("t", 1, "tv", "a")]
    driver = Driver(3).send(*events, event("o", 2, user="b")).deliver()
    assert list(paths(driver).values()) == [["tv"]]


@pytest.mark.parametrize("is_chain", [False, True], ids=["one device", "each an alias of the last"])
def test_a_shared_device_does_not_make_its_users_one(is_chain):
    events = []
    for n in range(40):
        events += [
            event(f"t{n}", n / 9, f"c{n}", f"u{n}"),
            event(f"o{n}", n / 9 + 0.1, user=f"u{n}"),
        ]
        events.append(identify(n / 9, f"u{n - 1}" if is_chain else "kiosk", f"u{n}"))
    buyers = Counter(each["user_id"] for each in Driver(3).send(*events).deliver().standing())
    assert (buyers.total(), max(buyers.values())) == (40, MOST_HOPS + 1 if is_chain else 1)


def test_a_refund_lowers_the_value_on_the_conversions_day_and_keeps_the_count():
    driver = Driver().send(event("a", 0, "tv"), event("o", 1, value=100))
    driver.send_each(*[other("refund", 9, conversion_id="o", value=30)] * 2)
    day = driver.summary(by="day")["channels"]["tv"]["days"]["2026-01-02"]["models"]["linear"]
    assert (day["conversions"], day["value"]) == (1, 70)
    assert driver.standing()[0]["conversion"]["refunded"] == 30


def test_a_refund_whose_conversion_never_comes_is_dropped_in_time():
    driver = Driver().send(other("refund", 0, conversion_id="o"))
    assert len(driver.users()) == 1
    assert driver.send(event("x", 431, "tv", "v")).settle(trusting=True).users().keys() == {"v"}


def test_erasure_leaves_totals_and_tombstones_and_blocks_the_past():
    ana = {"user": "ana@example.com"}
    driver = Driver(3).send(identify(0, "cookie-1", **ana), event("a", 0, "tv", "cookie-1"))
    driver.send(event("o", 1, value=5, **ana)).deliver()
    before, (record,) = driver.summary(), driver.standing()
    driver.send(other("erase", 2, **ana)).settle()
    assert driver.summary()["channels"] == before["channels"]
    assert driver.feed["attributions"][-1] == Tombstone(record["journey_id"])

    driver.send(
        event("b", 1.5, "tv", "cookie-1"),
        event("c", 1.5, "tv", **ana),
        identify(0, "cookie-1", **ana),
    )
    assert {(r["reason"], r["original"]) for r in driver.deliver().records("rejects")} == {
        ("erased", "")
    }
    assert driver.summary()["rejects"] == {"erased": 3}
    driver.send(
        event("d", 3, "email", **ana), event("e", 3, "tv", "cookie-1"), event("p", 4, **ana)
    )
    assert paths(driver.deliver()) == {"ana@example.com": ["email"]}


def test_the_last_lump_of_spend_stands_beside_the_touches_costs():
    def spend(day, cost, **more):
        return {
            "type": "spend",
            "timestamp": START + day * DAY,
            "channel": "tv",
            "cost": cost,
        } | more

    driver = Driver(3).send(event("a", 50, "tv", cost=1), spend(0, 100), spend(0, 7, campaign="x"))
    driver.restart()
    summary = driver.send_each(
        spend(0, 40), spend(0, 40), spend(300, 2), spend(1, 9, channel="radio")
    ).summary(first_day=date.min, last_day=date.max)
    assert {name: each["spend"] for name, each in summary["channels"].items()} == {
        "tv": 50,
        "radio": 9,
    }
    assert summary["events"] == {"accepted": 7, "duplicate": 0, "rejected": 0}
    assert summary["journeys"]["open"] == 1


@pytest.mark.parametrize(
    ("fields", "missing"),
    [
        (other("identify", 0), "anonymous_id"),
        (other("refund", 0), "conversion_id"),
        (other("spend", 0, channel="tv"), "cost"),
        (other("erase", 0, user=""), "user_id"),
    ],
)
def test_a_missing_field_is_named(fields, missing):
    assert (
        Driver().send(fields).records("rejects")[0]["message"].startswith(f"{missing} is missing")
    )


@pytest.mark.parametrize(("logs_in_again", "buyer"), [(False, "a"), (True, "u")])
def test_an_erasure_that_overtakes_moves_loses_nothing(logs_in_again, buyer):
    before = [event("t", 0, "tv", "a", cost=3), identify(1, "a"), other("erase", 2)]
    after = [identify(3, "a")] * logs_in_again + [
        event("e", 4, "email", "a"),
        event("o", 5, user="a", value=9),
    ]
    driver = Driver().send(*before, *after).settle()
    assert paths(driver) == {buyer: ["email"]}
    assert (driver.summary()["value"], driver.summary()["channels"]["tv"]["spend"]) == (9, 3)


def test_erasing_an_anonymous_id_ends_its_link_and_leaves_the_totals():
    driver = Driver(3).send(identify(0, "cookie"), event("o", 1, user="cookie", value=5)).deliver()
    driver.send(other("erase", 2, "cookie")).settle().send(event("p", 3, user="cookie")).deliver()
    assert (paths(driver), driver.summary()["value"]) == ({"u": [], "cookie": []}, 5)


def test_an_erased_journey_times_out_at_once():
    driver = Driver().send(event("t", 0, "tv"), other("erase", 1)).settle()
    assert driver.summary()["journeys"] == {"converted": 0, "timed_out": 1, "open": 0}


@pytest.mark.parametrize("seed", range(30))
def test_erasure_in_a_backlog_keeps_the_totals_of_a_replay_and_leaves_no_id(seed):
    rng, events = random.Random(seed), with_logins_and_refunds(history(seed, 8), seed)
    events = [
        each
        for each in events
        if each["type"] != "identify" or each["user_id"] in each["anonymous_id"]
    ]
    erased, driver = [f"ü{n}" for n in range(3)], Driver(3)
    erasures = [other("erase", 0, user) | {"timestamp": end_of(events)} for user in erased]
    for each in events + erasures:
        driver.logs[
            driver.partition_of(each) if each in events and seed % 2 else rng.randrange(3)
        ].append(encode(each))
    summary, plain = driver.settle().summary(), Driver().send(*events).deliver().summary()
    assert (summary["channels"], summary["rejects"]) == (plain["channels"], {})
    assert not {each["user_id"][:2] for each in driver.standing()} & set(erased)
    stored = b"".join(driver.users().values())
    assert "ü4".encode() in stored
    assert not [user for user in erased if user.encode() in stored]


@pytest.mark.parametrize("number", range(3))
@pytest.mark.parametrize(
    "record",
    [
        event("e", 3, "tv", "ana", cost="secret"),
        event("e", 99_999, "secret", "ana"),
        b'{"user_id": "ana", "secret',
    ],
)
def test_a_reject_of_an_erased_user_keeps_no_bytes_whatever_its_partition(record, number):
    driver = Driver(3).send(other("erase", 1, "ana")).send_to(number, [encode(record)]).deliver()
    (reject,) = driver.records("rejects")
    assert (reject["original"], reject["original_base64"]) == ("", "")
    assert "secret" not in reject["message"]


def test_spend_that_is_forwarded_does_not_replace_a_newer_figure():
    driver, right = Driver(2), partition_of("tv", 2)
    driver.send_to(right, [heartbeat(0)] * 3)  # the driver's broker takes a microsecond a record
    for number, cost in ((1 - right, 5), (right, 9)):
        driver.send_to(number, [encode(other("spend", 0, channel="tv", cost=cost))])
    assert driver.deliver().summary()["channels"]["tv"]["spend"] == 9
