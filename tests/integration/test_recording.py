import json
import time
from pathlib import Path

import pytest
from confluent_kafka import Producer

from tests.chaos.traffic import rough_history
from tests.histories import START, assert_contains, encode, end_of, event, purchases
from tests.reference import DAY, Reference, standing
from touchline.offline.testing import replay_recording
from touchline.streamer.events.times import format_time, now
from touchline.streamer.kafka.admin import Admin

pytestmark = pytest.mark.real_kafka


def without_revisions(records):
    return {each["journey_id"]: each | {"revision": None} for each in records}


def test_replay_of_a_recording_repeats_what_the_worker_did(live):
    events = rough_history(41, users=200)
    too_late, garbage = event("old", 0, "tv", user="ü1"), [b"\xff\xfe", b"x" * 2_000_000]
    live.ready_worker()
    live.produce(events[:-300], compression_type="lz4")
    live.produce(events[-300:], keyed=False, compression_type="zstd")
    live.settled()  # or the forwarded ones would come so late as to look like a backfill
    live.produce(purchases(40, 20, first=int(end_of(events) - START) // DAY + 40))
    live.wait_until_forgetting()
    live.produce([too_late, *garbage], compression_type="snappy")
    status = live.settled()
    assert status["rejects"].keys() == {"late", "malformed", "too_large"}

    live.run("record", "--out", "topic.rec.gz")
    replayed = json.loads(live.run("replay", "topic.rec.gz", "--json").stdout)
    assert_contains(status, replayed)
    result = replay_recording("topic.rec.gz")
    for topic in ("attributions", "timeouts"):
        published = without_revisions(standing(live.read(topic)))
        assert without_revisions(getattr(result, topic)) == published
    assert sorted(result.rejects, key=str) == sorted(map(json.loads, live.read("rejects")), key=str)


def test_unkeyed_records_that_no_worker_has_forwarded_yet(live):
    events = rough_history(42, users=50)
    Admin(live.settings).create_missing_topics()
    live.produce(events, keyed=False)
    live.run("record", "--out", "topic.rec")
    Reference(events).check_summary(replay_recording("topic.rec").summary)


def test_time_ranges_which_replay_together_in_any_order(live):
    events = rough_history(43, users=50)
    Admin(live.settings).create_missing_topics()
    live.produce(events[:100])
    time.sleep(0.05)
    middle = format_time(now())
    time.sleep(0.05)
    live.produce(events[100:])
    assert "saved 100 " in live.run("record", "--out", "a.rec", "--to", middle).stdout
    assert (
        f"saved {len(events) - 100} "
        in live.run("record", "--out", "b.rec", "--from", middle).stdout
    )
    assert "saved 0 " in live.run("record", "--out", "c.rec", "--to", "2020-01-01").stdout
    summary = replay_recording("b.rec", "a.rec", "c.rec", "a.rec").summary
    Reference(events).check_summary(summary)
    assert sum(summary["events"].values()) == len(events)


def test_aborted_transactions_are_not_recorded(live):
    Admin(live.settings).create_missing_topics()
    options = {"bootstrap.servers": live.settings.kafka, "transactional.id": live.namespace}
    producer = Producer(options)
    producer.init_transactions()
    for id_, end in (("kept", producer.commit_transaction), ("lost", producer.abort_transaction)):
        producer.begin_transaction()
        producer.produce(f"{live.namespace}.events", encode(event(id_, 0)), partition=0)
        producer.flush()
        end()
    live.run("record", "--out", "topic.rec")
    assert "kept" in Path("topic.rec").read_text()
    assert "lost" not in Path("topic.rec").read_text()


def test_missing_topic_leaves_an_older_recording_alone(live):
    Path("topic.rec").write_text("older")
    assert "there is no topic" in live.run("record", "--out", "topic.rec", check=False).stderr
    assert Path("topic.rec").read_text() == "older"
