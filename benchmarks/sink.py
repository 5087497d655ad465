"""`sink` working off a feed into a PostgreSQL with its default settings, fsync included."""

import time
from collections.abc import Sequence
from pathlib import Path

import psutil
import psycopg
from psycopg.sql import SQL, Identifier
from xxhash import xxh3_128_hexdigest

from benchmarks.bench import Bench
from benchmarks.harness import COMMAND, Figures, report, require, timed, touchline
from benchmarks.traffic import FEATURES, shop
from scripts.postgres_server import temporary_postgres
from touchline.streamer.events import feed
from touchline.streamer.kafka.admin import Admin
from touchline.streamer.kafka.sender import Sender
from touchline.streamer.settings import Settings

ORDERS, USERS, TARGET = 200_000, 20_000, 20_000


def run(bench: Bench) -> None:
    with bench.folder() as folder, bench.redis() as redis:
        shop(USERS).write(folder / "events.jsonl")
        touchline(
            folder, FEATURES, "replay", "events.jsonl", "--model", bench.model(), "--out", "."
        )
        lines = (folder / "attributions.jsonl").read_bytes().splitlines()
        records, runs = list(map(feed.decode_attribution, lines)), []
        for _ in range(bench.runs):
            with bench.namespace() as given, temporary_postgres() as postgres:
                given |= {"redis": redis.url, "postgres": postgres.url, "metrics": "off"}
                server, count = psutil.Process(postgres.pid), bench.scaled(ORDERS)
                runs.append([_measure(folder, given, server, records, count, n) for n in (1, 2)])
    report([new for new, _ in runs], f"new orders; the target is {TARGET:,} rows a second")
    report([revised for _, revised in runs], "a revision of every order")


def _measure(
    folder: Path,
    given: dict[str, str],
    server: psutil.Process,
    records: Sequence[feed.Attribution],
    count: int,
    revision: int,
) -> Figures:
    """From the start of the process to its end."""
    admin, value = Admin(Settings.model_validate(given)), 0.0
    admin.create_missing_topics()
    sender = Sender(admin.clients, lambda _: None)
    for number in range(count):
        record = records[number % len(records)]
        record.journey_id, record.revision = xxh3_128_hexdigest(b"%d" % number), revision
        sender.put(admin.topics[feed.ATTRIBUTIONS], record.journey_id, feed.encode(record))
        value += record.conversion.value
    sender.flush()
    before = _cpu_of(server)
    took = timed(folder, given, COMMAND, "sink", "--once")
    time.sleep(0.5)  # for the connection's process to end, and be counted
    server_cpu = _cpu_of(server) - before
    query = SQL("SELECT count(*), sum(value_incremental) FROM {}.credits")
    with psycopg.connect(given["postgres"]) as connection:
        [(rows, booked)] = connection.execute(query.format(Identifier(given["namespace"])))
    require(abs(booked - value) < 0.01, f"the table holds a value of {booked}, not {value}")
    return {
        "rows per second": rows / took.seconds,
        "records per second": count / took.seconds,
        "records per sink CPU second": count / took.cpu_seconds,
        "records per PostgreSQL CPU second": count / server_cpu,
        "rows per CPU second of both": rows / (took.cpu_seconds + server_cpu),
        "rows a record": rows / count,
        "peak MB": took.peak_mb,
    }


def _cpu_of(server: psutil.Process) -> float:
    """With its children, running and ended."""
    return float(sum(sum(each.cpu_times()[:4]) for each in (server, *server.children())))
