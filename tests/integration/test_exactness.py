"""Ordinary producers, logins and orders on real servers: nothing late, and nothing twice."""

import json
import random
from pathlib import Path

import pytest

from scripts.tracked_shop import segment, shop
from tests.chaos.traffic import flowing
from tests.histories import START, event, identify, purchases, tangled_history, write_events
from tests.integration.sources import round_robin, source_topic, true_outcome
from tests.reference import DAY, standing
from tests.streamer.formats.test_replay import outcome
from touchline.streamer.engine.limits import MAX_USER_EVENTS
from touchline.streamer.kafka.admin import Admin

pytestmark = [pytest.mark.real_kafka, pytest.mark.slow]


@pytest.mark.parametrize("partitioner", ["consistent_random", None])
def test_a_backlog_in_the_wrong_partitions(live, partitioner):
    events = purchases(1000, days=60, logs_in=True)
    with flowing(live, events if partitioner else [], seconds=0, partitioner="consistent_random"):
        live.produce([] if partitioner else events, keyed=False)
    live.worker()
    assert live.check(events)["conversions"] == 1000


def test_late_orders_refunds_copies_and_resends(live):
    worker = live.ready_worker()
    sale = [
        event("c", 0, "search", "anon"),
        identify(0.1, "anon", "ana"),
        event("o", 0.2, user="ana", value=100),
    ]
    first = [
        *sale,
        event("c", 36, "email", "crm"),
        event("p", 5, user="bo", value=100),
        *purchases(80, 40),
    ]
    live.produce(first := sorted(first, key=lambda each: each["timestamp"]))
    value = live.check(first)["value"]
    for _ in range(2):
        live.produce(first)
        assert live.check(first)["value"] == value

    refund = {"type": "refund", "event_id": "r", "timestamp": START + 40 * DAY, "value": 30}
    late = [
        event("o", 36.1, user="crm", value=50),
        refund | {"user_id": "bo", "conversion_id": "p"},
    ]
    late += [
        event("c", 38, "social", "browser"),
        identify(1, "tablet", "cy"),
        identify(2, "tablet", "di"),
    ]
    copies = [
        ("browser", 38.1, 0, "A"),
        ("server", 38.09, 100, "A"),
        ("tablet", 39, 9, "B"),
        ("di", 39, 9, "B"),
    ]
    late += [
        event(f"k{id_}", day, user=user, value=worth, order_id=id_)
        for user, day, worth, id_ in copies
    ]
    live.produce(late)
    assert live.check(first + late)["value"] == value + 50 - 30 + 100 + 9
    credited = {
        each["user_id"]: [t["channel"] for t in each["touches"]]
        for each in standing(live.read("attributions"))
    }
    assert (credited["crm"], credited["browser"], "server" in credited) == (
        ["email"],
        ["social"],
        False,
    )

    live.produce(more := purchases(130, 65, first=40))
    live.wait_until_forgetting()
    last = [event("again", 101.1, user="phone", value=100, order_id="A")]
    last += [refund | {"event_id": "r2", "order_id": "A", "timestamp": START + 102 * DAY}]
    live.produce(last)
    assert live.check(first + late + more + last)["value"] == value + 129 + 13_000 - 30

    assert "is late" not in worker.log
    live.produce(first)
    summary = live.settled()
    assert (summary["value"], list(summary["rejects"])) == (value + 13_099, ["late"])
    assert worker.log.count("is late") == 1


def test_a_segment_topic_ingested_twice(live, tmp_path):
    hits, truth = shop(400, days=70)
    live.worker()
    for name in ("first", "second"):
        round_robin(live, topic := source_topic(live, 3, name), map(segment, hits), 3)
        live.run("ingest", topic, "--format", "segment", "--once")
        live.wait_until_forgetting()
        assert outcome(live.settled()) == true_outcome(truth, tmp_path)


@pytest.mark.parametrize("how", ["send", "backlog"])
def test_chains_of_aliases_and_shared_orders(live, how):
    events = [e for seed in range(4) for e in renamed(tangled_history(seed), seed)]
    events += [*purchases(100, 20, logs_in=True), event("last", 300, "tv")]
    if how == "send":
        live.run("send", write_events("events.jsonl", events))
    else:
        Admin(live.settings).create_missing_topics()
        live.produce(random.Random(0).sample(events, len(events)))
    live.worker()
    summary = live.check(events)
    assert (
        json.loads(live.run("replay", write_events("events.jsonl", events), "--json").stdout)[
            "channels"
        ]
        == summary["channels"]
    )


def renamed(events, prefix):
    names = ("user_id", "anonymous_id", "order_id")
    return [e | {name: f"{prefix}{e[name]}" for name in names if name in e} for e in events]


def test_history_is_sent_after_live_clicks(live):
    live.ready_worker()
    live.produce(clicks := [event("c", 360 + n / 10, "tv", f"now{n}") for n in range(60)])
    live.settled()
    live.run("send", write_events("history.jsonl", history := purchases(700, 200, logs_in=True)))
    live.check(clicks + history)


def test_a_backfill_holds_one_event_stamped_now(live):
    live.ready_worker()
    live.produce(first := [*purchases(300, 100), event("stray", 360, "tv")])
    live.wait_until_forgetting()
    live.produce(second := purchases(300, 100, first=100))
    live.check(first + second)


def test_an_id_with_orders_is_linked_to_a_user_at_the_limit(live):
    live.ready_worker()
    live.produce(event(f"o{n}", n / 10**4, user="full", value=1) for n in range(MAX_USER_EVENTS))
    live.produce(event(f"p{n}", 3 + n / 10**4, user="anon", value=1) for n in range(400))
    live.settled()
    live.produce([identify(4, "anon", "full")])
    summary = live.settled()
    assert (summary["value"], summary["rejects"]) == (MAX_USER_EVENTS + 400, {})


@pytest.mark.parametrize("is_read", [True, False])
def test_send_refuses_what_cannot_be_taken_before_it_starts(live, is_read):
    live.run("send", write_events("new.jsonl", new := purchases(1000, 100, first=100)))
    if is_read:
        live.worker()
        live.wait_until_forgetting()
    old = purchases(10, 5)
    refused = live.run("send", write_events("old.jsonl", old), check=False)
    assert refused.returncode == 1
    assert "nothing was sent: the files have touches from 2026-01-01" in refused.stderr
    assert sum(b"u0-" in record for record in live.read("events")) == 0

    assert "left out" in live.run("send", "new.jsonl", "--skip-late").stderr
    live.worker()
    assert live.settled()["value"] == 100 * 1000 == live.check(new)["value"]


def test_mended_rejects_are_sent_again(live):
    live.worker()
    events = [event("t", 0, "tv"), event("o", 1, value=100)]
    live.produce([events[0], events[1] | {"value": "1OO"}])
    assert live.settled()["rejects"] == {"invalid": 1}
    (reject,) = live.read("rejects")
    Path("rejects.jsonl").write_bytes(2 * (reject.replace(b"1OO", b"100") + b"\n"))
    assert live.run("send", "rejects.jsonl").stdout.startswith("sent 1 ")
    assert live.settled()["channels"]["tv"]["models"]["linear"]["value"] == 100
