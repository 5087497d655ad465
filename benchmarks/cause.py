"""`incremental` and `budget` in the worlds that log only visits and spend, against the truth.

The seeds are ones that no choice in the model was made on.
"""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from benchmarks.fitted import Case, Fitted, Fitter
from benchmarks.pymc_peer import peer_python, pymc_marketing
from touchline.cli.tables import figure, print_table
from touchline.cli.tuning import tune_process
from touchline.offline.budget.plan import plan_budget
from touchline.offline.simulation import IMPRESSION_WORLDS, WORLDS, simulate

SEEDS, FEWER_SEEDS, PEER_SEEDS = range(100, 110), range(100, 106), range(100, 104)
ORDINARY = "visits"
_MAX_CHANGE = 0.3
_HEADER = [
    *("world", "last touch's\nerror", "error", "its worst\nseed", "error in\ntotal", "coverage"),
    *("on a prior\nalone", "said to\npay back", "longest fit,\nCPU seconds"),
]


def run(directory: Path, _: int) -> None:
    tune_process()
    cases = [
        Case(ORDINARY, None, masked, tested) for masked in (False, True) for tested in (False, True)
    ]
    cases += [Case(world) for world in WORLDS if world not in (ORDINARY, *IMPRESSION_WORLDS)]
    darnn, rows, budgets = None, [], []
    with Fitter(directory) as fitter:
        for case in cases:
            runs = fitter.fit(case, SEEDS if case.world == ORDINARY else FEWER_SEEDS, darnn)
            darnn = runs[0].darnn  # any will do, since its credit is not looked at
            name = case.world + ", names masked" * case.is_masked + ", three tests" * case.is_tested
            rows.append([name, *_accuracy(runs)])
            print(" ", *rows[-1], flush=True)
            if case.world == ORDINARY and not case.is_masked:
                budgets.append([name, *_budget(runs)])
    print_table(_HEADER, rows)
    print()
    header = ["budget", "gain", "of the best, with\nthe same holds", "of the best, with\nall free"]
    print_table([*header, "seeds that\nlose", "its interval\nholds"], budgets)


def run_peer(directory: Path, _: int) -> None:
    tune_process()
    peer_python()  # once, and not in each thread
    darnn, rows = None, []
    for is_tested in (False, True):
        with Fitter(directory) as fitter:
            runs = fitter.fit(Case(ORDINARY, is_tested=is_tested), PEER_SEEDS, darnn)
        darnn, simulations = runs[0].darnn, [simulate(ORDINARY, seed=seed) for seed in PEER_SEEDS]
        with ThreadPoolExecutor(os.cpu_count()) as threads:  # each waits for a process on one core
            peers = list(threads.map(pymc_marketing, simulations, repeat(is_tested)))
        errors = []
        for ours, theirs in zip(runs, peers, strict=True):
            credited = np.array([theirs[name] for name in ours.simulation.truth.channels])
            errors.append([_error(each, ours.caused) for each in (ours.credited(), credited)])
            print(" ", *(f"{each:.0%}" for each in errors[-1]), flush=True)
        name = "three tests" if is_tested else "visits and spend"
        rows.append([name, *(f"{each:.0%}" for each in np.mean(errors, axis=0))])
    print_table(["error", "incremental", "PyMC-Marketing"], rows)


def _error(credited: np.ndarray, caused: np.ndarray) -> float:
    return float(np.abs(credited - caused).sum() / caused.sum())


def _accuracy(runs: Sequence[Fitted]) -> list[str]:
    shares: list[float | None] = [None] * 4
    if runs[0].caused.any():
        errors = [_error(each.credited(), each.caused) for each in runs]
        shares = [
            float(np.mean([_error(each.credited("last_touch"), each.caused) for each in runs])),
            float(np.mean(errors)),
            max(errors),
            float(np.mean([abs(each.credited().sum() / each.caused.sum() - 1) for each in runs])),
        ]
    figures = [channel for each in runs for channel in each.figures()]
    shares += [
        float(np.mean([each.coverage for each in runs])),
        float(np.mean([each["evidence"] == "prior" for each in figures])),
        float(np.mean([each["verdict"] == "pays_back" for each in figures])),
    ]
    return [*(figure(each, ".0%") for each in shares), f"{max(each.seconds for each in runs):.1f}"]


def _budget(runs: Sequence[Fitted]) -> list[str]:
    """Gains are in true caused value, as shares of what the past spend caused."""
    gains, holds = [], []
    for each in runs:
        plan, value = plan_budget(each.summary), each.simulation.caused_value
        rows = {name: row for name, row in plan["channels"].items() if row["spend"]}
        gain = value({name: row["budget"] / row["spend"] for name, row in rows.items()}) - value({})
        spend = {name: row["spend"] for name, row in rows.items()}
        moved = {name: row["spend"] for name, row in rows.items() if row["limit"] != "held"}
        gains.append(np.array([gain, _best_gain(each, moved), _best_gain(each, spend)]) / value({}))
        low, high = plan["gain"]["interval"] if plan["gain"] else (0, 0)
        holds.append(low <= gain <= high)
    gain, held, free = np.mean(gains, axis=0)
    losses = sum(each[0] < 0 for each in gains)
    shares = [f"{gain:.1%}", f"{gain / held:.0%}", f"{gain / free:.0%}"]
    return [*shares, f"{losses} of {len(runs)}", f"{sum(holds)} of {len(runs)}"]


def _best_gain(fitted: Fitted, spend: dict[str, float]) -> float:
    """Of one who knows the true curves, and moves money among these channels within the limit."""
    if len(spend) < 2:
        return 0.0
    value, shares = (
        fitted.simulation.caused_value,
        np.array([*spend.values()]) / sum(spend.values()),
    )
    found = minimize(
        lambda multiples: -100 * value(dict(zip(spend, multiples, strict=True))) / value({}),
        np.ones(len(spend)),
        method="SLSQP",
        bounds=[(1 - _MAX_CHANGE, 1 + _MAX_CHANGE)] * len(spend),
        constraints={"type": "eq", "fun": lambda multiples: shares @ multiples - 1},
    )
    return value(dict(zip(spend, found.x, strict=True))) - value({})
