"""An order id is one order, whoever reports it."""

from itertools import permutations

import pytest

from tests.histories import START, event
from tests.reference import DAY
from tests.streamer.driver import Driver


def copy(id_, day, user, **more):
    return event(id_, day, user=user, order_id="1001", **more)


def refund(day, **more):
    return {"type": "refund", "timestamp": START + day * DAY, "order_id": "1001"} | more


def outcomes(events):
    """What each order of arrival gives."""
    found = set()
    for order in permutations(events):
        driver = Driver(3)
        for each in order:
            driver.send(each).deliver()
        (record,), summary = driver.standing(), driver.summary()
        assert (summary["conversions"], summary["value"]) == (1, record["conversion"]["value"])
        found.add((record["user_id"], len(record["touches"]), summary["value"]))
    return found


def test_the_copy_with_touches_gets_the_credit_and_the_other_gives_the_value():
    events = [
        event("t", 0, "tv", "browser"),
        copy("b", 1.001, "browser"),
        copy("s", 1, "crm", value=100),
    ]
    assert outcomes(events) == {("browser", 1, 100)}


def test_a_receipt_opened_later_takes_nothing_from_the_order():
    receipt = [event("t", 63, "tv", "other"), copy("b", 63, "other", value=5)]
    assert outcomes([*receipt, copy("s", 0, "crm", value=100)]) == {("crm", 0, 100)}


def test_copies_with_one_event_id_and_no_order_id_share_a_value_too():
    assert outcomes([event("o", 0), event("o", 0.1, value=100), event("o", 0.2, value=5)]) == {
        ("u", 0, 100)
    }


@pytest.mark.parametrize(
    "naming",
    [{}, {"user_id": "anyone"}, {"user_id": "b", "order_id": None, "conversion_id": "second"}],
)
def test_a_refund_finds_its_order(naming):
    events = [
        copy("first", 0, "a", value=100),
        copy("second", 0.1, "b"),
        refund(35, value=30) | naming,
    ]
    assert outcomes(events) == {("a", 0, 70)}


def test_orders_that_differ_only_in_their_order_id_are_two():
    orders = [event(None, 0, value=5, order_id=number) for number in (1, 2, 2)]
    assert Driver().send(*orders).deliver().summary()["value"] == 10


def test_an_erased_users_order_is_not_counted_again():
    driver = Driver(3).send(copy("a", 0, "ana", value=100))
    driver.send({"type": "erase", "user_id": "ana", "timestamp": START + DAY}).settle()
    driver.send(copy("b", 2, "ana", value=100), copy("c", -0.1, "crm", value=100)).deliver()
    assert (driver.summary()["value"], driver.standing()) == (100, [])


def test_an_order_id_that_everyone_sends_stays_small():
    driver = Driver().send(*(copy("o", n / 99, f"u{n}") for n in range(400))).deliver()
    assert driver.summary()["events"] == {"accepted": 1, "duplicate": 399, "rejected": 0}
    assert max(map(len, driver.users().values())) < 5000
