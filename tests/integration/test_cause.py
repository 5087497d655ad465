import json

import pytest

from scripts.server import wait_until
from tests.models.builders import tiny_bundle
from tests.models.incremental.shops import dataset, fit, shop
from touchline.models.bundle import ModelBundle

pytestmark = pytest.mark.real_kafka
SMALL = {"users": 9000, "days": 70}


def ours(summary):
    return {name: row["models"]["incremental"] for name, row in summary["channels"].items()}


@pytest.mark.chaos
def test_live_totals_equal_a_replay_with_the_credit_that_no_touch_carries(live):
    ModelBundle(tiny_bundle().darnn, fit(dataset(**SMALL)), (), {}).save("model")
    shop(**SMALL).write("shop.jsonl")
    live.run("model", "push", "model")
    live.ready_worker(summary_interval="0.5s")
    live.run("send", "shop.jsonl")
    status = ours(live.settled())
    assert status["TV"]["conversions"] > 1
    for window in ((), ("--from", "2026-02-10")):
        here = json.loads(live.run("status", "--json", *window).stdout)
        there = json.loads(
            live.run("replay", "shop.jsonl", "--model", "model", "--json", *window).stdout
        )
        assert ours(here) == ours(there)
    wait_until(lambda: [ours(json.loads(r)) for r in live.read("channels")[-1:]] == [status], "it")


@pytest.mark.chaos
def test_retrain_replaces_incremental_alone_for_a_new_experiment(live):
    shop(**SMALL).write("shop.jsonl")
    shop(**SMALL).write_experiments("tests.csv")
    first, again, tested, untested = (
        json.loads(live.run("retrain", "shop.jsonl", "--json", *flags).stdout)
        for flags in ((), (), ("--experiments", "tests.csv"), ())
    )
    assert [each["activated"] for each in (first, again, tested, untested)] == [
        True,
        False,
        True,
        False,
    ]
    assert [each["replaced"] for each in tested["models"].values()] == [False, True]
    assert untested["previous"] == tested["candidate"]
