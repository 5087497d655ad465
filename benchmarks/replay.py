"""`replay` of one JSON Lines file of 16 million events, in no order; and its other forms."""

import json
from dataclasses import replace
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.environments import python_with
from benchmarks.harness import COMMAND, Figures, Timed, report, require, timed
from benchmarks.traffic import Tally, shop
from scripts import tracked_shop

SQL_JOB = Path(__file__).with_name("toy") / "duckdb_job.py"
RATE = "events per second"
EVENTS, PIECE_USERS = 16_000_000, 100_000
TRACKED_USERS = 40_000  # about 420,000 records
OTHER_USERS = 400_000  # about two million events


def run(bench: Bench) -> None:
    with bench.folder() as folder:
        tally = _write(bench, file := folder / "events.jsonl")
        report(ours := [_measure(file, tally) for _ in range(bench.runs)])
        report([_beside(_measure_sql(file, tally), each, "Touchline") for each in ours], "DuckDB")
    _run_other_forms(bench)
    _run_exports(bench)


def _run_other_forms(bench: Bench) -> None:
    simulation = shop(bench.scaled(OTHER_USERS))
    tally = Tally().plus(simulation.events)
    with bench.folder() as folder:
        for suffix in ("jsonl", "csv", "parquet"):
            simulation.write(folder / f"events.{suffix}")
        forms: dict[str, tuple[str, *tuple[str | Path, ...]]] = {
            "CSV": ("events.csv",),
            "Parquet": ("events.parquet",),
            "--out": ("events.jsonl", "--out", "out"),
            "--model": ("events.jsonl", "--model", bench.model()),
        }
        report(
            plain := [_measure(folder / "events.jsonl", tally) for _ in range(bench.runs)],
            "JSON Lines",
        )
        for title, (name, *flags) in forms.items():
            report(
                [
                    _beside(_measure(folder / name, tally, *flags), each, "JSON Lines")
                    for each in plain
                ],
                title,
            )


def _run_exports(bench: Bench) -> None:
    hits, _ = tracked_shop.shop(bench.scaled(TRACKED_USERS))
    writers = {
        "segment": tracked_shop.segment,
        "snowplow": tracked_shop.snowplow_json,
        "ga4": tracked_shop.ga4,
    }
    with bench.folder() as folder:
        found = set()
        for name, write in writers.items():
            (folder / "export.jsonl").write_bytes(b"\n".join(map(write, hits)))
            command = COMMAND, "replay", "export.jsonl", "--json", f"--format={name}"
            runs = [timed(folder, {}, *command) for _ in range(bench.runs)]
            found |= {json.loads(each.printed)["conversions"] for each in runs}
            report(
                [{"records per second": len(hits) / each.seconds} for each in runs],
                f"--format {name}",
            )
    require(len(found) == 1, f"the formats give different numbers of orders: {found}")


def _beside(figures: Figures, other: Figures, name: str) -> Figures:
    return figures | {f"speed, over that of {name}": figures[RATE] / other[RATE]}


def _write(bench: Bench, path: Path) -> Tally:
    """Each piece is shuffled, spans all 60 days and has users of its own."""
    tally, wanted = Tally(), bench.scaled(EVENTS)
    with path.open("wb") as file:
        while missing := wanted - tally.events:
            piece = shop(min(PIECE_USERS, wanted), seed=tally.events)
            events = piece.events.head(missing).sample(fraction=1, shuffle=True, seed=0)
            file.write(b"\n".join([*replace(piece, events=events).records(), b""]))
            tally = tally.plus(events)
    return tally


def _measure(file: Path, tally: Tally, *flags: str | Path) -> Figures:
    replay = timed(file.parent, {}, COMMAND, "replay", file, "--json", *flags)
    tally.check(json.loads(replay.printed))
    return _figures(file, tally, replay)


def _measure_sql(file: Path, tally: Tally) -> Figures:
    job = timed(file.parent, {}, python_with("duckdb", "duckdb==2.0.1"), SQL_JOB, file)
    found = json.loads(job.printed)
    tally.check(found | {"events": {"accepted": found["events"]}})
    return _figures(file, tally, job)


def _figures(file: Path, tally: Tally, replay: Timed) -> Figures:
    return {
        "events": tally.events,
        "file, MB": file.stat().st_size / 1e6,
        RATE: tally.events / replay.seconds,
        "events per CPU second": tally.events / replay.cpu_seconds,
        "peak memory, MB": replay.peak_mb,
    }
