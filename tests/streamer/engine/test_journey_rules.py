import pytest

from tests.histories import START, encode, event
from tests.models.builders import tiny_bundle
from tests.reference import DAY
from tests.streamer.driver import Driver
from touchline.streamer.engine.limits import MAX_USER_EVENTS
from touchline.streamer.events.control import heartbeat
from touchline.streamer.events.user_ids import partition_of

SECOND = 1 / DAY


def paths(driver):
    return [[touch["channel"] for touch in each["touches"]] for each in driver.standing()]


def statuses(driver, topic):
    return [record["status"] for record in driver.records(topic)]


def tick(day):
    return event(f"tick{day}", day, "clock", user="someone else")


def test_attribution_record():
    click = event("e1", 59.5, "search", type="click", campaign="spring", cost=0.42)
    (record,) = Driver().send(click, event("o7", 60.75, value=59.9)).records("attributions")
    rules = ("first_touch", "last_touch", "last_non_direct", "linear", "position", "time_decay")
    assert record == {
        "schema": 1,
        "journey_id": "381f5cf697556f1acb2ef003c48f3042",  # must never change: readers key by it
        "revision": 2,
        "status": "converted",
        "user_id": "u",
        "conversion": {
            "event_id": "o7",
            "timestamp": "2026-03-02T18:00:00Z",
            "value": 59.9,
            "conversion_name": "purchase",
            "customer": "new",
        },
        "touches": [
            {
                "event_id": "e1",
                "timestamp": "2026-03-01T12:00:00Z",
                "channel": "search",
                "campaign": "spring",
                "clicked": True,
                "cost": 0.42,
                "credit": dict.fromkeys(rules, 1.0),
            }
        ],
        "baseline": None,
        "conversion_probability": None,
        "model_version": None,
        "truncated": False,
    }


@pytest.mark.parametrize(("day", "path"), [(14, ["tv"]), (14 + SECOND, [])])
def test_conversion_at_most_timeout_after_the_last_touch_closes_the_journey(day, path):
    assert paths(Driver().send_each(event("a", 0, "tv"), event("o", day))) == [path]


def test_journey_times_out_once_stream_time_is_past_its_end():
    driver = Driver().send_each(event("a", 0, "tv"), event("b", 1, "email"), tick(15))
    assert driver.records("timeouts") == []
    (record,) = driver.send(tick(15 + SECOND)).records("timeouts")
    assert record["path"] == ["tv", "email"]
    assert record["started_at"] == "2026-01-01T00:00:00Z"
    assert record["closed_at"] == "2026-01-16T00:00:00Z"


def test_late_touch_revises_the_attribution():
    driver = Driver().send_each(event("b", 1, "email"), event("o", 2), event("a", 0, "tv"))
    first, second = driver.records("attributions")
    assert (first["journey_id"], first["revision"]) == (second["journey_id"], 2)
    assert second["revision"] == 3
    assert paths(driver) == [["tv", "email"]]


def test_late_conversion_retracts_the_timeout():
    driver = Driver().send_each(event("a", 0, "tv"), tick(15), event("o", 13))
    assert statuses(driver, "timeouts") == ["timed_out", "retracted"]
    assert paths(driver) == [["tv"]]


def test_an_event_that_changes_no_closed_journey_publishes_nothing():
    events = event("a", 0, "tv"), event("o", 1)
    driver = Driver().send_each(*events, *events, event("b", 2, "tv"))
    assert statuses(driver, "attributions") == ["converted"]


def test_checks_run_in_order_and_rejects_do_not_move_time():
    early = event("a", 0, "tv")
    driver = Driver().send(early, event("x", 400, "tv", cost=-1), event("y", 4000, "tv"))
    driver.send(event("b", 1, "tv"), tick(50)).settle(trusting=True).send(early)
    assert [each["reason"] for each in driver.records("rejects")] == ["invalid", "future", "late"]
    assert driver.summary()["events"] == {"accepted": 3, "duplicate": 0, "rejected": 3}


def test_heartbeat_only_times_journeys_out():
    driver = Driver().send(event("a", 0, "tv")).beat(START + 100 * DAY)
    assert statuses(driver, "timeouts") == ["timed_out"]
    driver.send(event("o", 1))
    assert paths(driver) == [["tv"]]
    assert driver.summary()["events"] == {"accepted": 2, "duplicate": 0, "rejected": 0}


def test_heartbeat_from_the_future_is_rejected():
    driver = Driver().send(event("a", 0, "tv"), heartbeat(4 * 10**15))
    assert driver.summary()["journeys"]["open"] == driver.summary()["events"]["rejected"] == 1


def test_copies_with_one_timestamp_give_one_result_in_either_order():
    copies = [event("a", 0, "tv", cost=1), event("a", 0, "email", cost=2)]
    assert Driver().send_each(*copies).summary() == Driver().send_each(*copies[::-1]).summary()


def test_click_joins_its_impression_and_its_cost_counts_on_its_own_day():
    click = event("c", 1, "tv", type="click", impression_id="a", cost=2)
    driver = Driver().send_each(event("a", 0, "tv", cost=1), click, event("o", 2))
    (touch,) = driver.standing()[0]["touches"]
    assert (touch["event_id"], touch["clicked"], touch["cost"]) == ("a", True, 3)
    days = driver.summary(by="day")["channels"]["tv"]["days"]
    assert [(day["touches"], day["spend"]) for day in days.values()] == [(1, 1), (0, 2), (0, 0)]


def test_long_journey_keeps_its_newest_touches_and_all_their_cost():
    driver, sizes = Driver(max_touches=10), []
    for start in range(0, 9000, 1500):
        driver.send(
            *(event(f"{n:05}", n * SECOND, "tv", cost=1) for n in range(start, start + 1500))
        )
        sizes.append(len(driver.users()["u"]))
    (record,) = driver.send(event("o", 1)).standing()
    assert record["truncated"]
    assert [touch["event_id"] for touch in record["touches"]] == [
        f"0{n}" for n in range(8990, 9000)
    ]
    assert driver.summary()["channels"]["tv"]["spend"] == 9000
    assert sizes[0] == sizes[-1]


def test_a_user_with_too_many_events_loses_none_and_repeats_none():
    orders = [event(f"o{n}", n * SECOND) for n in range(MAX_USER_EVENTS + 5)]
    driver = Driver().send(*orders).send(event("more", 1), orders[0], orders[-1])
    assert driver.summary()["rejects"] == {"limit": 1}
    assert driver.summary()["conversions"] == len(orders) + 1
    assert len(driver.stored_events()) == MAX_USER_EVENTS


def test_record_in_the_wrong_partition_is_forwarded_and_moves_no_time():
    driver, record = Driver(partitions=2), encode(event("a", 50, "tv"))
    wrong = 1 - partition_of("u", 2)
    driver.send_to(wrong, [record])
    assert driver.deliver(twice=True).partitions[wrong].position.stream_time == -1
    assert driver.summary()["events"] == {"accepted": 1, "duplicate": 0, "rejected": 0}


def test_revision_takes_back_the_credit_of_the_model_that_gave_it():
    old, new = tiny_bundle(0), tiny_bundle(1)
    events = event("a", 0, "search"), event("b", 1, "email"), event("o", 2, value=9)
    late = event("c", 1.5, "social")
    driver = Driver(model=old).send(*events)
    driver.engine.scorer.model = new
    driver.send(event("after", 3, "tv")).send(late)
    assert [r["model_version"] for r in driver.records("attributions")] == [
        old.version,
        new.version,
    ]
    assert (
        driver.summary() == Driver(model=new).send(*events, late, event("after", 3, "tv")).summary()
    )


@pytest.mark.parametrize(("share", "fewest", "most"), [(0, 0, 0), (0.1, 20, 60), (1, 400, 400)])
def test_a_share_of_timeouts_is_scored(share, fewest, most):
    driver = Driver(model=tiny_bundle(), score_timeouts=share)
    driver.send(*(event("a", 0, "search", user=f"u{n}") for n in range(400)), tick(20))
    scored = [r for r in driver.records("timeouts") if r["conversion_probability"] is not None]
    assert fewest <= len(scored) <= most
    assert all(0 < record["conversion_probability"] < 1 for record in scored)


@pytest.mark.parametrize("direction", [1, -1])
def test_clicks_of_one_visit_are_one_touch_until_an_hour_passes(direction):
    minutes = (0, 60, 110, 171)
    clicks = [event(f"c{m}", m / 1440, "tv", type="click", visit_id="v") for m in minutes]
    driver = Driver().send_each(*clicks[::direction], event("o", 1))
    assert [touch["event_id"] for touch in driver.standing()[0]["touches"]] == ["c0", "c171"]
    assert driver.summary()["channels"]["tv"]["touches"] == 2


@pytest.mark.parametrize("send", [Driver.send, Driver.send_each])
def test_a_click_joins_an_impression_that_is_stamped_after_it(send):
    click = event("c", 0, "tv") | {"type": "click", "impression_id": "i"}
    shown = event("i", 1, "tv") | {"type": "impression"}
    assert send(Driver(), click, shown).summary()["channels"]["tv"]["touches"] == 1
