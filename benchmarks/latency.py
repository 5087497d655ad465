"""From producing a conversion to reading its attribution, at a steady 10,000 events a second."""

import gc
import json
import time
from collections.abc import Sequence

import numpy as np
from confluent_kafka import Consumer, Producer, TopicPartition

from benchmarks.bench import Bench
from benchmarks.deployment import Deployment, deployed
from benchmarks.harness import Figures, report, require
from benchmarks.traffic import IS_CONVERSION, Part
from touchline.streamer.events.feed import ATTRIBUTIONS

RATE, SECONDS = 10_000, 30
LEAD_IN_SECONDS = 30  # not counted: the broker is still compiling its code for small requests
TICK_SECONDS = 0.002
PATIENCE_SECONDS = 120
# A rewrite takes a core for half a second, which a Redis on a machine of its own has to spare.
CASES = {"Redis as it comes": True, "Redis not rewriting its append-only file": False}


def run(bench: Bench) -> None:
    early, later = bench.shop
    with bench.folder() as folder:
        count = bench.scaled(RATE * (LEAD_IN_SECONDS + SECONDS))
        part = later.sliced(0, count, folder / "paced.jsonl")
        for title, rewrites in CASES.items():
            report([_measure(bench, early, part, rewrites) for _ in range(bench.runs)], title)


def _measure(bench: Bench, early: Part, part: Part, rewrites: bool) -> Figures:
    with deployed(bench, bench.model()) as site, site.workers() as workers:
        redis = site.redis.client()
        if not rewrites:
            redis.config_set("auto-aof-rewrite-percentage", 0)
        site.load(early, workers)
        rewritten = -redis.info()["aof_rewrites"]
        orders = part.events.with_row_index().filter(IS_CONVERSION)
        due = dict(zip(orders["event_id"], orders["index"] / RATE, strict=True))
        read_at, figures = _drive(site, part, list(due))
        rewritten += redis.info()["aof_rewrites"]
        site.wait_until_idle(workers)
        site.sent = site.sent.plus(part.events)
        site.checked_summary()
    # From when a conversion was due, so that a stalled producer cannot hide a wait.
    lead_in = bench.scaled(RATE * LEAD_IN_SECONDS) / RATE
    counted = [order for order in due if due[order] >= lead_in]
    waits = 1000 * np.array([read_at[order] - due[order] for order in counted])
    return figures | {
        "rewrites of the append-only file": rewritten,
        "conversions": len(waits),
        "p50, ms": float(np.percentile(waits, 50)),
        "p99, ms": float(np.percentile(waits, 99)),
        "longest, ms": float(waits.max()),
    }


def _drive(site: Deployment, part: Part, orders: Sequence[str]) -> tuple[dict[str, float], Figures]:
    """Produces and reads on one thread. Returns when each order's attribution was first read."""
    records = list(zip(part.file.read_bytes().splitlines(), part.events["user_id"], strict=True))
    client = {"bootstrap.servers": site.settings["kafka"], "log_level": 0}
    producer = Producer(client | {"partitioner": "murmur2_random", "enable.idempotence": True})
    reader = Consumer(client | {"group.id": "unused", "enable.auto.commit": False})
    feed = site.admin.topics[ATTRIBUTIONS]
    ends = site.admin.ends_of([(feed, n) for n in range(site.admin.partition_count(feed))])
    reader.assign([TopicPartition(*place, end) for place, end in ends.items()])
    gc.collect()  # now, and not in mid-run

    read_at: dict[str, float] = {}
    awaited, sent, sent_at = set(orders), 0, 0.0
    started, cpu_before = time.monotonic(), time.process_time()
    while awaited or sent < len(records):
        now = time.monotonic() - started
        require(now < sent_at + PATIENCE_SECONDS, f"{len(awaited)} attributions never came")
        for record, user in records[sent : int(now * RATE) + 1]:
            producer.produce(site.admin.input, record, user)
            sent, sent_at = sent + 1, now
        producer.poll(0)
        if message := reader.poll(TICK_SECONDS):
            arrival = time.monotonic() - started
            attribution = json.loads(message.value() or b"")
            if (order := attribution["conversion"]["event_id"]) in awaited:
                require(attribution["model_version"] or not attribution["touches"], "not scored")
                awaited.remove(order)
                read_at[order] = arrival
    cpu = (time.process_time() - cpu_before) / (time.monotonic() - started)
    producer.flush()
    reader.close()
    return read_at, {
        "events produced a second": sent / sent_at,
        "producer and reader, percent of a core": 100 * cpu,
    }
