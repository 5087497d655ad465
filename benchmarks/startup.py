"""Short commands, from the start of the process to its end."""

import json
import time
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.deployment import deployed
from benchmarks.harness import COMMAND, Figures, report, require, timed
from benchmarks.paths import JOURNEYS, random_paths
from benchmarks.traffic import shop, written

CHANNELS, FEW_JOURNEYS = 20, 1000


def run(bench: Bench) -> None:
    with bench.folder() as folder:
        conversions = {}
        for rows in (FEW_JOURNEYS, bench.scaled(JOURNEYS)):
            table = random_paths(rows, CHANNELS)
            table.write_csv(folder / f"{rows}.csv")
            conversions[rows] = int(table["total_conversions"].sum())
        report([_measure(folder, conversions) for _ in range(bench.runs)])
        events = written(shop(FEW_JOURNEYS), folder / "all.jsonl").sliced(
            0, 1000, folder / "few.jsonl"
        )
        replays = [timed(folder, {}, COMMAND, "replay", events.file) for _ in range(1 + bench.runs)]
        report([{"replay of 1,000 rows, seconds": each.seconds} for each in replays[1:]])
    report([_start_workers(bench) for _ in range(bench.runs)])


def _start_workers(bench: Bench) -> Figures:
    """Until it has its partitions, which includes loading a model and the engine's loops."""
    figures = {}
    with bench.folder() as cache:
        for name in ("a worker with nothing compiled, seconds", "a worker after that, seconds"):
            with deployed(bench, bench.model()) as site:
                started = time.monotonic()
                with site.workers(1, ("env", f"NUMBA_CACHE_DIR={cache}", COMMAND)):
                    figures[name] = time.monotonic() - started
    return figures


def _measure(folder: Path, conversions: dict[int, int]) -> Figures:
    usage = timed(folder, {}, COMMAND, "--help")
    require("replay" in usage.printed, "the help lists no commands")
    figures = {"--help, seconds": usage.seconds}
    for rows, expected in conversions.items():
        paths = timed(folder, {}, COMMAND, "paths", f"{rows}.csv", "--json")
        channels = json.loads(paths.printed)["channels"].values()
        credited = sum(each["models"]["markov"]["conversions"] for each in channels)
        require(round(credited) == expected, f"{credited} of {expected} conversions are credited")
        figures[f"paths on {rows:,} rows, seconds"] = paths.seconds
        figures[f"paths on {rows:,} rows, peak MB"] = paths.peak_mb
    return figures
