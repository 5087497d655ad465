"""`status` with 700 channels and 90 days, from the start of the process to its end."""

import json

from benchmarks.bench import Bench
from benchmarks.deployment import Deployment, deployed
from benchmarks.harness import COMMAND, Figures, report, require, timed
from benchmarks.traffic import shop, written

USERS, DAYS, CHANNELS = 190_000, 90, 700
_NARROWED = (
    ("--to", "2026-01-31"),
    ("--by", "campaign"),
    ("--by", "day"),
    ("--by", "campaign,week"),
    ("--by", "customer"),
    ("--credit-day", "touch"),
    ("--from", "2026-03-01", "--compare"),
    ("--by", "day", "--top", "all"),
)


def run(bench: Bench) -> None:
    with deployed(bench, bench.model()) as site:
        simulation = shop(bench.scaled(USERS), DAYS, channels=CHANNELS)
        part = written(simulation, site.folder / "events.jsonl")
        with site.workers() as workers:
            site.load(part, workers)
        channels = set(part.events["channel"].drop_nulls())
        report([_measure(site, channels) for _ in range(bench.runs)])


def _measure(site: Deployment, channels: set[str]) -> Figures:
    table = timed(site.folder, site.settings, COMMAND, "status")
    as_json = timed(site.folder, site.settings, COMMAND, "status", "--json", "--top", "all")
    site.sent.check(summary := json.loads(as_json.printed))
    require(channels <= summary["channels"].keys(), "the summary lacks a channel")
    require(summary["markov_order"], "the summary lacks Markov")
    require(f"{site.sent.conversions:,}" in table.printed, "the table lacks the conversions")
    narrowed = {
        f"status {' '.join(flags)}, seconds": timed(
            site.folder, site.settings, COMMAND, "status", *flags
        ).seconds
        for flags in _NARROWED
    }
    return {
        "events": site.sent.events,
        "channels": len(channels),
        "status, seconds": table.seconds,
        "status --json --top all, seconds": as_json.seconds,
    } | narrowed
