"""Kafka and Redis as companies already have them."""

import json
import socketserver
import threading
from pathlib import Path

import hiredis
import pytest
from confluent_kafka.admin import AdminClient, NewTopic
from redis import Connection

from scripts import kafka_server
from scripts.programs import run_quietly
from scripts.redis_server import RedisServer
from scripts.server import HOST, wait_until
from tests.chaos.traffic import flowing, rough_history, wait_for_progress
from tests.histories import event
from tests.integration.live import Live
from tests.reference import standing
from touchline.models.errors import TouchlineError
from touchline.streamer.events.condensing import condensed
from touchline.streamer.kafka.admin import Admin
from touchline.streamer.stores.connection import RedisConnection

pytestmark = pytest.mark.real_kafka


def create(live, suffix, config):
    client = AdminClient({"bootstrap.servers": live.settings.kafka})
    name = f"{live.namespace}.{suffix}"
    client.create_topics([NewTopic(name, 3, config=config)])[name].result()
    wait_until(lambda: Admin(live.settings).partition_count(name), "the topic", 30)


@pytest.mark.parametrize(
    ("suffix", "config", "cause"),
    [
        ("events", {"cleanup.policy": "compact,delete"}, "events is compacted"),
        ("attributions", {"cleanup.policy": "compact"}, "attributions is compacted"),
        ("rejects", {"max.message.bytes": "65536"}, "only 65,536 bytes"),
    ],
)
def test_a_topic_that_would_lose_records_is_refused(live, suffix, config, cause):
    create(live, suffix, config)
    with pytest.raises(TouchlineError, match=cause):
        Admin(live.settings).create_missing_topics()


def test_the_brokers_defaults_are_warned_of(live, caplog):
    create(live, "events", {})
    Admin(live.settings).create_missing_topics()
    assert "keeps its records for 7d" in caplog.text and "LogAppendTime" in caplog.text


@pytest.mark.chaos
def test_a_cluster_that_caps_records_gets_a_long_journey_condensed(
    redis_url, namespace, tmp_path, monkeypatch
):
    jars, source = kafka_server.kafka_classpath(), Path(__file__).with_name("SizePolicy.java")
    run_quietly(["javac", "-cp", jars, "-d", tmp_path / "policy", source])
    monkeypatch.setattr(kafka_server, "kafka_classpath", lambda: f"{jars}:{tmp_path / 'policy'}")
    config = {"create.topic.policy.class.name": "SizePolicy"}
    touches = [
        event(f"e{n}", n / 1000, "検" * 250 + str(n % 7), campaign="春" * 250 + str(n), cost=1)
        for n in range(1000)
    ]
    with (
        kafka_server.KafkaServer(tmp_path / "kafka", config=config) as kafka,
        Live(kafka.address, redis_url, namespace, tmp_path) as live,
    ):
        worker = live.ready_worker()
        live.produce([*touches, event("o", 2, value=50)])
        assert sum(row["touches"] for row in live.settled()["channels"].values()) == 1000
        (record,) = standing(live.read("attributions"))
        assert record["condensed"] and worker.running
        assert sum(touch["cost"] for touch in record["touches"]) == 1000
        for model in ("first_touch", "linear", "time_decay"):
            assert sum(touch["credit"][model] for touch in record["touches"]) == pytest.approx(1)


def test_condensing_sums_by_campaign_before_it_gives_up_names():
    def touch(n):
        named = {"event_id": f"e{n}", "channel": "ab"[n % 2], "campaign": None}
        return named | {"clicked": n == 0, "cost": 0.5, "credit": {"linear": 0.01}}

    record = json.dumps({"touches": list(map(touch, range(100)))}).encode()
    roomy, tight = (json.loads(condensed(record, limit))["touches"] for limit in (1000, 150))
    assert [(t["event_id"], t["channel"], t["clicked"], t["cost"]) for t in roomy] == [
        ("e98", "a", True, 25),
        ("e99", "b", False, 25),
    ]
    assert [(t["channel"], t["credit"]) for t in tight] == [("(other)", {"linear": 1})]
    path = json.loads(condensed(json.dumps({"path": list("abcdefgh")}).encode(), 40))
    assert path == {"path": ["g", "h"], "condensed": True}


@pytest.mark.chaos
def test_workers_come_and_go_under_the_consumer_protocol(live):
    live.given["kafka_options"] = {"group.protocol": "consumer"}
    events = rough_history(31, users=3000)
    first, second = live.ready_worker(), live.ready_worker()
    with flowing(live, events, seconds=15):
        wait_for_progress(live)
        third = live.worker()
        first.stop()
        third.wait_for_log("assigned partitions")
        second.kill()
    live.settled(seconds=120)
    live.check(events)
    third.stop()


def test_a_policy_that_evicts_only_keys_with_a_ttl_is_accepted(tmp_path):
    with RedisServer(tmp_path / "r", config={"maxmemory-policy": "volatile-lru"}) as redis:
        connection = RedisConnection(redis.url)
        connection.require_safe_server("n")
        redis.client().config_set("maxmemory-policy", "allkeys-lfu")
        with pytest.raises(TouchlineError, match="allkeys-lfu"):
            connection.require_safe_server("n")


def test_a_server_that_limits_requests_is_refused_by_name(tmp_path):
    """Redis has no such setting, so a proxy in front of it refuses what a serverless plan would."""

    class Limiting(socketserver.BaseRequestHandler):
        def handle(self):
            reader, backend = hiredis.Reader(), Connection(host=HOST, port=redis.port, protocol=2)
            backend.connect()
            while received := self.request.recv(1 << 20):
                reader.feed(received)
                while command := reader.gets():
                    reply = b"-ERR too many arguments\r\n"
                    if len(command) < 4000:
                        backend._sock.sendall(hiredis.pack_command(tuple(command)))
                        reply = backend._sock.recv(1 << 20)
                    self.request.sendall(reply)

    with (
        RedisServer(tmp_path / "r") as redis,
        socketserver.ThreadingTCPServer((HOST, 0), Limiting) as proxy,
    ):
        proxy.daemon_threads, proxy.block_on_close = True, False
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        connection = RedisConnection(f"redis://{HOST}:{proxy.server_address[1]}")
        with pytest.raises(TouchlineError, match="refuses a request with 5,000 arguments"):
            connection.require_safe_server("n")
        proxy.shutdown()
