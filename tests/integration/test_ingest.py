import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import AdminClient

from scripts.server import wait_until
from scripts.tracked_shop import Hit, segment, shop
from tests.integration.sources import round_robin, source_topic, start_ingest, true_outcome
from tests.streamer.formats.test_replay import outcome
from touchline.streamer.events.user_ids import partition_of
from touchline.streamer.kafka.admin import Admin

pytestmark = pytest.mark.real_kafka


def test_a_round_robin_backlog_gives_the_true_attribution(live, tmp_path):
    hits, truth = shop(400)
    far_ahead = replace(Hit("page"), time=datetime(2099, 1, 1, tzinfo=UTC))
    timeless = b'{"type": "page", "anonymousId": "a"}'
    topic = source_topic(live, 5)  # the last stays empty
    round_robin(live, topic, [segment(far_ahead), timeless, *map(segment, hits)], 4)
    live.worker()
    said = live.run("ingest", topic, "--format", "segment", "--once")
    assert said.stdout.startswith(f"read {len(hits) + 2:,} records") and "timestamp" in said.stderr

    summary = live.settled()
    assert summary["rejects"] == {"future": 1, "invalid": 1}
    assert outcome(summary) == true_outcome(truth, tmp_path)
    reject = next(r for r in map(json.loads, live.read("rejects")) if r["reason"] == "invalid")
    assert reject["original"] == timeless.decode() and "timestamp is missing" in reject["message"]
    assert reject["position"] == {"topic": topic, "partition": 1, "offset": 0}
    assert live.run("ingest", topic, "--format", "segment", "--once").stdout.startswith("read 0 ")


def test_described_topics_are_each_read_in_their_format_and_joined_to_spend(live, tmp_path):
    site, shop_ = source_topic(live, 1), source_topic(live, 1, "shop")
    (tmp_path / "touchline.toml").write_text(
        f'[sources.site]\ntopic = "{site}"\nformat = "segment"\n'
        f'[sources.shop]\ntopic = "{shop_}"\nformat = "flat"\ncolumns = {{ user_id = "buyer" }}\n'
        '[sources.ads]\nfiles = "ads.csv"\nformat = "spend"\n'
    )
    (tmp_path / "ads.csv").write_text(
        "Day,Campaign,Campaign ID,Campaign type,Currency code,Cost\n"
        "2026-03-01,Kettles max,77,Performance Max,USD,30\n"
    )
    page = {"page": {"url": "https://kettle.example/?gclid=x&gad_campaignid=77"}}
    visit = {"type": "page", "userId": "ana", "timestamp": "2026-03-01T09:00:00Z", "context": page}
    order = {"event": "purchase", "buyer": "ana", "timestamp": "2026-03-01 10:00", "value": 90}
    for topic, record in ((site, visit), (shop_, order)):
        round_robin(live, topic, [json.dumps(record).encode()], 1)
    live.worker()
    live.run("ingest", "--once")
    live.run("send")
    assert live.settled()["channels"]["Cross-network"]["models"]["linear"]["roas"] == 3


def test_our_own_format_is_keyed_anew_and_only_committed_records_are_read(live):
    device = next(name for name in "abcdef" if partition_of(name, 3) != partition_of("7", 3))
    at = {"timestamp": "2026-03-01T00:00:00Z"}
    link = at | {"type": "Identify", "user_id": 7, "anonymous_id": device}
    spend = at | {"type": "spend", "channel": " search ", "cost": 5}
    topic, options = source_topic(live, 2), {"bootstrap.servers": live.given["kafka"]}
    producer = Producer(options | {"transactional.id": topic})
    producer.init_transactions(30)
    for events, end in ([link, spend], "commit"), ([at | {"type": "erase", "user_id": 7}], "abort"):
        producer.begin_transaction()
        for event in events:
            producer.produce(topic, json.dumps(event), "any key", 0)
        producer.flush()
        getattr(producer, f"{end}_transaction")(30)
    live.run("ingest", topic, "--format", "touchline", "--once", redis="redis://127.0.0.1:1")

    assert sorted(live.read("events")) == sorted(json.dumps(e).encode() for e in (link, spend))
    wanted = [partition_of(key, 3) for key in (device, "search")]
    assert Admin(live.settings).end_offsets(3) == [wanted.count(number) for number in range(3)]


@pytest.mark.chaos
def test_one_process_reads_all_and_another_takes_over(live):
    topic, hits = source_topic(live, 4), [Hit("page", device=str(n)) for n in range(16)]
    pair = [start_ingest(live, topic, format="segment") for _ in range(2)]
    wait_until(lambda: any("standing by" in each.log for each in pair), "a standby", 60)
    round_robin(live, topic, map(segment, hits[:8]), 4)
    wait_until(lambda: len(live.read("events")) == 8, "the first records", 60)
    reader, standby = sorted(pair, key=lambda each: "standing by" in each.log.splitlines()[-1])
    reader.stop()
    assert "read 8 records" in reader.log
    round_robin(live, topic, map(segment, hits[8:]), 4)
    wait_until(lambda: len(live.read("events")) >= 16, "the other records", 60)
    standby.stop()
    assert "read 8 records" in standby.log


@pytest.mark.chaos
def test_lost_records_stop_it_unless_skipping_is_asked_for(live):
    topic, records = source_topic(live, 1), [segment(Hit("page"))] * 3
    round_robin(live, topic, records, 1)
    live.run("ingest", topic, "--once", format="segment")
    round_robin(live, topic, records, 1)
    admin = AdminClient({"bootstrap.servers": live.given["kafka"]})
    for deleted in admin.delete_records([TopicPartition(topic, 0, 5)]).values():
        deleted.result()
    assert "--skip-lost" in start_ingest(live, topic, format="segment").failure()
    assert "read 1 " in live.run("ingest", topic, "--once", "--skip-lost", format="segment").stdout


def test_a_missing_topic_and_our_own_are_refused(live):
    for topic, problem in ("nothing", "has no topic"), (f"{live.namespace}.events", "own topic"):
        result = live.run("ingest", topic, "--format", "segment", check=False)
        assert result.returncode == 2 and problem in result.stderr
