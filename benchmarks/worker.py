"""One worker on real Kafka and Redis, with both learned models on, while timeouts are flowing."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import polars as pl
import psutil

from benchmarks.bench import Bench
from benchmarks.deployment import WITH_STOPWATCH, deployed
from benchmarks.harness import Figures, report, require, touchline
from benchmarks.processes import Meter, Running, paused, throughput
from benchmarks.stopwatch import PREFIX
from benchmarks.traffic import FEATURES, WARM_UP_DAYS, Part, split, with_logins, with_three_names
from touchline.models.catalog import LEARNED_MODELS
from touchline.streamer.totals.summary import Summary

RATE = "events per CPU second"


def run(bench: Bench) -> None:
    report(plain := on_the_shop(bench))
    with bench.folder() as folder:
        whole = replace(
            bench.shop[0].simulation, events=pl.concat(part.events for part in bench.shop)
        )
        logging_in = split(with_logins(whole), folder, WARM_UP_DAYS)
        (folder / "named").mkdir()
        named = split(with_three_names(whole), folder / "named", WARM_UP_DAYS)
        cases = {
            "three kinds of conversion": (named, True),
            "a third of the users log in": (logging_in, True),
            "unkeyed producers": (bench.shop, False),
        }
        for title, (parts, is_keyed) in cases.items():
            runs = [measure(bench, parts, bench.model(), is_keyed=is_keyed)[0] for _ in plain]
            for ours, base in zip(runs, plain, strict=True):
                ours["share of the plain speed"] = ours[RATE] / base[RATE]
            report(runs, title)


@cache
def on_the_shop(bench: Bench) -> list[Figures]:
    """Measured once, for `peers` too."""
    model, files = bench.model(), [part.file for part in bench.shop]
    replay = touchline(model.parent, FEATURES, "replay", *files, "--model", model, "--json")
    runs = []
    for _ in range(bench.runs):
        figures, summary = measure(bench, bench.shop, model)
        _check(summary, json.loads(replay))
        runs.append(figures)
    return runs


def measure(
    bench: Bench, parts: Sequence[Part], model: Path, count: int = 1, is_keyed: bool = True
) -> tuple[Figures, Summary]:
    """`count` workers warm up on the first part, and are timed on the second as a backlog."""
    early, measured = parts
    with deployed(bench, model) as site, site.workers(count, WITH_STOPWATCH) as workers:
        before = site.load(early, workers)
        pids = [each.process.pid for each in workers]
        with paused(workers):
            site.send(measured, is_keyed)
            incremental = -_seconds_in_incremental(workers)
            own = -_own_cpu(pids)
            meter = Meter(job=pids, redis=[site.redis.pid], broker=[bench.kafka.pid])
        site.wait_until_idle(workers)
        seconds, own, cpu = meter.seconds(), own + _own_cpu(pids), meter.cpu()
        incremental += _seconds_in_incremental(workers)
        memory = sum(psutil.Process(pid).memory_info().rss for pid in pids)
        after = site.checked_summary()

    timeouts = after["journeys"]["timed_out"] - before["journeys"]["timed_out"]
    require(timeouts and incremental, "no journey timed out, or none was scored")
    figures = throughput(len(measured.events), seconds, cpu) | {
        "timeouts": timeouts,
        "conversions": after["conversions"] - before["conversions"],
        "CPU in child processes, percent": 100 * max(1 - own / cpu["job"], 0),
        "CPU in incremental, percent": 100 * incremental / cpu["job"],
        "worker memory, MB": memory / 1e6,
    }
    return figures, after


def _own_cpu(pids: list[int]) -> float:
    return float(sum(sum(psutil.Process(pid).cpu_times()[:2]) for pid in pids))


def _seconds_in_incremental(workers: list[Running]) -> float:
    logs = "".join(each.log.read_text() for each in workers)
    return sum(map(float, re.findall(rf"{PREFIX}([\d.]+)", logs)))


def _check(live: Summary, replayed: Summary) -> None:
    def learned(summary: Summary) -> list[float]:
        channels = summary["channels"].values()
        return [each["models"][name]["conversions"] for each in channels for name in LEARNED_MODELS]

    counts_agree = all(live[name] == replayed[name] for name in ("events", "journeys", "value"))
    pairs = zip(learned(live), learned(replayed), strict=True)
    credits_agree = all(math.isclose(a, b, rel_tol=1e-5) for a, b in pairs)
    require(counts_agree and credits_agree, "the worker's totals differ from a replay's")
