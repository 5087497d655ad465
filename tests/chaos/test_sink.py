"""`sink` behind a real worker, while it, PostgreSQL, Redis and the broker are killed."""

import random
import time
from urllib.error import HTTPError, URLError
from urllib.request import ProxyHandler, build_opener

import psycopg
import pytest

from scripts.kafka_server import KafkaServer
from scripts.postgres_server import PASSWORD, temporary_postgres
from scripts.redis_server import RedisServer
from scripts.server import free_port, wait_until
from tests.chaos.traffic import QUICK_FAILOVER
from tests.credits import check_credits, with_devices
from tests.histories import DAY, arriving, end_of, history
from tests.integration.live import COMMAND, Live
from tests.reference import Reference
from tests.streamer.sink.tables import check_daily, query
from touchline.streamer.kafka.admin import Admin

pytestmark = [pytest.mark.real_kafka, pytest.mark.chaos]


def fetch(address, path):
    try:
        with build_opener(ProxyHandler({})).open(f"http://{address}{path}", timeout=5) as answer:
            return answer.status, answer.read().decode()
    except HTTPError as error:
        return error.code, ""
    except URLError:
        return None, ""


def check_when_current(live, url, events, erased=()):
    """With no help but from the sinks that are running."""
    summary, admin = live.settled(120), Admin(live.settings)
    published = sum(admin.ends_of([(admin.topics["attributions"], n) for n in range(3)]).values())

    def is_current():
        figures = """SELECT (SELECT sum(next_offset) FROM sink_offsets) AS read, sum(touches)
            FROM daily WHERE model = 'linear'"""
        touches = sum(channel["touches"] for channel in summary["channels"].values())
        return query(url, live.namespace, figures) == [{"read": published, "sum": touches}]

    time.sleep(3)  # for the daily table's next turn
    wait_until(is_current, "the sink to catch up", 60)
    rows = query(url, live.namespace, "SELECT * FROM credits")
    check_credits(rows, Reference(events), erased=erased)
    check_daily(query(url, live.namespace, "SELECT * FROM daily"), summary)


def test_two_sinks_are_killed_while_they_write(live):
    events, rng = with_devices(history(1, 3000)), random.Random(1)
    arrivals, step = arriving(events, 1), len(events) // 6 + 1
    live.ready_worker(features="device")
    with temporary_postgres() as postgres:

        def start():
            given = {"postgres": postgres.url, "summary_interval": "0.2s"}
            return live.start(*COMMAND, "sink", **given).wait_for_log("keeping the tables")

        def is_held_up():
            writers = "SELECT pid FROM pg_locks WHERE locktype = 'relation' AND NOT granted"
            return query(postgres.url, "public", writers)

        def holds_up_writes():
            connection = psycopg.connect(postgres.url)
            connection.execute(f'LOCK "{live.namespace}".sink_offsets IN SHARE MODE')
            return connection

        sinks = [start(), start()]
        for turn, at in enumerate(range(0, len(events), step)):
            if turn % 2:
                # Rows and revisions are written, and the offsets are not.
                with holds_up_writes():
                    live.produce(arrivals[at : at + step])
                    wait_until(is_held_up, "a sink to write", 60)
                    for each in sinks:
                        each.kill()
                sinks = [start(), start()]
            else:
                live.produce(arrivals[at : at + step])
                time.sleep(rng.random())
                sinks.pop(0).kill()
                sinks.append(start())
        user = next(each["user_id"] for each in events if each["type"] == "conversion")
        live.produce([{"type": "erase", "user_id": user, "timestamp": end_of(events) + DAY}])
        check_when_current(live, postgres.url, events, erased=[user])
        for each in sinks:
            each.stop()


def test_it_waits_out_every_server(namespace, tmp_path):
    events, metrics = with_devices(history(2, 400)), f"127.0.0.1:{free_port()}"
    arrivals = arriving(events, 2)
    with (
        KafkaServer(tmp_path / "kafka") as kafka,
        RedisServer(tmp_path / "redis", append_only=True) as redis,
        temporary_postgres() as postgres,
        Live(kafka.address, redis.url, namespace, tmp_path, kafka_options=QUICK_FAILOVER) as live,
    ):
        given = {"postgres": postgres.url, "summary_interval": "0.2s", "metrics": metrics}
        sink = live.start(*COMMAND, "sink", **given).wait_for_log("a worker makes it")
        live.ready_worker(features="device")
        for turn, server in enumerate((postgres, redis, kafka)):
            wait_until(lambda: fetch(metrics, "/readyz")[0] == 200, "the sink to be ready", 60)
            live.produce(arrivals[turn * len(events) // 3 : (turn + 1) * len(events) // 3])
            server.kill()
            wait_until(lambda: fetch(metrics, "/readyz")[0] == 503, "the sink to notice", 60)
            assert fetch(metrics, "/healthz")[0] == 200
            server.start()
        check_when_current(live, postgres.url, events)
        shown = fetch(metrics, "/metrics")[1]
        assert "touchline_sink_lag_records 0.0" in shown and "sink_rows_total 0.0" not in shown
        postgres.kill()
        sink.stop()
        assert PASSWORD not in sink.log
