"""Redis and Kafka fail, spread over nodes or ask for passwords."""

import shutil
import time
from pathlib import Path

import pytest

from scripts.kafka_server import KafkaServer
from scripts.redis_groups import RedisClusterServers, RedisSentinelServers
from scripts.redis_server import RedisServer
from scripts.secure_servers import SecureKafkaServer, SecureRedisServer
from tests.chaos.traffic import accepted, flowing, rough_history, wait_for_progress
from tests.integration.live import Live
from tests.models.builders import tiny_bundle
from tests.reference import Reference
from touchline.offline.testing import replay_recording
from touchline.streamer.stores.connection import RIGHTS

DOCS = Path(__file__).parents[2] / "docs"
pytestmark = [pytest.mark.real_kafka, pytest.mark.chaos]


def test_redis_restarts_from_an_older_append_only_file(kafka, namespace, tmp_path):
    events = rough_history(11, users=3000)
    with (
        RedisServer(tmp_path / "redis", append_only=True) as redis,
        Live(kafka, redis.url, namespace, tmp_path) as live,
    ):
        files = redis.directory / "appendonlydir"
        with flowing(live, events):
            worker = live.ready_worker()
            wait_for_progress(live)
            shutil.copytree(files, "older")
            saved = accepted(live)
            time.sleep(3)
            assert accepted(live) > saved + 500
            redis.kill()
            worker.wait_for_log("trying again")
            shutil.rmtree(files)
            shutil.move("older", files)
            redis.start()
            wait_for_progress(live)
        live.check(events)


def test_redis_is_full_then_freed(kafka, namespace, tmp_path):
    events = rough_history(12)
    with RedisServer(tmp_path / "r") as redis, Live(kafka, redis.url, namespace, tmp_path) as live:
        with flowing(live, events):
            worker = live.ready_worker()
            wait_for_progress(live)
            redis.client().config_set("maxmemory", 100_000)
            worker.wait_for_log("is full")
            stalled = accepted(live)
            time.sleep(1)
            assert accepted(live) == stalled
            redis.client().config_set("maxmemory", 0)
            wait_for_progress(live)
        live.check(events)


def test_sigterm_ends_a_worker_that_waits_for_redis(kafka, namespace, tmp_path):
    with RedisServer(tmp_path / "r") as redis, Live(kafka, redis.url, namespace, tmp_path) as live:
        worker = live.ready_worker()
        redis.kill()
        worker.wait_for_log("trying again").stop()


def test_broker_is_killed_and_restarted(redis_url, namespace, tmp_path):
    events = rough_history(13, users=3000)
    with (
        KafkaServer(tmp_path / "kafka") as kafka,
        Live(kafka.address, redis_url, namespace, tmp_path) as live,
    ):
        with flowing(live, events):
            worker = live.ready_worker()
            wait_for_progress(live)
            kafka.kill()
            time.sleep(4)
            kafka.start()
        live.check(events)
        worker.stop()


def test_redis_cluster_with_a_node_killed_on_the_way(kafka, namespace, tmp_path):
    events = rough_history(14, users=3000)
    with (
        RedisClusterServers(tmp_path / "cluster", append_only=True) as cluster,
        Live(kafka, cluster.url, namespace, tmp_path, partitions=24) as live,
    ):
        tiny_bundle().save("model")
        live.run("model", "push", "model")
        with flowing(live, events, seconds=30):
            workers = [live.ready_worker(), live.ready_worker()]
            wait_for_progress(live)
            cluster.nodes[1].kill()
            time.sleep(1)
            cluster.nodes[1].start()
        assert "darnn" in live.check(events)["channels"]["tv"]["models"]
        assert all(node.client().dbsize() for node in cluster.nodes)
        assert all(worker.running for worker in workers)


def test_a_cluster_that_hides_info_works_with_the_documented_rights(kafka, namespace, tmp_path):
    assert f"`~<namespace>:* {RIGHTS}`" in (DOCS / "operations.md").read_text()
    events = rough_history(18, users=100)
    with RedisClusterServers(tmp_path / "cluster") as cluster:

        def allow(*rights):
            for node in cluster.nodes:
                node.client().execute_command("ACL SETUSER", "t", "on", ">pw", *rights)

        with Live(kafka, cluster.url.replace("//", "//t:pw@"), namespace, tmp_path) as live:
            allow(f"~{namespace}:*", *RIGHTS.split(), "-info", "-cluster|slots")
            assert "cluster|slots" in live.worker().failure()
            allow("+cluster|slots")
            live.worker()
            live.produce(events)
            live.check(events)


def test_sentinel_promotes_a_replica_under_load(kafka, namespace, tmp_path):
    events = rough_history(15, users=3000)
    with RedisSentinelServers(tmp_path / "sentinel") as group:
        url = f"redis+sentinel://{group.sentinel.address}/{group.service}"
        with Live(kafka, url, namespace, tmp_path) as live:
            with flowing(live, events):
                live.ready_worker()
                wait_for_progress(live)
                group.primary.kill()
                wait_for_progress(live)
            live.check(events)


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    directory = tmp_path_factory.mktemp("secured")
    with (
        # Or a session would outlast its token.
        SecureKafkaServer(
            directory / "kafka", config={"connections.max.reauth.ms": 600_000}
        ) as kafka,
        SecureRedisServer(directory / "r") as redis,
    ):
        yield kafka, redis


def secured_live(kafka, redis, namespace, directory, mechanism="PLAIN"):
    return Live(
        kafka.address,
        f"{redis.url}?ssl_ca_certs={redis.ca_file}",
        namespace,
        directory,
        client_options={"bootstrap_servers": kafka.plaintext_address},
        kafka_security_protocol="SASL_SSL",
        kafka_sasl_mechanism=mechanism,
        kafka_username=kafka.user,
        kafka_password=kafka.password,
        kafka_ca_file=kafka.ca_file,
        kafka_options={"client.id": "secured"},
    )


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_sasl_and_tls_on_both_servers(secured, namespace, tmp_path, mechanism):
    kafka, redis = secured
    events = rough_history(16, users=300)
    with secured_live(kafka, redis, namespace, tmp_path, mechanism) as live:
        with flowing(live, events, seconds=1):
            worker = live.ready_worker()
        live.check(events)
        live.run("record", "--out", "topic.rec")
        Reference(events).check_summary(replay_recording("topic.rec").summary)
        worker.stop()
        assert kafka.password not in worker.log
        assert redis.password not in worker.log


TOKENS = """
import base64, json, time

def token():
    now = int(time.time())
    parts = {"alg": "none"}, {"sub": "touchline", "iat": now, "exp": now + 6}
    coded = (base64.urlsafe_b64encode(json.dumps(part).encode()).rstrip(b"=") for part in parts)
    return b".".join([*coded, b""]).decode(), now + 6
"""


def test_tokens_are_asked_for_again_as_they_expire(secured, namespace, tmp_path, monkeypatch):
    (tmp_path / "tokens.py").write_text(TOKENS)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.syspath_prepend(tmp_path)
    events = rough_history(17, users=300)
    with secured_live(*secured, namespace, tmp_path, "OAUTHBEARER") as live:
        live.given["kafka_token"] = "tokens:token"
        assert (
            "No module named 'nowhere'"
            in live.run("run", check=False, kafka_token="nowhere:f").stderr
        )
        worker = live.ready_worker()
        time.sleep(10)
        live.produce(events)
        live.check(events)
        worker.stop()


def test_wrong_credentials_are_named_and_never_shown(secured, namespace, tmp_path):
    kafka, redis = secured
    with secured_live(kafka, redis, namespace, tmp_path) as live:
        for wrong, advice in [
            ({"kafka_password": "hunter2"}, "the user and password"),
            ({"kafka_ca_file": redis.ca_file}, "kafka_ca_file"),
            ({"kafka_security_protocol": "PLAINTEXT"}, "kafka_security_protocol"),
            ({"kafka_options": {"ssl.key.password": "hunter2", "no.such": 1}}, "no.such"),
            (
                {"redis": live.given["redis"].replace(redis.password, "hunter2")},
                "user and password",
            ),
            ({"redis": redis.url}, "ssl_ca_certs"),
        ]:
            result = live.run("run", check=False, **wrong)
            assert result.returncode in (1, 2)
            assert advice in result.stderr
            for secret in ("hunter2", kafka.password, redis.password):
                assert secret not in result.stderr + result.stdout
