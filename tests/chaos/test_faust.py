"""The example Faust app, with faults injected into the worker that it hosts."""

import signal
import sys
from pathlib import Path

import pytest

from tests.chaos.faults import INJECTED, faulty
from tests.chaos.traffic import flowing, rough_history, wait_for_progress
from tests.histories import event
from touchline.streamer.kafka.admin import Admin

pytestmark = pytest.mark.real_kafka

APP = (Path(__file__).parents[2] / "examples/faust_app.py", "worker", "--without-web", "-l", "info")


@pytest.mark.chaos
def test_a_first_start_makes_the_topics_and_the_agent_outlives_a_tombstone(live):
    app = live.start(sys.executable, *APP).wait_for_log("assigned partitions")
    admin = Admin(live.settings)
    assert admin.partition_count(admin.topics["attributions"]) == live.settings.partitions
    live.produce([event("t", 0, "tv"), event("o", 1)])
    app.wait_for_log("u converted after: tv")
    live.produce([event("x", 2) | {"type": "erase"}])
    live.settled()
    live.produce([event("t", 3, "radio"), event("o", 4)])
    assert "Traceback" not in app.wait_for_log("u converted after: radio").log


@pytest.mark.chaos
def test_exception_in_mid_batch(live):
    events = rough_history(31)
    with flowing(live, events, seconds=10):
        app = live.start(*faulty("mid-batch", 10, "raise", *APP)).wait_for_log(INJECTED)
    live.check(events)
    app.wait_for_log("converted after: ").stop()


@pytest.mark.chaos
def test_kill_after_a_commit_with_a_plain_worker_joining_later(live):
    events = rough_history(32, users=3000)
    with flowing(live, events, seconds=40):
        doomed = live.start(*faulty("committed", 10, "kill", *APP))
        assert doomed.process.wait(60) == -signal.SIGKILL
        live.start(sys.executable, *APP).wait_for_log("assigned partitions")
        wait_for_progress(live)
        live.ready_worker()
    live.check(events)


@pytest.mark.chaos
def test_what_stops_a_worker_ends_the_app(live):
    live.ready_worker().stop()
    app = live.start(sys.executable, *APP, timeout="7d")
    assert app.process.wait(60) != 0
    assert "`timeout` is 7d, but" in app.log
