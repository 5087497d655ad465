"""When going on would give wrong numbers, the worker stops and says how to recover."""

import json

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions
from redis import Redis

from scripts.redis_server import RedisServer
from scripts.server import wait_until
from tests.chaos.traffic import rough_history
from tests.histories import event
from tests.integration.live import COMMAND, Live
from touchline.streamer.kafka.admin import Admin

pytestmark = [pytest.mark.real_kafka, pytest.mark.slow]


def wait_for(futures):
    for future in futures.values():
        future.result()


def test_flushed_redis_stops_the_worker_and_the_advice_recovers_everything(
    kafka, namespace, tmp_path
):
    events = rough_history(21, users=100)
    with RedisServer(tmp_path / "r") as redis, Live(kafka, redis.url, namespace, tmp_path) as live:
        worker = live.ready_worker()
        live.produce(events)
        live.settled()
        admin = Admin(live.settings)
        wait_until(lambda: min(admin.group_offsets(3)) > 0, "offsets to be mirrored", 30)
        redis.client().flushall()
        for stopped in (worker.failure(), live.worker().failure()):
            assert "Redis was flushed" in stopped
            assert "touchline rebuild --from" in stopped

        with Live(kafka, redis.url, f"{namespace}-2", tmp_path, partitions=5) as rebuilt:
            rebuilt.start(*COMMAND, "rebuild", "--from", namespace).wait_for_log("has caught up")
            rebuilt.check(events)


def test_changed_partition_count(live):
    worker = live.ready_worker()
    client = AdminClient({"bootstrap.servers": live.settings.kafka})
    wait_for(client.create_partitions([NewPartitions(f"{live.namespace}.events", 4)]))
    for stopped in (worker.failure(), live.worker().failure()):
        assert "has 4 partitions" in stopped
        assert "touchline rebuild" in stopped


def test_topic_made_anew(live):
    live.ready_worker().stop()
    client = AdminClient({"bootstrap.servers": live.settings.kafka})
    wait_for(client.delete_topics([f"{live.namespace}.events"]))
    wait_until(lambda: Admin(live.settings).input_topic() is None, "the topic to go", 30)
    assert "deleted or made anew" in live.worker().failure()


def test_offsets_lost_to_retention(live):
    live.given["partitions"] = 1
    live.ready_worker().stop()
    live.produce([event(f"e{n}", n, "tv") for n in range(10)])
    client = AdminClient({"bootstrap.servers": live.settings.kafka})
    wait_for(client.delete_records([TopicPartition(f"{live.namespace}.events", 0, 4)]))
    stopped = live.worker().failure()
    assert "offsets 0 to 3" in stopped
    assert "--skip-lost" in stopped
    live.worker("--skip-lost")
    assert live.settled()["events"]["accepted"] == 6


def test_changed_journey_settings(live):
    live.ready_worker().stop()
    assert "`timeout` is 7d, but" in live.worker(timeout="7d").failure()


def test_state_of_a_newer_format(live):
    live.ready_worker().stop()
    redis = Redis.from_url(live.given["redis"])
    for key in redis.keys(f"{live.namespace}:*:meta"):
        redis.hset(key, "identity", json.dumps({"format": 99}))
    assert "format 99" in live.worker().failure()
    assert "format 99" in live.run("status", check=False).stderr


def test_redis_that_evicts(kafka, namespace, tmp_path):
    with (
        RedisServer(tmp_path / "r", config={"maxmemory-policy": "allkeys-lru"}) as redis,
        Live(kafka, redis.url, namespace, tmp_path) as live,
    ):
        assert "maxmemory-policy noeviction" in live.worker().failure()
