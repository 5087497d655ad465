"""What is let go, when, and what is late after that."""

import pytest

from tests.histories import event
from tests.reference import DAY
from tests.streamer.driver import Driver

SECOND = 1 / DAY


def traffic(first, last):
    return [event("e", day, "tv", f"visitor{day}") for day in range(first, last + 1)]


def rejects(driver):
    return driver.summary()["rejects"]


def test_nothing_is_late_until_something_has_been_forgotten():
    driver = Driver().send(*traffic(900, 910)).settle()
    assert rejects(driver.send(*traffic(0, 50)).settle().send(*traffic(51, 99))) == {}


@pytest.mark.parametrize(("day", "late"), [(69, {"late": 1}), (69 + SECOND, {})])
def test_a_touch_is_late_if_it_could_have_joined_a_forgotten_journey(day, late):
    driver = Driver().send(*traffic(0, 100)).settle()
    assert len(driver.users()) == 14 + 30 + 1
    assert rejects(driver.send(event("t", day, "tv"))) == late


def test_an_order_whose_touches_are_gone_still_counts_once():
    driver = Driver().send(*traffic(0, 400)).settle()
    summary = driver.send_each(*[event("o", 0.5, user="visitor0", value=9)] * 2).summary()
    assert summary["channels"]["(unattributed)"]["models"]["linear"]["value"] == 9
    assert rejects(
        driver.send(*traffic(401, 431)).settle().send(event("o", 0.5, user="visitor0"))
    ) == {"late": 1}


def test_stray_timestamps_do_not_make_a_backfill_late():
    driver = Driver().send(*traffic(0, 100), *traffic(500, 500), *traffic(900, 900)).settle()
    assert rejects(driver.send(*traffic(101, 200)).settle().send(*traffic(201, 300))) == {}


def test_a_trickle_of_broken_clocks_does_not_keep_everything_for_ever():
    driver = Driver()
    for day in range(100, 200):
        driver.send(*traffic(day, day), event("e", 0, "tv", f"broken{day}")).settle()
    assert len(driver.users()) < 60


def test_lateness_can_be_raised_on_the_same_state():
    driver = Driver(lateness="3d").send(*traffic(0, 30)).settle()
    raised = Driver(store=driver.store).send(*traffic(31, 40)).settle()
    assert rejects(raised.send(event("a", 26, "tv"), event("b", 26.5, "tv"))) == {"late": 1}
