"""Other stream processors doing only the toy job, on the events that `worker` is measured on."""

import json
import pickle
import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import polars as pl
from confluent_kafka import Consumer, TopicPartition

from benchmarks.bench import Bench
from benchmarks.environments import classpath_with, python_with
from benchmarks.harness import Figures, report, require
from benchmarks.processes import PAUSE_MS, Meter, paused, running, throughput, wait_for
from benchmarks.traffic import IS_CONVERSION, Part, produce
from benchmarks.worker import on_the_shop
from touchline.streamer.events.feed import ATTRIBUTIONS
from touchline.streamer.kafka.admin import Admin
from touchline.streamer.settings import Settings

TOY = Path(__file__).with_name("toy")
PARTITIONS = Settings().partitions
FAUST_WARM_UP, FAUST_EVENTS = 10_000, 100_000


def _committed(admin: Admin, _: Path) -> int:
    return sum(max(offset, 0) for offset in admin.group_offsets(PARTITIONS))


def _in_snapshots(_: Admin, folder: Path) -> int:
    """Bytewax keeps its offsets with its state, and not in a consumer group."""
    query = """SELECT ser_change, MAX(snap_epoch) FROM snaps WHERE step_id = 'toy.source'
        AND snap_epoch < (SELECT MAX(worker_frontier) FROM fronts) GROUP BY state_key"""
    with closing(sqlite3.connect(folder / "part-0.sqlite3", timeout=60)) as database:
        return sum(max(pickle.loads(offset), 0) for offset, _ in database.execute(query))


class Peer(NamedTuple):
    command: Callable[[], Sequence[str | Path]]  # installs what it needs
    durable_events: Callable[[Admin, Path], int] = _committed
    is_slow: bool = False


def _python(name: str, *requirements: str, **options: str) -> Callable[[], Sequence[str | Path]]:
    return lambda: [python_with(name, *requirements, **options), TOY / f"{name}_job.py"]


PEERS = {
    "Quix Streams": Peer(_python("quix", "quixstreams==3.28.2", python="3.12")),
    "Bytewax": Peer(
        _python("bytewax", "bytewax[kafka]==0.21.1", "orjson", python="3.12"), _in_snapshots
    ),
    "Faust with a Redis call an event, on a slice of the events": Peer(
        _python("faust", "faust-streaming[uvloop,orjson]==0.15.6", "redis[hiredis]"),
        is_slow=True,
    ),
    "Kafka Streams": Peer(
        lambda: ["java", "-cp", classpath_with(TOY / "pom.xml", TOY / "ToyJob.java"), "ToyJob"]
    ),
}


def run(bench: Bench) -> None:
    report(ours := on_the_shop(bench), "Touchline, doing the whole job")
    early, measured = bench.shop
    with bench.folder() as folder:
        count = bench.scaled(FAUST_WARM_UP)
        slices = [
            early.sliced(-count, count, folder / "early.jsonl"),
            measured.sliced(0, bench.scaled(FAUST_EVENTS), folder / "measured.jsonl"),
        ]
        for title, peer in PEERS.items():
            runs = [_measure(bench, peer, slices if peer.is_slow else bench.shop) for _ in ours]
            for our, their in zip(ours, runs, strict=True):
                rate = "events per CPU second"
                their[f"Touchline's {rate} over these"] = our[rate] / their[rate]
            report(runs, title)


def _measure(bench: Bench, peer: Peer, parts: Sequence[Part]) -> Figures:
    """From a backlog before the warm job, until its output is whole and its state is durable."""
    early, measured = parts
    expected = _journeys(pl.concat([early.events, measured.events]))
    with bench.folder() as folder, bench.namespace() as settings, bench.redis() as redis:
        admin = Admin(Settings.model_validate(settings))
        sink = admin.topics[ATTRIBUTIONS]
        places = [(sink, number) for number in range(PARTITIONS)]
        admin.create_missing_topics()
        produce(early, settings["kafka"], admin.input)
        command = [
            *peer.command(),
            settings["kafka"],
            admin.input,
            sink,
            admin.group,
            f"{PAUSE_MS}",
        ]
        with running(folder / "peer.log", {"redis": redis.url}, command) as job:

            def wait_for_output(journeys: int) -> None:
                wait_for(lambda: sum(admin.ends_of(places).values()) >= journeys, [job])

            def wait_for_checkpoint() -> None:
                events = sum(admin.end_offsets(PARTITIONS))
                wait_for(lambda: peer.durable_events(admin, folder) >= events, [job])
                _wait_until_quiet(job.process.pid)  # Quix writes to RocksDB after it commits

            wait_for_output(len(early.events.filter(IS_CONVERSION)))
            wait_for_checkpoint()
            groups = {"job": [job.process.pid], "redis": [redis.pid], "broker": [bench.kafka.pid]}
            with paused([job]):
                produce(measured, settings["kafka"], admin.input)
                meter = Meter(**groups)
            wait_for_output(len(expected))
            seconds = meter.seconds()
            wait_for_checkpoint()
            gross, waited = meter.cpu(), meter.seconds() - seconds
            # The checkpoint's work counts, but not the idle polling until it fell due.
            idle = Meter(**groups)
            time.sleep(2)
            share = waited / idle.seconds()
            cpu = {name: max(gross[name] - share * used, 0) for name, used in idle.cpu().items()}
        emitted = _emitted(settings["kafka"], admin.ends_of(places))
    require(sorted(emitted) == sorted(expected), "the peer emitted other journeys")
    require(cpu["job"], "the events were too few to be measured")
    left_out = {"CPU left out as idling, percent": 100 * (1 - cpu["job"] / gross["job"])}
    return throughput(len(measured.events), seconds, cpu) | left_out


def _wait_until_quiet(pid: int) -> None:
    for _ in range(40):
        meter = Meter(job=[pid])
        time.sleep(0.5)
        if meter.cpu()["job"] < 0.4 * meter.seconds():
            return


def _journeys(events: pl.DataFrame) -> list[list[str]]:
    """The event ids of each list that the toy job must emit."""
    lists: dict[str, list[str]] = {}
    journeys = []
    ordered = events.sort("timestamp", IS_CONVERSION, maintain_order=True)
    for user, event, converts in ordered.select("user_id", "event_id", IS_CONVERSION).iter_rows():
        lists.setdefault(user, []).append(event)
        if converts:
            journeys.append(sorted(lists.pop(user)))
    return journeys


def _emitted(broker: str, ends: dict[tuple[str, int], int]) -> list[list[str]]:
    reader = Consumer({"bootstrap.servers": broker, "group.id": "unused", "log_level": 0})
    reader.assign([TopicPartition(*place, 0) for place in ends])
    with closing(reader):
        messages = reader.consume(sum(ends.values()), 60)
        lists = [json.loads(message.value() or b"") for message in messages]
    return [sorted(event["event_id"] for event in events) for events in lists]
