"""A worker's endpoints and counters, and summaries that are slow or fail."""

import json
import logging

import psutil
import pytest

from scripts.redis_server import RedisServer
from scripts.server import free_port, wait_until
from tests.deploy.watching import HOSTILE, address_of, get, samples, total
from tests.histories import encode, event
from tests.integration.live import Live
from tests.models.builders import random_journeys
from tests.offline.report.summaries import judged_summary
from touchline.models.darnn.inputs import Vocabulary
from touchline.models.errors import UsageError
from touchline.offline.replay.run import replay
from touchline.offline.replay.sources import records_source
from touchline.streamer.events.user_ids import partition_of
from touchline.streamer.monitoring import server
from touchline.streamer.monitoring.business import TOP_CHANNELS, set_window
from touchline.streamer.monitoring.metrics import BusinessMetrics
from touchline.streamer.monitoring.monitor import Monitor
from touchline.streamer.settings import Settings
from touchline.streamer.totals.summary import summarise


def test_a_taken_port_leads_to_the_next_and_then_to_none(caplog, monkeypatch):
    caplog.set_level(logging.INFO, "touchline")
    address = f"127.0.0.1:{free_port()}"
    with server.serving(address, Monitor()), server.serving(address, Monitor()):
        assert "is taken" in caplog.messages[1]
        moved = caplog.messages[1].split("/")[2]
        assert get(moved, "/healthz") == get(address, "/healthz") == (200, "ok\n")
        assert get(address, "/healthz", "HEAD") == (200, "")
        assert get(moved, "/readyz")[0] == 503
        assert get(moved, "/other")[0] == 404
        monkeypatch.setattr(server, "PORTS_TRIED", 1)
        with server.serving(address, Monitor()):
            assert "serves no metrics" in caplog.messages[2]


@pytest.mark.parametrize("address", ["9464", ":9464", "127.0.0.1", "127.0.0.1:70000", "http://a:1"])
def test_a_bad_address_is_refused(address):
    with pytest.raises(UsageError, match="HOST:PORT"), server.serving(address, Monitor()):
        pass


def test_channels_are_bounded_and_the_rest_is_a_ratio_of_sums():
    costs = {f"c{n}": n + 1 for n in range(50)} | {"(other)": 500} | dict.fromkeys(HOSTILE, 100)
    events = [event("t", 0, name, name, cost=cost) for name, cost in costs.items()]
    events += [event("o", 1, None, name, value=10) for name in (*costs, "stranger")]
    summary = summarise(replay(records_source(list(map(encode, events))), Settings()).totals)
    set_window(metrics := BusinessMetrics("shop"), "all", summary)

    def figures(name, **labels):
        found = samples(metrics.render().decode(), f"touchline_channel_{name}", **labels)
        return {labels["channel"]: value for labels, value in found}

    spend, top = figures("spend"), {*HOSTILE, *(f"c{n}" for n in range(33, 50))}
    assert len(top) == TOP_CHANNELS
    assert spend.keys() == top | {"(other)", "(unattributed)"}
    assert spend["(other)"] == 500 + sum(range(1, 34))
    assert sum(figures("value", model="markov").values()) == pytest.approx(summary["value"])
    assert figures("roas", model="linear")["(other)"] == pytest.approx(340 / spend["(other)"])
    assert "(other)" not in figures("removal_effect")


def test_the_rest_has_no_return_if_one_of_them_cannot_be_judged():
    channels = {f"c{n}": (1, "spend", "awareness", 2, (1.5, 3)) for n in range(TOP_CHANNELS + 1)}
    set_window(metrics := BusinessMetrics("shop"), "all", judged_summary(channels=channels))
    text, rest = metrics.render().decode(), {"channel": "(other)", "model": "incremental"}
    # `direct` keeps a row for its touches, though it has no spend and so no return.
    assert [value for _, value in samples(text, "touchline_channel_value", **rest)] == [400]
    for name in ("roas", "cpa", "verdict"):
        judged = samples(text, f"touchline_channel_{name}", model="incremental")
        assert len(judged) == TOP_CHANNELS - 1
        assert not samples(text, f"touchline_channel_{name}", **rest)


def test_unknown_values_are_counted_by_field():
    journeys = random_journeys(50, 0, ())
    known = journeys.channel.names[journeys.channel.codes[0]]
    others = sum(journeys.channel.names[code] != known for code in journeys.channel.codes)
    assert others
    assert Vocabulary((), [[known], journeys.campaign.names]).count_unknown(journeys) == [others, 0]


@pytest.mark.real_kafka
def test_events_go_on_while_the_summary_hangs_and_after_its_process_dies(live):
    worker = live.ready_worker(metrics="127.0.0.1:0", summary_interval="0.1s")
    address, process = address_of(worker), psutil.Process(worker.process.pid)
    wait_until(process.children, "the summary's process", 30)
    (summariser,) = process.children()
    summariser.suspend()
    try:
        live.produce([event("a", 0, "tv"), event("o", 2, value=5)])
        live.settled()
        live.produce([event("b", 1, "email")])
        live.produce([event("c", 2, "tv", "v")], partition=(partition_of("v", 3) + 1) % 3)
        assert live.settled()["channels"]["email"]["models"]["linear"]["value"] == 2.5
        assert total(address, "touchline_revisions_total", kind="revised") == 1
        assert total(address, "touchline_forwards_total") == 1
        assert get(address, "/readyz")[0] == 200
    finally:
        summariser.kill()

    worker.wait_for_log("the summary is not published")
    wait_until(lambda: total(address, "touchline_value", window="7d") == 5, "a new summary", 60)
    wait_until(lambda: 5 in [json.loads(s)["value"] for s in live.read("channels")], "its record")
    assert total(address, "touchline_summary_failures_total") == 1
    (successor,) = process.children()
    worker.stop()
    assert not successor.is_running()


@pytest.mark.chaos
@pytest.mark.real_kafka
def test_a_worker_without_redis_is_healthy_but_not_ready(kafka, namespace, tmp_path):
    with (
        RedisServer(tmp_path / "redis", append_only=True) as redis,
        Live(kafka, redis.url, namespace, tmp_path) as live,
    ):
        address = address_of(live.worker(metrics="127.0.0.1:0"))
        wait_until(lambda: get(address, "/readyz")[0] == 200, "readiness", 60)
        redis.stop()
        wait_until(lambda: get(address, "/readyz")[0] == 503, "the outage to show", 60)
        assert get(address, "/healthz")[0] == 200
        assert total(address, "touchline_ready") == 0
        redis.start()
        wait_until(lambda: get(address, "/readyz")[0] == 200, "readiness again", 60)
