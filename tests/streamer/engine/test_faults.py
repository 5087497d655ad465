"""Any keying, backlog, resend and rewind of the store gives what a plain recomputation gives.

SCHEDULES=1000 in the environment runs that many.
"""

import os
import random
from copy import deepcopy

import msgspec
import pytest

from tests.histories import encode, end_of, tangled_history, with_priorities
from tests.reference import DAY, Reference
from tests.streamer.driver import Driver
from touchline.streamer.events.user_ids import partition_of
from touchline.streamer.state.position import Position
from touchline.streamer.stores.memory import MemoryStore

SCHEDULES = int(os.environ.get("SCHEDULES", "30"))
ONCE_FAILED = (264, 409)


def arrival(events, rng):
    """Up to 30 days late. A link must come in time for the touches that it moves."""
    longest = rng.choice((0, 3 * DAY, 30 * DAY))

    def arrives(event):
        return 0 if event["type"] == "identify" else rng.choice((0, 0, longest // 2, longest))

    return sorted(events, key=lambda each: (each["timestamp"] + arrives(each), rng.random()))


class Schedule:
    def __init__(self, seed, **rules):
        self.rng = rng = random.Random(seed)
        self.driver = Driver(rng.choice((1, 2, 5)), **rules)
        self.keying = rng.choice(("right", "other hash", "none"))
        self.name_state("first")
        self.backups = [deepcopy(self.driver.store)]  # the first stands for an empty Redis

    def name_state(self, name):
        for partition in self.driver.partitions:
            partition.set_meta({"position": msgspec.json.encode(Position(state=name))})

    def produce(self, event):
        count, user = self.driver.count, event.get("user_id", "")
        number = self.rng.randrange(count)
        if self.keying != "none":
            number = partition_of(user + "!" * (self.keying == "other hash"), count)
        self.driver.logs[number].append(encode(event))

    def read_some(self):
        self.driver.read(self.rng.randrange(self.driver.count), self.rng.choice((1, 3, 20, 10**6)))

    def back_up(self):
        self.backups.append(deepcopy(self.driver.store))

    def restore(self):
        """All partitions, or as in a cluster only some."""
        driver, backup = self.driver, deepcopy(self.rng.choice(self.backups))
        driver.post()
        if self.rng.random() < 0.5:
            kept = {n for n in range(driver.count) if self.rng.random() < 0.5}
            for name in ("_tables", "_logs"):
                parts = {k: v for k, v in getattr(backup, name).items() if k[0] not in kept}
                parts |= {k: v for k, v in getattr(driver.store, name).items() if k[0] in kept}
                getattr(backup, name).clear()
                getattr(backup, name).update(parts)
            backup._tokens |= {n: driver.store._tokens[n] for n in kept}
        driver.store = backup
        driver.restart()

    def begin_anew(self):
        """And begin another state on the same topic, with new readers."""
        self.driver.store = MemoryStore()
        self.driver.feed.clear()
        self.driver.restart()
        self.name_state(f"new {self.rng.random()}")
        self.backups = [deepcopy(self.driver.store)]

    def run(self, events):
        rng, driver, sent = self.rng, self.driver, []
        faults = {
            self.read_some: rng.choice((0, 10, 60)),
            driver.post: 15,
            lambda: driver.post(twice=True): 3,
            driver.restart: 2,
            driver.settle: rng.choice((0, 3, 15)),
            driver.beat: rng.choice((0, 2)),
            self.back_up: 2,
            self.restore: rng.choice((0, 1, 3)),
            self.begin_anew: rng.choice((0, 0, 0.3)),
            lambda: [self.produce(each) for each in sent]: rng.choice((0, 0.3)),
        }
        for event in arrival(events, rng):
            self.produce(event)
            sent.append(event)
            rng.choices(list(faults), list(faults.values()))[0]()
        return driver.deliver()


@pytest.mark.parametrize("seed", sorted({*range(SCHEDULES), *ONCE_FAILED}))
def test_a_random_schedule_of_faults_changes_nothing(seed):
    events, rules = tangled_history(seed), {}
    if seed % 3 == 2:
        events, rules = with_priorities(events, seed), {"repeat_orders": "share"}
    end = end_of([each for each in events if each["type"] not in ("refund", "identify")])
    driver = Schedule(seed, **rules).run(events).beat(end)
    reference = Reference(events, until=end, **rules)
    reference.check_summary(driver.summary())
    reference.check_attributions(driver.standing())
    reference.check_timeouts(driver.standing("timeouts"))
    assert driver.summary()["rejects"].keys() <= {"late"}  # of whole resends
