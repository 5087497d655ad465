"""The report of a year with 50 channels and 2,000 campaigns, each of which spends every day."""

import json
import time
from collections.abc import Callable
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
from playwright.sync_api import Browser

from benchmarks.bench import Bench
from benchmarks.harness import COMMAND, Figures, report, require, timed
from scripts.browser import chromium, load, settled, visit

DAYS, CHANNELS, CAMPAIGNS, USERS, TOUCHES_EACH = 365, 50, 2000, 300_000, 4
MOST_MB, MOST_SECONDS = 10, 2
_START = date(2026, 1, 1)


def run(bench: Bench) -> None:
    with bench.folder() as folder, chromium() as browser:
        write_year(folder, bench.scaled(USERS), bench.scaled(CAMPAIGNS, CHANNELS))
        flags = "--spend", "spend.parquet", "--out", "out"
        replay = timed(folder, {}, COMMAND, "replay", "events.parquet", *flags)
        runs = [_measure(browser, folder / "out") for _ in range(bench.runs)]
        report([each | {"replay --out, seconds": replay.seconds} for each in runs])
        print(f"    the targets are {MOST_MB} MB, and {MOST_SECONDS} seconds to open")


def write_year(folder: Path, users: int, campaigns: int) -> None:
    """A third of the users buy."""
    rng, campaign = np.random.default_rng(0), pl.col("campaign")
    names = {
        "channel": pl.format("channel {}", campaign % CHANNELS),
        "campaign": pl.format("Prospecting - Lookalike - Region {}", campaign),
    }
    day, number = np.divmod(np.arange(DAYS * campaigns), campaigns)
    costs = rng.integers(100, 9000, len(day)) / 100
    spend = pl.DataFrame({"day": day + (_START - date(1970, 1, 1)).days, "campaign": number})
    spend = spend.with_columns(pl.col("day").cast(pl.Date), cost=costs, **names)
    spend.write_parquet(folder / "spend.parquet")

    user, step = np.divmod(np.arange(users * (TOUCHES_EACH + 1)), TOUCHES_EACH + 1)
    start = rng.uniform(0, DAYS - TOUCHES_EACH, users)[user] + spend["day"].to_physical()[0]
    is_order = pl.lit(step == TOUCHES_EACH)
    pl.DataFrame({"user": user, "campaign": rng.integers(campaigns, size=len(user))}).select(
        user_id=pl.format("u{}", "user"),
        timestamp=((start + step) * 86_400).astype(np.int64),
        type=pl.when(is_order).then(pl.lit("conversion")).otherwise(pl.lit("click")),
        value=pl.when(is_order).then(pl.lit(rng.integers(500, 90_000, len(user)) / 100)),
        **{name: pl.when(~is_order).then(text) for name, text in names.items()},
    ).filter((step < TOUCHES_EACH) | (user % 3 == 0)).write_parquet(folder / "events.parquet")


def _measure(browser: Browser, out: Path) -> Figures:
    file, blank = out / "report.html", out / "blank/report.html"
    blank.parent.mkdir(exist_ok=True)
    blank.touch()
    with visit(browser, blank) as (page, problems):  # so that making a window is not timed
        figures, started = {"page, MB": file.stat().st_size / 1e6}, time.monotonic()
        load(page, file)
        figures["to open, with the explorer drawn, seconds"] = time.monotonic() - started
        conversions = json.loads((out / "summary.json").read_text())["conversions"]
        require(f"{conversions:,}" in page.inner_text("#totals"), "the page has other totals")
        steps: dict[str, Callable[[], object]] = {
            "another period": lambda: page.select_option("#period", label="Last 90 days"),
            "another model": lambda: page.select_option("#model", "time_decay"),
            "a channel's campaigns": lambda: page.select_option("#channel", "channel 7"),
        }
        for name, step in steps.items():
            started = time.monotonic()
            step()
            settled(page)
            figures[f"{name}, seconds"] = time.monotonic() - started
        require(not problems, f"the page has errors: {problems}")
        require("Region" in page.inner_text("#rows"), "no campaign is shown")
    return figures
