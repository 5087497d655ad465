"""Workers crash, freeze, come and go. Each test ends on an independent recomputation."""

import random
import signal
import time

import psutil
import pytest

from scripts.server import wait_until
from tests.chaos.faults import INJECTED, POINTS, faulty
from tests.chaos.traffic import flowing, rough_history, wait_for_progress
from tests.histories import START, end_of, event, write_events
from tests.integration.live import COMMAND
from tests.models.builders import tiny_bundle
from tests.reference import DAY, Reference, standing
from touchline.streamer.stores.connection import RedisConnection

pytestmark = [pytest.mark.real_kafka, pytest.mark.slow]
chaos = pytest.mark.chaos


@pytest.mark.parametrize(
    "point",
    [
        pytest.param(name, marks=() if name == "committed" else chaos)
        for name in POINTS
        if name != "migrated"
    ],
)
def test_crash_between_commit_steps(live, point):
    events = rough_history(1)
    doomed = live.start(*faulty(point, 10, "kill", *COMMAND, "run")).wait_for_log("reading")
    with flowing(live, events, seconds=8):
        assert doomed.process.wait(60) == -signal.SIGKILL
        live.worker()
    live.check(events)


def test_commit_whose_answer_is_lost(live):
    events = rough_history(2)
    worker = live.start(*faulty("committed", 10, "outage", *COMMAND, "run")).wait_for_log("reading")
    with flowing(live, events, seconds=8):
        worker.wait_for_log(INJECTED)
    live.check(events)


@chaos
def test_kill_at_random_moments(live):
    events, rng = rough_history(3, users=8000), random.Random(3)
    with flowing(live, events, seconds=60):
        workers = [live.worker(), live.worker()]
        for _ in range(6):
            wait_for_progress(live)
            time.sleep(rng.random())
            workers.pop(0).kill()
            workers.append(live.ready_worker())
    summary = live.check(events)
    assert summary["events"]["duplicate"] == len(events) - summary["events"]["accepted"]


@chaos
@pytest.mark.parametrize("point", ["computed", "committed"])
def test_frozen_worker_resumes_beside_its_successor(live, point):
    events = rough_history(4, users=3000)
    with flowing(live, events, seconds=30):
        frozen = live.start(*faulty(point, 20, "freeze", *COMMAND, "run")).wait_for_log(INJECTED)
        successor = live.worker().wait_for_log("assigned partitions [0, 1, 2]")
        wait_for_progress(live)
        wait_for_progress(live)
        frozen.process.send_signal(signal.SIGCONT)
        wait_until(lambda: frozen.log.count("assigned partitions") > 1, "it to join again", 60)
        wait_for_progress(live)
    live.check(events)
    frozen.stop()
    successor.stop()


@chaos
def test_scaling_from_one_worker_to_three_and_back(live):
    events = rough_history(5, users=4000)
    live.given["partitions"] = 6
    with flowing(live, events, seconds=30):
        first = live.ready_worker()
        wait_for_progress(live)
        second, _ = live.ready_worker(), live.ready_worker()
        wait_for_progress(live)
        for leaving in (first, second):
            leaving.stop()
            wait_for_progress(live)
    live.check(events)


@chaos
def test_late_events_revise_journeys_that_an_older_model_scored(live):
    events = rough_history(6)
    day, users = (end_of(events) - START) // DAY + 1, [f"v{n}" for n in range(200)]
    on_time = [event("a", day, "tv", user) for user in users]
    on_time += [event("o", day + 1, user=user, value=9) for user in users]
    late = [event("b", day + 0.5, "email", user) for user in users[:100]]
    old, new = tiny_bundle(seed=0), tiny_bundle(seed=1)
    old.save("old")
    new.save("new")

    live.run("model", "push", "old")
    with flowing(live, events + on_time, seconds=15):
        live.ready_worker()
        wait_for_progress(live)
    live.settled()
    live.run("model", "push", "new")
    live.produce(late)
    summary = live.check(events + on_time + late)

    feed = standing(live.read("attributions"))
    versions = {r["user_id"]: r["model_version"] for r in feed if r["user_id"].startswith("v")}
    assert versions == {f"v{n}": (new if n < 100 else old).version for n in range(200)}
    touches = [touch for record in feed for touch in record["touches"]]
    for name in {touch["channel"] for touch in touches}:
        in_feed = sum(t["credit"]["darnn"] for t in touches if t["channel"] == name)
        assert summary["channels"][name]["models"]["darnn"]["conversions"] == pytest.approx(in_feed)


@pytest.mark.parametrize("partitioner", ["unkeyed", "crc32"])
def test_records_in_the_wrong_partition_are_forwarded(live, partitioner):
    events = rough_history(7, users=200)
    worker = live.ready_worker()
    if partitioner == "unkeyed":
        live.produce(events, keyed=False)
    else:
        with flowing(live, events, seconds=0, partitioner="consistent_random"):
            pass
    live.check(events)
    assert worker.log.count("in the wrong partition") == 1


@chaos
def test_a_bot_with_a_million_events_takes_no_memory_and_harms_no_one(live):
    people = sorted(rough_history(8, users=500), key=lambda each: each["timestamp"])
    began = people[-1]["timestamp"]
    worker = psutil.Process(live.ready_worker().process.pid)
    redis = RedisConnection(live.given["redis"])
    live.produce(people)

    def send_bot(numbers):
        touch = {"user_id": "bot", "type": "impression", "channel": "bots", "cost": 0.001}
        rows = (touch | {"event_id": n, "timestamp": began - 1000 + n / 1000} for n in numbers)
        live.run("send", write_events("bot.jsonl", rows))
        summary = live.settled(300)
        keys = redis.call("KEYS", f"{live.namespace}:*:users")
        stored = sum(redis.call("MEMORY USAGE", key, "SAMPLES", 0) for key in keys)
        return summary, worker.memory_info().rss, stored

    _, early_memory, early_state = send_bot(range(300_000))
    summary, memory, state = send_bot(range(300_000, 1_000_000))
    assert memory < early_memory + 50e6
    assert state < 1.1 * early_state
    bots = summary["channels"]["bots"]
    assert (bots["touches"], bots["spend"]) == (1_000_000, 1000)

    reference = Reference(people)
    reference.check_attributions(standing(live.read("attributions")))
    reference.check_timeouts(standing(live.read("timeouts")))
    # The bot's journey shows its newest 1,000 touches, and the rest still count as spend.
    shown = [event(n, (began - START) / DAY, "bots", "bot", cost=1) for n in map(str, range(1000))]
    bots["touches"], summary["events"]["accepted"] = 1000, summary["events"]["accepted"] - 999_000
    Reference(people + shown).check_summary(summary)
