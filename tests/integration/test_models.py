"""Models are replaced, refused and rolled back while a worker runs."""

import json
from itertools import count

import pytest
from redis import Redis
from xxhash import xxh3_64_intdigest

from scripts.server import wait_until
from tests.histories import event, write_events
from tests.integration.live import COMMAND
from tests.models.builders import tiny_bundle
from tests.reference import standing
from touchline.offline.simulation import simulate
from touchline.streamer.namespace import registry as registry_module
from touchline.streamer.namespace.registry import Registry
from touchline.streamer.settings import Settings

pytestmark = [pytest.mark.real_kafka, pytest.mark.slow]
_users = count()


def serving_version(live):
    """The `model_version` that a new conversion gets in the feed."""
    user = f"probe{next(_users)}"
    live.produce([event("a", 60, "email", user), event("o", 60, user=user)])
    live.settled()
    (record,) = (r for r in standing(live.read("attributions")) if r["user_id"] == user)
    return record["model_version"]


@pytest.mark.chaos
def test_retrain_promotes_a_better_model_and_rejects_a_worse_one(live):
    live.ready_worker(features="segment")
    simulate(users=8000, seed=1).write("shop.jsonl")
    tiny_bundle().save("poor")
    live.run("model", "push", "poor")
    live.run("send", "shop.jsonl")
    assert serving_version(live) == tiny_bundle().version

    better = json.loads(live.run("retrain", "--json").stdout)
    assert better["activated"]
    assert better["candidate_log_loss"] < better["previous_log_loss"]
    assert serving_version(live) == better["candidate"]
    assert json.loads(live.run("model", "list", "--json").stdout)[0]["features"] == ["segment"]

    # The same users, but nearly all conversions are lost from the part that is trained on.
    shop = simulate(users=8000, seed=1)
    events = list(map(json.loads, shop.records()))
    write_events("broken.jsonl", [e for n, e in enumerate(events) if keeps(e, n)])
    worse = json.loads(live.run("retrain", "broken.jsonl", "--json").stdout)
    assert not worse["activated"]
    assert worse["candidate_log_loss"] > worse["previous_log_loss"]
    assert serving_version(live) == better["candidate"]

    live.run("train", "--topic", "--out", "from-topic", "--features", "segment")


def keeps(event, number):
    is_reserved = xxh3_64_intdigest(event["user_id"].encode()) % 10 == 0
    return event["type"] != "conversion" or is_reserved or number % 10 == 0


def test_retrain_every_waits_for_enough_history(live):
    live.ready_worker()
    live.produce([event("a", 0, "tv")])
    assert "longer than `timeout`" in live.run("retrain", check=False).stderr
    retrainer = live.start(*COMMAND, "retrain", "--every", "0.1s")
    wait_until(lambda: retrainer.log.count("Trying again") > 1, "a second try", 60)
    retrainer.stop()


def test_retraining_makes_journeys_as_the_workers_do(live):
    live.ready_worker(timeout="2d", rates='{"EUR": 1.1}', features="device")
    adopted = Registry.connect(live.settings).as_workers_have(Settings(timeout="1d"))
    assert adopted == Settings(timeout="2d", rates={"EUR": 1.1}, features="device")


def test_rollback_and_a_corrupt_model(live):
    registry = Registry.connect(live.settings)
    first, second, third = (tiny_bundle(seed) for seed in range(3))
    assert "no earlier model" in live.run("model", "rollback", check=False).stderr
    registry.push(first)
    registry.push(second)
    worker = live.ready_worker()
    assert serving_version(live) == second.version
    assert first.version in live.run("model", "rollback").stdout
    assert serving_version(live) == first.version
    listed = live.run("model", "list").stdout.splitlines()[2:]
    assert [line.split()[:2] for line in listed] == [
        [first.version, "active"],
        [second.version, "rolled"],
    ]

    registry.push(third)
    redis = Redis.from_url(live.given["redis"])
    (key,) = redis.keys(f"{live.namespace}:*:files:{third.version}")
    redis.hset(key, "darnn.safetensors", b"junk")
    assert serving_version(live) == first.version
    assert f"model {third.version} is refused" in worker.log
    registry.push(third)
    assert serving_version(live) == third.version
    registry.roll_back(second.version)
    assert serving_version(live) == second.version


def test_only_the_newest_models_are_kept(live, monkeypatch):
    monkeypatch.setattr(registry_module, "KEPT_MODELS", 2)
    registry = Registry.connect(live.settings)
    for seed in range(3):
        registry.push(tiny_bundle(seed))
    assert registry.history() == [tiny_bundle(2).version, tiny_bundle(1).version]
    assert registry.files(tiny_bundle(0).version) == {}
