"""What PyMC-Marketing's marketing-mix model says that each channel of a simulation caused.

It gets all the help that an analyst could give it: the sale's dates, weekdays and a season.
"""

import json
import os
import subprocess
from pathlib import Path

import polars as pl

from benchmarks.environments import python_with
from benchmarks.harness import require
from touchline.offline.simulation import Simulation

REQUIREMENTS = ("pymc-marketing==0.19.2", "nutpie==0.16.8")
JOB = Path(__file__).with_name("pymc_job.py")
ONE_CORE = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")}


def peer_python() -> Path:
    """Of an environment of its own, which is made on first use."""
    return python_with("pymc-marketing", *REQUIREMENTS, python="3.12")


def pymc_marketing(simulation: Simulation, with_experiments: bool) -> dict[str, float]:
    """Each paid channel's conversions, as the posterior mean."""
    daily = _daily(simulation)
    channels = [name for name in simulation.truth.channels if daily[name].sum()]
    controls = _controls(simulation)
    task = {
        "daily": daily.with_columns(**controls).write_csv(),
        "channels": channels,
        "controls": list(controls),
        "lift_tests": _lift_tests(simulation, daily) if with_experiments else [],
    }
    finished = subprocess.run(
        [peer_python(), "-P", JOB],
        input=json.dumps(task),
        capture_output=True,
        text=True,
        env=os.environ | ONE_CORE,
    )
    require(not finished.returncode, f"PyMC-Marketing failed:\n{finished.stderr[-3000:]}")
    caused: dict[str, float] = json.loads(finished.stdout.splitlines()[-1])
    return dict.fromkeys(simulation.truth.channels, 0.0) | caused


def _daily(simulation: Simulation) -> pl.DataFrame:
    """Orders, and each channel's spend."""
    spend = {
        name: pl.col("cost").filter(pl.col("channel") == name).sum()
        for name in simulation.truth.channels
    }
    days = simulation.events.group_by(date=pl.col("timestamp").dt.date())
    return days.agg(orders=(pl.col("type") == "conversion").sum(), **spend).sort("date")


def _controls(simulation: Simulation) -> dict[str, pl.Expr]:
    day = pl.col("date")
    controls = {f"weekday_{number}": day.dt.weekday() == number for number in range(2, 8)}
    if simulation.sale:
        controls["sale"] = day.is_between(*simulation.sale)
    return {name: each.cast(pl.Float64) for name, each in controls.items()}


def _lift_tests(simulation: Simulation, daily: pl.DataFrame) -> list[dict[str, str | float]]:
    """It takes a test as a step on a day's response curve: here from no spend to a day on air."""
    assert simulation.experiments is not None, "this world has no experiments"
    tests: list[dict[str, str | float]] = []
    for channel, first, last, conversions, error in simulation.experiments.rows():
        on_air = daily.filter(pl.col("date").is_between(first, last), pl.col(channel) > 0)
        if days := len(on_air):
            tests.append(
                {
                    "channel": channel,
                    "x": 0.0,
                    "delta_x": float(on_air[channel].sum()) / days,
                    "delta_y": max(conversions, 0) / days,  # it refuses a negative lift
                    "sigma": error / days,
                }
            )
    return tests
