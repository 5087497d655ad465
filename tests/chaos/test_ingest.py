"""`ingest` on a deep backlog, while it, a worker or the broker is killed."""

import threading
import time

import pytest

from scripts.kafka_server import KafkaServer
from scripts.server import wait_until
from scripts.tracked_shop import ga4, segment, shop, snowplow_tsv
from tests.chaos.traffic import QUICK_FAILOVER
from tests.integration.live import Live
from tests.integration.sources import round_robin, source_topic, start_ingest, true_outcome
from tests.streamer.formats.test_replay import WRITERS, outcome
from touchline.streamer.kafka.admin import Admin
from touchline.streamer.kafka.backoff import Backoff

pytestmark = [pytest.mark.real_kafka, pytest.mark.chaos]


def wait_for_more(admin, count):
    def written():  # a new topic takes a moment to answer
        return sum(Backoff(threading.Event()).retry(lambda: admin.end_offsets(3), 12))

    goal, deadline = written() + count, time.monotonic() + 60
    while written() < goal:
        assert time.monotonic() < deadline, "ingest wrote no more"
        time.sleep(0.005)


@pytest.mark.parametrize("write", [segment, snowplow_tsv, ga4])
def test_45_days_round_robin_with_kills(live, tmp_path, write):
    hits, truth = shop(8000)
    # Filed weeks too early, it holds its partition's offset back through every kill.
    stray = max((hit for hit in hits if "gclid" in hit.url), key=lambda hit: hit.time)
    topic, admin = source_topic(live, 6), Admin(live.settings)
    round_robin(live, topic, map(write, [stray, *hits]), 6)
    worker = live.ready_worker()
    for turn in range(3):
        ingest = start_ingest(live, topic, format=WRITERS[write])
        wait_for_more(admin, 5000)
        ingest.kill()
        if turn == 1:
            worker.kill()
            worker = live.worker()
    last = live.run("ingest", topic, "--once", format=WRITERS[write])
    assert not last.stdout.startswith("read 0 ")
    summary = live.settled()
    assert summary["rejects"] == {}
    assert outcome(summary) == true_outcome(truth, tmp_path)


def test_the_broker_is_killed_and_restarted(redis_url, namespace, tmp_path):
    hits, truth = shop(8000)
    with (
        KafkaServer(tmp_path / "kafka") as kafka,
        Live(kafka.address, redis_url, namespace, tmp_path, kafka_options=QUICK_FAILOVER) as live,
    ):
        topic, admin = source_topic(live, 6), Admin(live.settings)
        round_robin(live, topic, map(segment, hits), 6)
        ingest = start_ingest(live, topic, "--once", format="segment")
        wait_for_more(admin, 3000)
        kafka.kill()
        time.sleep(8)
        assert ingest.running
        kafka.start()
        wait_until(lambda: not ingest.running, "ingest to finish", 120)
        assert ingest.process.returncode == 0, ingest.log
        live.ready_worker()
        summary = live.settled()
        assert summary["rejects"] == {}
        assert outcome(summary) == true_outcome(truth, tmp_path)


def test_sigterm_ends_it_during_an_outage(redis_url, namespace, tmp_path):
    with (
        KafkaServer(tmp_path / "kafka") as kafka,
        Live(kafka.address, redis_url, namespace, tmp_path) as live,
    ):
        topic, admin = source_topic(live, 2), Admin(live.settings)
        round_robin(live, topic, map(segment, shop(5000)[0]), 2)
        ingest = start_ingest(live, topic, format="segment")
        wait_for_more(admin, 1000)
        kafka.kill()
        time.sleep(1)
        ingest.stop()
