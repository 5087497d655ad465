"""Valkey and Kvrocks in place of Redis. The store's own suite runs on them too."""

import threading
import time
from contextlib import suppress

import pytest

from scripts.redis_likes import SERVERS
from tests.chaos.traffic import QUICK_FAILOVER, flowing, rough_history, wait_for_progress
from tests.integration.live import Live
from tests.models.builders import tiny_bundle
from touchline.streamer.stores.base import NO_TOKEN, Commit, StoreUnavailable, Write
from touchline.streamer.stores.connection import RedisConnection
from touchline.streamer.stores.redis import RedisStore

pytestmark = [pytest.mark.real_kafka, pytest.mark.chaos]


@pytest.fixture(params=["valkey", "kvrocks"])
def server(request, tmp_path):
    with SERVERS[request.param](tmp_path / "server", append_only=True) as running:
        yield running


def test_a_server_that_is_killed_keeps_no_half_of_a_commit(server):
    logs, token = [f"log{n}" for n in range(8000)], NO_TOKEN
    store = RedisStore(RedisConnection(server.url), "n")

    def commit_on_and_on(token):
        with suppress(StoreUnavailable):
            while True:
                write = Write(appends=dict.fromkeys(logs, b"x"))
                store.commit(Commit(0, token, token := token + b"+", write))

    for pause in (0.5, 0.63, 0.77, 0.9):
        (writer := threading.Thread(target=commit_on_and_on, args=(token,))).start()
        time.sleep(pause)
        server.kill()
        writer.join()
        server.start()
        kept = store.snapshot(0, logs=logs)
        token = kept.token
        assert set(map(len, kept.logs.values())) == {len(token)}
    assert token


def test_the_server_and_a_worker_are_killed_under_load(server, kafka, namespace, tmp_path):
    events = rough_history(41, users=3000)
    with Live(kafka, server.url, namespace, tmp_path, kafka_options=QUICK_FAILOVER) as live:
        tiny_bundle().save("model")
        live.run("model", "push", "model")
        doomed, survivor = live.ready_worker(), live.ready_worker()
        with flowing(live, events, seconds=15):
            wait_for_progress(live)
            server.kill()
            server.start()
            wait_for_progress(live)
            doomed.kill()
        assert "darnn" in live.check(events)["channels"]["tv"]["models"]
        survivor.stop()
