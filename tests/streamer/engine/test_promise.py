"""Final journeys and totals depend only on the set of events."""

import gc
import random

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
    with_resends,
)
from tests.models.builders import tiny_bundle
from tests.reference import DAY, Reference
from tests.streamer.driver import Driver
from touchline.offline import api
from touchline.streamer.engine import transaction
from touchline.streamer.engine.limits import Limits
from touchline.streamer.events.decoding import Decoder
from touchline.streamer.events.times import Calendar
from touchline.streamer.settings import Settings
from touchline.streamer.state import packing, stored_totals
from touchline.streamer.state.users import User, decode_user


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


@pytest.mark.parametrize("seed", range(100))
def test_engine_equals_a_plain_recomputation(seed, monkeypatch):
    if seed % 2:  # so that small histories reach folds, and timers left for the next commit
        monkeypatch.setattr(stored_totals, "_LONGEST_LOG", 400)
        monkeypatch.setattr(transaction, "TIMERS_PER_TRANSACTION", 2)
    events = with_resends(history(seed), seed)
    max_touches = 3 if seed % 3 == 0 else 1000
    check(run_roughly(events, seed, max_touches=max_touches), events, max_touches=max_touches)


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


@pytest.mark.parametrize("seed", range(20))
def test_shortcut_stores_what_recomputation_stores(seed):
    events = sorted(history(seed), key=lambda each: each["timestamp"])
    quick, slow = Driver(), Driver()
    take, time_out = transaction.Transaction.take, transaction.Transaction._time_out

    def take_slowly(self, key, user, decoded):
        self._revise(key)
        return take(self, key, user, decoded)

    def time_out_slowly(self, key, user, due):
        self._revise(key)
        time_out(self, key, user, due)

    for each in events:
        quick.send(each)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(transaction.Transaction, "take", take_slowly)
            patch.setattr(transaction.Transaction, "_time_out", time_out_slowly)
            slow.send(each)
        assert quick.users() == slow.users()
    assert quick.summary(by="day") == slow.summary(by="day")
    for topic in ("attributions", "timeouts"):
        assert sorted(quick.feed[topic]) == sorted(slow.feed[topic])


@pytest.mark.parametrize("most_labels", [0, 2, 1000])
def test_stored_events_come_back_whole(most_labels, monkeypatch):
    monkeypatch.setattr(packing, "MOST_LABELS", most_labels)
    rng, driver = random.Random(most_labels), Driver(features="device")
    sent = [
        event(f"e{n}", n / 100, rng.choice("abc"), cost=n)
        | {"campaign": rng.choice([None, "x"]), "features": {"device": rng.choice([None, "ios"])}}
        for n in range(30)
    ]
    for each in [*sent[1:], sent[0]]:  # the last is out of order, so all are packed anew
        driver.send(each).restart()
    stored = driver.partitions[0].packer.events(decode_user(driver.users()["u"]))
    decoder = Decoder(Settings(features="device"))
    assert stored == [decoder.decode(encode(each))[1] for each in sent]


def test_a_transaction_refuses_a_step_out_of_order():
    limits, decoder = Limits.of(Settings()), Decoder(Settings())
    touch = decoder.decode(encode(event("a", 0, "tv")))[1]
    steps = [
        lambda it: it.load({}),
        lambda it: it.pop_timers(),
        lambda it: it.load({}),
        lambda it: it.recut(),
        lambda it: it.finish(),
    ]
    for done in range(len(steps) + 1):
        it = transaction.Transaction(Driver().partitions[0], limits, Calendar("UTC"), False, True)
        for step in steps[:done]:
            step(it)
        wrong = [steps[at] for at in (1, 3, 4) if at != done]
        wrong += [lambda it: it.take(b"key", User("u"), touch)] * (done != 1)
        for step in wrong:
            with pytest.raises(transaction.OutOfPhase):
                step(it)


def test_an_engine_and_its_state_are_freed_without_the_collector():
    events = with_resends(history(0), 0)
    gc.collect()
    gc.disable()  # as it nearly is in the commands
    try:
        Driver(partitions=2, features="device").send(*events, b"not JSON").beat()
        assert gc.collect() == 0
    finally:
        gc.enable()
