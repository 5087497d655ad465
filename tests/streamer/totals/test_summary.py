from datetime import date

import pytest

from tests.histories import event
from tests.models.builders import tiny_bundle
from tests.streamer.driver import Driver


def credited(summary, model, measure="conversions"):
    channels = summary["channels"]
    figures = {name: each["models"][model][measure] for name, each in channels.items()}
    return {name: figure for name, figure in figures.items() if figure}


def test_three_journeys_of_the_markov_post():
    walks = {"a": ["c1", "c2", "c3", None], "b": ["c1"], "c": ["c2", "c3"]}
    events = [event(str(n), n, c, user) for user, walk in walks.items() for n, c in enumerate(walk)]
    summary = Driver().send(*events).summary()
    assert summary["journeys"] == {"converted": 1, "timed_out": 0, "open": 2}
    assert credited(summary, "markov") == pytest.approx({"c1": 0.2, "c2": 0.4, "c3": 0.4})
    assert credited(summary, "markov", "removal_effect") == pytest.approx(
        {"c1": 0.5, "c2": 1, "c3": 1}
    )


def test_ratios_and_their_zero_divisors():
    paid, free = event("a", 0, "paid", cost=4), event("b", 1, "free")
    channels = Driver().send(paid, free, event("o", 2, value=10)).summary()["channels"]
    figures = ("conversions", "value", "roas", "roi", "cpa")
    assert [channels["paid"]["models"]["linear"][f] for f in figures] == [0.5, 5, 1.25, 0.25, 8]
    assert [channels["paid"]["models"]["last_touch"][f] for f in figures] == [0, 0, 0, -1, None]
    assert [channels["free"]["models"]["linear"][f] for f in figures] == [0.5, 5, None, None, 0]


def test_campaigns_roll_up_as_a_ratio_of_sums():
    driver = Driver().send(
        event("a", 0, "tv", campaign="big", cost=9),
        event("o", 0, value=9),
        event("b", 1, "tv", cost=1),
        event("p", 1, value=11),
    )
    tv = driver.summary(by="campaign")["channels"]["tv"]
    assert {name: each["models"]["linear"]["roas"] for name, each in tv["campaigns"].items()} == {
        "big": 1,
        "(none)": 11,
    }
    assert tv["models"]["linear"]["roas"] == 2


def test_window_takes_spend_by_touch_day_and_credit_by_conversion_day():
    driver = Driver().send(event("a", 0, "tv", cost=3), event("o", 2, value=7))
    before, after = (
        driver.summary(last_day=date(2026, 1, 2)),
        driver.summary(first_day=date(2026, 1, 3)),
    )
    assert (before["conversions"], before["channels"]["tv"]["spend"]) == (0, 3)
    assert (after["conversions"], after["channels"]["tv"]["spend"]) == (1, 0)
    assert credited(after, "linear", "value") == {"tv": 7}
    # No journey began in the window, so its chain is empty.
    assert credited(after, "markov", "value") == {"(unattributed)": 7}


def test_days_are_those_of_the_time_zone():
    touch = event("a", 0.77, "tv", cost=1)  # 18:28 UTC
    days = {
        zone: list(Driver(timezone=zone).send(touch).summary(by="day")["channels"]["tv"]["days"])
        for zone in ("Asia/Kolkata", "Asia/Kathmandu")
    }
    assert days == {"Asia/Kolkata": ["2026-01-01"], "Asia/Kathmandu": ["2026-01-02"]}


def test_learned_model_is_left_out_until_it_scores_and_then_shows_what_it_missed():
    driver = Driver().send(event("a", 0, "search"), event("o", 1), event("p", 1, user="other"))
    assert "darnn" not in driver.summary()["channels"]["search"]["models"]
    driver.engine.scorer.model = tiny_bundle()
    summary = driver.send(event("b", 2, "email"), event("q", 3)).summary()
    assert credited(summary, "darnn") == {"email": 1, "(unscored)": 1, "(unattributed)": 1}
    assert credited(summary, "linear") == {"email": 1, "search": 1, "(unattributed)": 1}


def test_lookback_that_leaves_no_touch_credits_unattributed():
    summary = Driver(view_lookback="1d").send(event("a", 0, "tv"), event("o", 2)).summary()
    assert credited(summary, "last_touch") == {"(unattributed)": 1}


def test_sums_beyond_64_bits_are_exact(store):
    events = [event(f"a{n}", 0, "tv", cost=1e12) for n in range(30)]
    driver = Driver(store=store).send_each(*events, event("o", 1, value=1e12))
    driver.restart()
    summary = driver.summary()
    assert summary["channels"]["tv"]["spend"] == 3e13
    assert credited(summary, "last_touch", "value") == {"tv": 1e12}
