"""Each name's figures are those that it would have if the other names were not there."""

import random
from collections import Counter
from datetime import UTC, datetime

import pytest

from tests.histories import START, end_of, event, history, tangled_history
from tests.reference import Reference, rule_shares, value_of
from tests.streamer.driver import Driver
from tests.streamer.engine.test_faults import Schedule
from tests.streamer.engine.test_promise import run_roughly
from touchline.streamer.engine.engine import Engine
from touchline.streamer.settings import Settings

NAMES = ("purchase", "sign-up", "trial")


def with_names(events, seed):
    """All the copies and refunds of an order have one name."""

    def name(each):
        id_ = each.get("order_id", "").lstrip("#") or each.get("conversion_id") or each["event_id"]
        return {"conversion_name": random.Random(f"{seed}{id_}").choice(NAMES)}

    return [e | name(e) if e["type"] in ("conversion", "refund") else e for e in events]


def check_each_name(driver, events, end, **rules):
    accepted = driver.summary()["events"]["accepted"]
    for name in NAMES:
        own = [each for each in events if each.get("conversion_name", name) == name]
        reference = Reference(own, until=end, **rules)
        reference.accepted = accepted
        reference.check_summary(driver.summary(conversion=None if name == "purchase" else name))
        records = driver.standing()
        reference.check_attributions(
            [r for r in records if r["conversion"]["conversion_name"] == name]
        )
        if name == "purchase":
            reference.check_timeouts(driver.standing("timeouts"))


@pytest.mark.parametrize("seed", range(10))
def test_each_name_equals_a_recomputation_without_the_others(seed):
    events = with_names(history(seed), seed)
    rules = {"max_touches": 3, "repeat_orders": "share"} if seed % 2 else {}
    check_each_name(run_roughly(events, seed, **rules), events, end_of(events), **rules)


@pytest.mark.parametrize("seed", range(10))
def test_so_it_does_with_links_orders_and_faults(seed):
    events = with_names(tangled_history(seed), seed)
    end = end_of([each for each in events if each["type"] not in ("refund", "identify")])
    check_each_name(Schedule(seed).run(events).beat(end), events, end)


@pytest.mark.parametrize("seed", range(4))
def test_customers_and_touch_days_equal_a_recomputation(seed):
    events = history(seed)
    driver, buyers = run_roughly(events, seed), set()
    wanted = {"new": Counter(), "returning": Counter()}
    for journey in (each for each in Reference(events).journeys if each.conversion):
        own = wanted["returning" if journey.user in buyers else "new"]
        buyers.add(journey.user)
        shares = rule_shares(journey)["linear"] if journey.touches else [1]
        for touch, share in zip(journey.touches or [journey.conversion], shares, strict=True):
            day = str(datetime.fromtimestamp(touch["timestamp"], UTC).date())
            own[touch.get("channel", "(unattributed)"), day] += share * value_of(journey.conversion)
    for customers, credits in wanted.items():
        rows = driver.summary(on_touch_day=True, by=("day", "customer"))["channels"]
        found = {
            (channel, day): value
            for channel, row in rows.items()
            for day, figures in row.get("days", {}).items()
            if (value := figures["customers"][customers]["models"]["linear"]["value"])
        }
        assert found == pytest.approx(+credits, abs=1e-6)
    assert Counter(r["conversion"]["customer"] for r in driver.standing())["new"] == len(buyers)


def test_a_sign_up_keeps_its_touches_after_the_default_names_journey_has_timed_out():
    sign_up = event("s", 1, conversion_name="Sign-Up", value=10)
    driver = Driver().send(event("c", 0, "search"), sign_up, event("d", 2, "email"))
    driver.send(event("e", 100, "tv", user="other")).settle(trusting=True)
    driver.send(event("r", 99, type="refund", conversion_id="s", value=4))
    search = driver.summary(conversion="sign-up")["channels"]["search"]
    assert search["models"]["linear"]["value"] == 6
    assert driver.summary()["conversions"] == 0
    driver.send(event("f", 540, "tv", user="other")).settle(trusting=True)
    assert driver.users().keys() == {"other"}


def test_a_customer_stays_returning_after_the_first_order_is_dropped():
    driver = Driver().send(event("o1", 0, value=5), event("o2", 300, value=9))
    driver.send(event("e", 440, "tv", user="other")).settle(trusting=True)
    driver.send(event("r", 440, type="refund", conversion_id="o2", value=4))
    assert [each["value"] for each in driver.summary()["customers"].values()] == [5, 5]


def test_one_order_id_under_two_names_is_two_conversions():
    order = {"user_id": "u", "type": "conversion", "timestamp": START, "order_id": "7", "value": 9}
    driver = Driver().send(order, order | {"conversion_name": "checkout"}).deliver()
    driver.send({"type": "refund", "timestamp": START, "order_id": "7", "value": 2}).deliver()
    found = {r["conversion"]["conversion_name"]: r["conversion"] for r in driver.standing()}
    assert {name: (each["order_id"], each["value"]) for name, each in found.items()} == {
        "purchase": ("7", 7),
        "checkout": ("7", 9),
    }


def test_names_are_bounded():
    driver = Driver().send(*(event(f"o{n}", 1, conversion_name=n) for n in range(60)))
    assert driver.summary()["rejects"] == {"limit": 10}


def test_an_old_orders_touches_stay_while_a_sign_up_may_still_need_them():
    driver = Driver(refund_window="30d").send(event("first", 0, "search"), event("o", 1, value=5))
    for day in range(10, 100, 10):
        driver.send(event(f"e{day}", day, "email")).settle(trusting=True)
    driver.send(event("s", 95, conversion_name="sign-up"))
    search = driver.summary(conversion="sign-up")["channels"]["search"]
    assert search["models"]["first_touch"]["conversions"] == 1
    driver.send(event("e", 160, "tv", user="other")).settle(trusting=True)
    assert driver.users().keys() == {"other"}


def test_a_user_with_too_many_events_under_two_names_loses_no_conversion(monkeypatch):
    monkeypatch.setattr("touchline.streamer.engine.keeping.MAX_USER_EVENTS", 20)
    driver = Driver()
    for n in range(30):
        conversion = event(f"o{n}", n / 10, conversion_name=NAMES[n % 2])
        driver.send(conversion, event(f"t{n}", n / 10 + 0.05, "tv"))
    assert driver.summary()["conversion_names"] == {"purchase": 15, "sign-up": 15}


def test_a_purchase_keeps_its_refund_under_another_default_name():
    refund = {"type": "refund", "timestamp": START + 9, "order_id": "7", "value": 2}
    driver = Driver(conversion="sign-up").send(event("o", 0, order_id="7", value=9), refund)
    assert (
        driver.deliver().summary(conversion="purchase", default_conversion="sign-up")["value"] == 7
    )


def test_an_observer_of_a_name_gets_each_journey_once_and_whole():
    """For sign-ups, `a` and `b` are one journey. For purchases they are two, and `b` ends first."""
    driver, lengths = Driver(), []
    driver.engine = Engine(
        Settings(), on_final=lambda each: lengths.extend(each.lengths), observed="sign-up"
    )
    driver.send(event("a", 0, "a"), event("o", 1), event("b", 2, "b"))
    for day in (60, 500):
        driver.send(event(f"p{day}", day, user="other")).settle(trusting=True)
    assert lengths == [2]
