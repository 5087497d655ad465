"""Whatever is stored, folded and read back adds up to the plain sum of the changes."""

import random

import numpy as np
import pytest

from touchline.streamer.events.decoded import Codes
from touchline.streamer.state import stored_totals
from touchline.streamer.state.stored_totals import CHANGES, TOTALS, StoredTotals, read_totals
from touchline.streamer.stores.base import Fenced, Write
from touchline.streamer.stores.fencing import FencingToken
from touchline.streamer.stores.memory import MemoryStore
from touchline.streamer.totals import folding
from touchline.streamer.totals.columns import Columns
from touchline.streamer.totals.keys import EVENTS, TIMELESS, Totals
from touchline.streamer.totals.rows import BASE, Rows

NAMES = ["", "(none)", "é", "日本", '"\n\0', *(f"n{n}" for n in range(400))]
WIDTHS = {"one": 1, "two": 2, "five": 5}
DAYS = (-1, 0, 1, 255, 256, 259, 20_000, 20_001, 20_004, 2_500_000)


class Writer:
    def __init__(self, store, number=0):
        self.store, self.number = store, number
        self.restart()

    def restart(self):
        self.hold = FencingToken(self.store, self.number, self.store.snapshot(self.number).token)
        self.stored, self.codes = StoredTotals(self.hold), Codes()

    def save(self, change):
        self.stored.save(Rows.of(change, change.values(), self.codes), self.codes, write := Write())
        self.store.commit(commit := self.hold.commit_of(write))
        self.hold.token = commit.new_token


@pytest.fixture
def small_folds(monkeypatch):
    monkeypatch.setattr(stored_totals, "_LONGEST_LOG", 60)
    monkeypatch.setattr(folding, "_MOST_RECENT_ROWS", 20)
    monkeypatch.setattr(folding, "_FIRST_LEVEL_ROWS", 10)


def random_change(rng, so_far):
    change = Totals()
    change[EVENTS, TIMELESS, "accepted"] += 1
    for _ in range(rng.choice((0, 3, 20, 80))):
        kind, names = rng.choice(list(WIDTHS)), NAMES[: rng.choice((3, len(NAMES)))]
        size = rng.choice((3, BASE, BASE**2, 2**62, 2**63, 2**64, 2**130))
        amount = rng.choice((-1, 1)) * rng.choice((size, size - 1, rng.randrange(size)))
        change[kind, rng.choice(DAYS), *rng.choices(names, k=WIDTHS[kind])] += amount
    for key in rng.sample(list(so_far), min(len(so_far), rng.choice((0, 10)))):
        change[key] = -so_far[key]
    return change


def as_dict(columns):
    return {
        (kind, *key): amount
        for kind, width in (WIDTHS | {EVENTS: 1}).items()
        for key, amount in columns.sums(kind, *range(1, width + 2)).items()
    }


@pytest.mark.parametrize("seed", range(3))
def test_what_is_read_is_the_exact_sum(seed, store, small_folds):
    rng, expected = random.Random(seed), Totals()
    writers = [Writer(store, number) for number in range(2)]
    for step in range(150):
        expected.add((change := random_change(rng, expected)).items())
        (writer := rng.choice(writers)).save(change)
        if rng.random() < 0.1:
            writer.restart()
        if step % 30 == 0 or step == 149:
            assert as_dict(read_totals(store, 2)) == {k: n for k, n in expected.items() if n}
    assert "20000:2" in store.snapshot(0, (TOTALS,)).tables[TOTALS]
    assert as_dict(Columns.of(expected)) == as_dict(read_totals(store, 2))

    for days in (range(256, 20_001), range(259, 260), range(20_004, 2**63), range(-(2**63), 0)):
        inside = {k: n for k, n in expected.items() if n and (k[1] in days or k[0] == EVENTS)}
        assert as_dict(read_totals(store, 2, days).within(days)) == inside


def test_what_is_taken_back_leaves_no_block(small_folds, monkeypatch):
    monkeypatch.setattr(folding, "_FIRST_LEVEL_ROWS", 100)
    writer = Writer(store := MemoryStore())
    for sign, left in ((1, {folding.RECENT, "0:0"}), (-1, {folding.RECENT})):
        writer.save({("one", 7, name): sign * 2**70 for name in NAMES[:70]})
        assert store.snapshot(0, (TOTALS,)).tables[TOTALS].keys() == left
    assert read_totals(store, 1).sums("one", 2) == {}


def test_the_log_stays_short_over_restarts(small_folds):
    writer = Writer(store := MemoryStore())
    for _ in range(200):
        writer.save({("one", 7, "a"): 1, ("one", 8, "a"): 1})
        writer.restart()
        assert len(store.snapshot(0, logs=(CHANGES,)).logs[CHANGES]) <= 30
    assert read_totals(store, 1).sums("one", 2) == {("a",): 400}


def test_a_writer_that_has_been_replaced_is_fenced(store):
    stale = Writer(store)
    Writer(store).save({("one", 7, "a"): 1})
    with pytest.raises(Fenced):
        stale.stored.save(Rows.of([("one", 7, "a")], [1], stale.codes), stale.codes, Write())


def test_millions_of_full_limbs_do_not_overflow():
    count = 2**63 // BASE + 1000
    rows = Rows(np.broadcast_to(np.int32(1), (2, count)), np.broadcast_to(BASE - 1, (1, count)))
    assert rows.summed([]).amounts() == [count * (BASE - 1)]


def test_keys_of_many_long_columns_stay_apart():
    big = 2**31 - 1
    keys = np.array([[0] * 5, [big] * 5, [big, 0, big, big, big], [0] * 5], np.int32).T
    assert Rows(keys, np.array([[1, 2, 4, 8]])).summed(range(5)).amounts() == [9, 4, 2]
