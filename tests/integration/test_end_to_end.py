import base64
import json
import time
from pathlib import Path

import pytest
from confluent_kafka import Producer
from kafka.admin import KafkaAdminClient, NewTopic

from scripts.server import free_port, wait_until
from tests.histories import CASES, arriving, assert_contains, encode, event, history, write_events
from tests.models.builders import tiny_bundle
from tests.reference import standing

pytestmark = pytest.mark.real_kafka

CRITEO = Path(__file__).parents[3] / "shared/data/criteo_slice.csv.gz"


def test_journeys_case_in_its_own_order_through_a_worker(live):
    worker = live.ready_worker(summary_interval="0.2s")
    lines = (CASES / "journeys/events.jsonl").read_bytes().splitlines()
    live.produce(map(json.loads, lines))
    live.settled()
    expected = json.loads((CASES / "journeys/summary.expected.json").read_text())
    status = json.loads(live.run("status", "--json").stdout)
    assert_contains(status, expected | {"lag": 0})
    assert len(standing(live.read("attributions"))) == expected["conversions"]
    assert len(standing(live.read("timeouts"))) == expected["journeys"]["timed_out"]

    del status["lag"]
    wait_until(lambda: status in map(json.loads, live.read("channels")), "the summary", 30)
    worker.stop()


def check_live_equals_replay(live, events, model, *flags):
    live.run("model", "push", model)
    live.worker()
    live.run("send", events)
    live.settled()
    replayed = json.loads(live.run("replay", events, "--model", model, "--json", *flags).stdout)
    status = json.loads(live.run("status", "--json", *flags).stdout)
    assert_contains(status, replayed, tolerance=1e-5)
    assert status["channels"].keys() == replayed["channels"].keys()
    attributions = standing(live.read("attributions"))
    assert len(attributions) == replayed["conversions"]
    for record in attributions:
        if record["touches"]:
            assert sum(t["credit"]["darnn"] for t in record["touches"]) == pytest.approx(1)
    return attributions


def test_train_push_run_send_status(live):
    live.given["features"] = "device"
    live.run("simulate", "--out", "shop.csv.gz", "--users", 2000)
    live.run("train", "shop.csv.gz", "--out", "model")
    assert len(check_live_equals_replay(live, "shop.csv.gz", "model", "--by", "campaign")) > 100


@pytest.mark.skipif(not CRITEO.exists(), reason="needs the Criteo slice")
@pytest.mark.chaos
def test_criteo_slice(live):
    live.run("train", CRITEO, "--out", "model", "--until", "2017-12-01T00:00:00Z")
    attributions = check_live_equals_replay(live, CRITEO, "model")
    assert sum(bool(record["touches"]) for record in attributions) == 3490


def test_each_bad_record_is_one_reject_and_the_stream_goes_on(live):
    touch = event("a", 0, "tv")
    bad = [
        (b"\xff\xfe garbage", "malformed", "JSON"),
        (encode({k: v for k, v in touch.items() if k != "channel"}), "invalid", "channel"),
        (encode(touch | {"cost": float("nan")}), "invalid", "cost is NaN"),
        (encode(touch | {"cost": -1}), "invalid", "cost"),
        (encode(touch | {"timestamp": "2099-01-01T00:00:00Z"}), "future", "timestamp 2099"),
        (encode(touch | {"padding": "x" * 5_000_000}), "too_large", "512 KiB"),
    ]
    live.ready_worker(partitions=1)
    live.produce([*(record for record, _, _ in bad), touch, event("o", 1)])
    summary = live.settled()
    assert summary["events"] == {"accepted": 2, "duplicate": 0, "rejected": 6}
    assert summary["channels"]["tv"]["models"]["linear"]["conversions"] == 1
    rejects = sorted(map(json.loads, live.read("rejects")), key=lambda r: r["position"]["offset"])
    for reject, (record, reason, words) in zip(rejects, bad, strict=True):
        assert reject["reason"] == reason
        assert words in reject["message"]
        assert base64.b64decode(reject["original_base64"]) == record[: 64 * 1024]


def test_producers_clock_does_not_excuse_a_future_event_in_a_topic_made_by_hand(live):
    admin = KafkaAdminClient(**live.client_options)
    as_before_kafka_4 = {"message.timestamp.after.max.ms": str(2**62)}
    admin.create_topics(
        [NewTopic(f"{live.namespace}.events", 1, 1, topic_configs=as_before_kafka_4)]
    )
    admin.close()
    producer, year_2099 = Producer({"bootstrap.servers": live.settings.kafka}), 4_070_908_800_000
    record = encode(event("a", 0, "tv", timestamp=year_2099))
    producer.produce(f"{live.namespace}.events", record, timestamp=year_2099)
    assert producer.flush(30) == 0
    live.ready_worker()
    assert live.settled()["rejects"] == {"future": 1}


def test_transactions_leave_no_lag_and_aborted_ones_do_not_count(live):
    live.ready_worker()
    options = {"bootstrap.servers": live.settings.kafka, "partitioner": "murmur2_random"}
    producer = Producer(options | {"transactional.id": live.namespace})
    producer.init_transactions()
    kept, aborted = history(1), [event("o", 1, user=f"ghost{n}") for n in range(9)]
    for events, end in ((kept, producer.commit_transaction), (aborted, producer.abort_transaction)):
        producer.begin_transaction()
        for each in arriving(events, 0):
            producer.produce(f"{live.namespace}.events", encode(each), each["user_id"])
        producer.flush()
        end()
    wait_until(lambda: live.settled()["events"]["accepted"] == len(kept), "the commit marker")
    live.check(kept)


def test_lag_counts_unread_records_and_send_keeps_pace(live):
    events = write_events("two.jsonl", [event("a", 0, "tv"), event("o", 1)])
    started = time.monotonic()
    live.run("send", events, "--speed", 86_400)
    assert time.monotonic() - started >= 1
    assert json.loads(live.run("status", "--json").stdout)["lag"] == 2


@pytest.mark.slow
def test_model_that_needs_other_features_is_refused(live):
    tiny_bundle(features=("device",)).save("model")
    live.run("model", "push", "model")
    assert "TOUCHLINE_FEATURES=device" in live.worker().failure()

    live.ready_worker(features="device")
    tiny_bundle(features=("device", "age")).save("other")
    assert "TOUCHLINE_FEATURES=device,age" in live.run("model", "push", "other", check=False).stderr


@pytest.mark.parametrize(
    ("command", "server"),
    [("run", "kafka"), ("send events.jsonl", "kafka"), ("run", "redis"), ("status", "redis")],
)
def test_unreachable_server_is_named(live, command, server):
    write_events("events.jsonl", [event("a", 0, "tv")])
    address = f"127.0.0.1:{free_port()}"
    where = f"redis://:hunter2@{address}" if server == "redis" else address
    result = live.run(*command.split(), check=False, **{server: where})
    assert (result.returncode, result.stdout) == (1, "")
    assert address in result.stderr
    assert f"TOUCHLINE_{server.upper()}" in result.stderr
    assert "hunter2" not in result.stderr
