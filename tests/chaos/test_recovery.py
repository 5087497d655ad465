"""Redis goes back in time or is emptied, Kafka loses its tail, and format 1 is upgraded."""

import gzip
import io
import json
import shutil
import signal
import subprocess
import tarfile

import msgspec
import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient
from redis import Redis

from scripts.kafka_server import KafkaServer
from scripts.redis_server import RedisServer
from scripts.server import wait_until
from tests.chaos.faults import INJECTED, faulty
from tests.chaos.traffic import accepted, flowing, rough_history, wait_for_progress
from tests.histories import CASES, event, purchases, write_events
from tests.integration.live import COMMAND, Live
from tests.models.builders import tiny_bundle
from tests.reference import Reference, standing
from touchline.offline.readers.recording import read_recording
from touchline.offline.tables.opening import open_file
from touchline.offline.testing import replay_recording
from touchline.streamer.kafka.admin import Admin

pytestmark = [pytest.mark.real_kafka, pytest.mark.slow]
chaos = pytest.mark.chaos
FORMAT_1, RELEASE = CASES / "format_1", "3cb02df"


def saved(live):
    redis = Redis.from_url(live.given["redis"])
    return {key: redis.dump(key) for key in redis.keys(f"{live.namespace}:*")}


def restore(live, backup):
    redis = Redis.from_url(live.given["redis"])
    with redis.pipeline() as at_once:
        at_once.delete(*redis.keys(f"{live.namespace}:*"))
        for key, value in backup.items():
            at_once.restore(key, 0, value)
        at_once.execute()


def kafka_admin(live):
    return AdminClient({"bootstrap.servers": live.settings.kafka})


def forget_offsets(live):
    client = kafka_admin(live)
    client.delete_consumer_groups([group := f"{live.namespace}.workers"])[group].result()


@pytest.mark.parametrize("is_empty", [False, True], ids=["a backup of 50 days ago", "empty"])
def test_redis_goes_back_with_logins_in_the_traffic(live, is_empty):
    worker, events = live.ready_worker(), purchases(1000, days=60, logs_in=True)
    live.produce(events[:600])
    live.settled()
    backup = saved(live)
    live.produce(events[600:-200], keyed=False)
    live.settled()
    live.produce(events[-200:])
    live.wait_until_forgetting()
    worker.stop()
    restore(live, {} if is_empty else backup)
    if is_empty:
        forget_offsets(live)
    live.ready_worker()
    assert live.check(events)["conversions"] == 1000


def test_a_timeout_that_lost_commits_published_is_retracted(live):
    live.given["partitions"] = 1
    worker = live.ready_worker()
    backup = saved(live)
    live.produce(events := [event("t", 0, "tv"), event("x", 15, "tv", "other")])
    live.settled()
    assert len(standing(live.read("timeouts"))) == 1
    worker.stop()
    restore(live, backup)
    live.produce(late := [event("o", 13)])  # read in one batch with the others
    live.worker()
    live.check(events + late)


def test_empty_redis_forgotten_offsets_and_a_trimmed_topic(live):
    Admin(live.settings).create_missing_topics()
    live.produce([event(f"e{n}", n, "tv") for n in range(10)], partition=1)
    client, trimmed = kafka_admin(live), TopicPartition(f"{live.namespace}.events", 1, 4)
    client.delete_records([trimmed])[trimmed].result()
    stopped = live.worker().failure()
    assert "removed its first 4 records" in stopped
    assert saved(live) == {}
    live.ready_worker("--skip-lost")
    assert live.settled()["events"]["accepted"] == 6


@chaos
@pytest.mark.parametrize(("is_running", "more"), [(False, 20), (True, 20), (False, 3)])
def test_kafka_loses_its_tail(redis_url, namespace, tmp_path, is_running, more):
    def orders(name, count):
        return [event(f"{name}{n}", n / 99, user=f"{name}{n}", value=1) for n in range(count)]

    with (
        KafkaServer(tmp_path / "kafka") as kafka,
        Live(kafka.address, redis_url, namespace, tmp_path, partitions=1) as live,
    ):
        worker, log = live.ready_worker(), kafka.directory / "data" / f"{namespace}.events-0"
        live.produce(orders("kept", 10))
        shutil.copytree(log, "older")
        live.produce(orders("lost", 10))
        live.settled()
        if is_running:
            worker.process.send_signal(signal.SIGSTOP)
        else:
            worker.stop()
        kafka.kill()
        shutil.rmtree(log)
        shutil.move("older", log)
        kafka.start()
        live.produce(orders("new", more))
        worker.process.send_signal(signal.SIGCONT)
        (worker if is_running else live.worker()).wait_for_log("Kafka lost the end of partition 0")
        wait_until(lambda: live.settled()["value"] == 20 + more, "the new orders", 60)
        live.check(orders("kept", 10) + orders("lost", 10) + orders("new", more))


def released_namespace(live):
    """Puts what the first release left in Redis and Kafka under this test's names."""
    case = msgspec.msgpack.decode(gzip.decompress((FORMAT_1 / "live.msgpack.gz").read_bytes()))
    topic, redis = Admin(live.settings).create_missing_topics(), Redis.from_url(live.given["redis"])
    with open_file(FORMAT_1 / "live.rec.gz") as source:
        entries = [entry for part in read_recording(source)[1] for entry in part]
    for number in range(3):
        live.produce([e.record for e in entries if e.partition == number], partition=number)
    for name, value in case["redis"].items():
        key = name.replace("shop", live.namespace)
        if name.endswith(":meta"):
            value[b"identity"] = json.dumps(json.loads(value[b"identity"]) | {"topic_id": topic.id})
        if isinstance(value, dict):
            redis.hset(key, mapping=value)
        elif isinstance(value, list):
            redis.rpush(key, *value)
        else:
            redis.set(key, value)
    return case


def test_a_worker_migrates_format_1_though_it_is_killed_half_way(live):
    case = released_namespace(live)
    live.run("model", "push", FORMAT_1 / "model")
    live.start(*faulty("migrated", 2, "kill", *COMMAND, "run")).wait_for_log(INJECTED).process.wait(
        30
    )
    assert [bool(at.state) for at in live.positions()] == [False, True, True]
    live.ready_worker()
    live.produce(case["after"])
    summary, reference = live.settled(), Reference(case["sent"] + case["after"])
    reference.check_summary(summary)
    reference.check_attributions(standing(case["attributions"] + live.read("attributions")))
    reference.check_timeouts(standing(case["timeouts"] + live.read("timeouts")))

    live.produce(case["sent"])
    assert live.settled()["channels"] == summary["channels"]
    Reference(case["sent"]).check_summary(replay_recording(FORMAT_1 / "live.rec.gz").summary)


@chaos
def test_a_running_worker_of_the_first_release_is_fenced_out(live, tmp_path):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=CASES.parents[1], capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout does not have commit {RELEASE}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(tmp_path / "release", filter="data")
    old = live.start("env", f"PYTHONPATH={tmp_path / 'release/.dev'}", *COMMAND, "run")
    old.wait_for_log("assigned partitions")
    events = purchases(500, days=10, logs_in=True)
    live.produce(events[:1000])
    live.settled()
    live.worker()
    live.produce(events[1000:])
    assert "has format 2" in old.failure()
    live.check(events)


@chaos
@pytest.mark.parametrize("is_live", [False, True], ids=["before any worker", "beside live traffic"])
def test_send_of_two_years_keeps_redis_near_its_steady_size(kafka, namespace, tmp_path, is_live):
    lookers = (event("v", n * 730 / 150_000 - 370, "tv", f"v{n}") for n in range(150_000))
    bought = purchases(1500, 730, first=-370, logs_in=True)
    orders = [each | {"order_id": each.get("event_id")} for each in bought]
    write_events("history.jsonl", [*lookers, *orders])
    with RedisServer(tmp_path / "r") as redis, Live(kafka, redis.url, namespace, tmp_path) as live:
        client, sizes = redis.client(), []

        def measure():
            keys = client.keys(f"{namespace}:*:users")
            sizes.append(sum(client.memory_usage(key, samples=0) or 0 for key in keys))

        if is_live:
            live.ready_worker()
            live.produce([event("c", 360, "tv", f"now{n}") for n in range(60)])
        sending = live.start(*COMMAND, "send", "history.jsonl")
        if not is_live:
            assert sending.process.wait(120) == 0
            live.worker()
        while sending.running or not sizes or not live.is_settled():
            measure()
        assert (live.settled()["conversions"], live.settled()["rejects"]) == (1500, {})
        live.produce([event("c", 361.5 + n / 60, "tv", f"later{n}") for n in range(60)])
        live.wait_until_forgetting()
        measure()
        print(f"peak over steady size: {max(sizes) / sizes[-1]:.2f}")
        assert len(sizes) > 10
        assert max(sizes) < 1.5 * sizes[-1]


@pytest.mark.chaos
def test_a_rebuild_catches_up_while_producers_go_on(live, tmp_path):
    events = rough_history(51, users=2000)
    tiny_bundle().save("model")
    live.run("model", "push", "model")
    live.ready_worker()
    new = Live(
        *map(live.given.get, ("kafka", "redis")), f"{live.namespace}-2", tmp_path, partitions=5
    )
    with new, flowing(live, events, seconds=20):
        wait_for_progress(live)
        new.start(*COMMAND, "rebuild", "--from", live.namespace).wait_for_log("reading").stop()
        rebuild = new.start(*COMMAND, "rebuild", "--from", live.namespace)
        rebuild.wait_for_log("has caught up")
        wanted = Reference(events).accepted
        wait_until(lambda: accepted(new) == wanted, "all events in the new namespace", 90)
        assert "darnn" in new.check(events)["channels"]["tv"]["models"]
        rebuild.stop()
