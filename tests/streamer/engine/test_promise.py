"""Final journeys and totals depend only on the set of events."""

import gc
import random
import uuid

import polars as pl
import pytest

from tests.histories import (
    START,
    arriving,
    assert_contains,
    encode,
    end_of,
    event,
    history,
    with_priorities,
    with_resends,
)
from tests.models.builders import tiny_bundle
from tests.reference import DAY, Reference
from tests.streamer.driver import Driver
from touchline.offline import api
from touchline.streamer.columnar.events import EventTable
from touchline.streamer.columnar.labels import Labels
from touchline.streamer.columnar.merging import merge
from touchline.streamer.columnar.users import IS_UNUSUAL
from touchline.streamer.engine import intake, transaction
from touchline.streamer.engine.limits import Limits
from touchline.streamer.engine.loaded import LoadedUsers
from touchline.streamer.engine.post import Post
from touchline.streamer.engine.revision import Context
from touchline.streamer.events.decoding import Decoder
from touchline.streamer.events.event import SPEND, Event, event_order
from touchline.streamer.events.times import Calendar
from touchline.streamer.settings import Settings
from touchline.streamer.state import stored_totals
from touchline.streamer.totals.keys import Totals


def run_roughly(events, seed, **options):
    """In any order within lateness, in any batches, with heartbeats and restarts on the way."""
    rng = random.Random(seed)
    driver = Driver(partitions=rng.choice((1, 2, 5)), **options)
    waiting, largest = arriving(events, seed), rng.choice((1, 4, 40, 1000))
    while waiting:
        size = rng.randint(1, largest)
        driver.send(*waiting[:size])
        del waiting[:size]
        if rng.random() < 0.1:
            driver.beat()
        if rng.random() < 0.1:
            driver.restart()
        if rng.random() < 0.2:
            driver.settle(trusting=True)
    return driver.beat(end_of(events))


def check(driver, events, **rules):
    reference, summary = Reference(events, until=end_of(events), **rules), driver.summary()
    reference.check_summary(summary)
    reference.check_attributions(driver.standing("attributions"))
    reference.check_timeouts(driver.standing("timeouts"))
    assert summary["events"]["duplicate"] == len(events) - len(reference.events)
    assert summary["events"]["rejected"] == 0


@pytest.mark.parametrize("seed", range(60))
def test_engine_equals_a_plain_recomputation(seed, monkeypatch):
    if seed % 2:  # so that small histories reach folds, and timers left for the next commit
        monkeypatch.setattr(stored_totals, "_LONGEST_LOG", 400)
        monkeypatch.setattr(transaction, "TIMERS_PER_TRANSACTION", 2)
    events = with_resends(history(seed), seed)
    max_touches = 3 if seed % 3 == 0 else 1000
    check(run_roughly(events, seed, max_touches=max_touches), events, max_touches=max_touches)


@pytest.mark.parametrize("seed", range(12))
def test_so_it_does_with_priorities_and_with_repeat_orders_that_share(seed):
    events = with_priorities(history(seed), seed)
    rules = {"repeat_orders": "share", "max_touches": 3 if seed % 3 == 0 else 1000}
    check(run_roughly(events, seed, **rules), events, **rules)


def test_shared_touches_are_kept_as_long_as_the_repeat_order():
    events = [event("c", 0, "search"), event("o1", 1, value=40), event("o2", 9, value=15)]
    driver = Driver(partitions=1, repeat_orders="share").send(*events)
    driver.send(event("e", 436, "tv", user="other")).settle(trusting=True)
    driver.send(event("r", 10, type="refund", conversion_id="o2", value=5))
    search = driver.summary()["channels"]["search"]["models"]
    assert (search["last_touch"]["conversions"], search["last_touch"]["value"]) == (2, 50)
    assert search["markov"]["conversions"] == 1


@pytest.mark.parametrize("seed", range(3))
def test_both_stores_equal_it_and_end_up_empty(seed, store):
    events = with_resends(history(seed), seed)
    driver = run_roughly(events, seed, store=store)
    check(driver, events)

    far = (end_of(events) - START) / DAY + 431
    latecomers = [event("e", far, "tv", user=f"late{n}") for n in range(40)]
    assert driver.send(*latecomers).settle(trusting=True).users().keys() == {
        each["user_id"] for each in latecomers
    }


@pytest.mark.parametrize("order", [2, 3, 4])
def test_a_higher_order_chain_is_that_of_the_final_paths(order):
    events = with_resends(history(order, 60), order)
    live = run_roughly(events, order, markov_order=order).summary()["channels"]
    rows = [
        (
            " > ".join(t["channel"] for t in j.touches),
            int(bool(j.conversion)),
            int(not j.conversion),
        )
        for j in Reference(events).journeys
    ]
    table = pl.DataFrame(rows, ["path", "total_conversions", "total_null"], orient="row")
    for name, figures in api.paths(table, order=order).summary["channels"].items():
        wanted = figures["models"]["markov"]["conversions"]
        assert live[name]["models"]["markov"]["conversions"] == pytest.approx(wanted)


@pytest.mark.parametrize("seed", range(4))
def test_learned_credits_do_not_depend_on_arrival(seed):
    events = with_resends(history(seed), seed)
    one, other = (run_roughly(events, order, model=tiny_bundle()) for order in (seed, seed + 99))
    summary = one.summary()
    assert_contains(other.summary(), summary, tolerance=1e-5)
    credited = sum(each["models"]["darnn"]["conversions"] for each in summary["channels"].values())
    assert credited == pytest.approx(summary["conversions"], abs=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_merging_as_columns_does_what_taking_each_event_does(seed):
    rng, quick, slow = random.Random(seed), Driver(), Driver()
    waiting = arriving(with_resends(history(seed), seed), seed)

    def merge_none(table, first, users, *rest):
        users[:, IS_UNUSUAL] = 1
        return merge(table, first, users, *rest)

    while waiting:
        size = rng.choice((1, 5, 40))
        batch, waiting = waiting[:size], waiting[size:]
        quick.send(*batch)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(intake, "merge", merge_none)
            slow.send(*batch)
        assert quick.users() == slow.users()
    assert quick.summary(by="day") == slow.summary(by="day")
    for topic in ("attributions", "timeouts"):
        assert sorted(quick.feed[topic]) == sorted(slow.feed[topic])


@pytest.mark.parametrize("seed", range(5))
def test_stored_events_come_back_whole_and_in_order(seed):
    rng, driver = random.Random(seed), Driver(features="device")

    def text():
        some = uuid.UUID(int=rng.getrandbits(128))
        like_hex = str(some), some.hex, some.hex[:7], str(some).upper(), str(some)[:-1] + "-"
        return rng.choice((*like_hex, some.hex[:8] + "-", f"é\0{some}", "日本" * 100 + some.hex))

    sent = [
        {
            "user_id": "u",
            "event_id": text(),
            "type": rng.choice(("impression", "click", "conversion")),
            "timestamp": START * 10**6 + rng.choice((0, 1, 1000, 10**12)),
            "channel": rng.choice("abc"),
            "campaign": rng.choice((None, "x")),
            "features": {"device": rng.choice((None, "ios", "00ff"))},
        }
        | {name: rng.choice((None, 0.25, 0.000001, 10**12)) for name in ("cost", "value")}
        | {name: rng.choice((None, text())) for name in ("impression_id", "visit_id", "order_id")}
        for _ in range(60)
    ]
    for each, other in zip(sent[::3], sent[1::3], strict=True):  # neighbours that share texts
        each["timestamp"] = other["timestamp"] = each["timestamp"] + rng.randrange(10**6)
        each["impression_id"] = rng.choice((other["event_id"], other["impression_id"]))
    for start in range(0, len(sent), 30 if seed else 1):
        driver.send(*sent[start : start + (30 if seed else 1)]).restart()
    decoder = Decoder(Settings(features="device"))
    decoded = [decoder.decode(encode(each))[1] for each in sent]
    assert driver.stored_events() == sorted(decoded, key=event_order)


def test_a_transaction_refuses_a_step_out_of_order():
    steps = [
        lambda it: it.set_spend(Event(0, SPEND, ""), 0),
        lambda it: it.pop_timers(),
        lambda it: it.finish(transaction.Kept({}, [], None, None), None, []),
    ]
    for done, wrong in ((0, [2]), (2, [0, 1]), (3, [0, 1, 2])):
        context = Context(Limits.of(Settings()), Post(0, 1), Totals(), announces=True)
        users = LoadedUsers(EventTable(Labels()), Driver().partitions, [context])
        it = transaction.Transaction(users, 0, context, Calendar("UTC"))
        for step in steps[:done]:
            step(it)
        for at in wrong:
            with pytest.raises(transaction.OutOfPhase):
                steps[at](it)


def test_an_engine_and_its_state_are_freed_without_the_collector():
    events = with_resends(history(0), 0)
    gc.collect()
    gc.disable()  # as it nearly is in the commands
    try:
        Driver(partitions=2, features="device").send(*events, b"not JSON").beat()
        assert gc.collect() == 0
    finally:
        gc.enable()
