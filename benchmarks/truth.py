"""Each model's credit in the simulated worlds that log impressions, against the truth.

DARNN is slow to train, so each world's first seed trains the one that scores all five.
"""

from collections.abc import Iterator
from pathlib import Path
from statistics import mean

import numpy as np

from benchmarks.fitted import Fitted, fit_and_replay
from touchline.cli.tables import figure, print_table
from touchline.cli.tuning import tune_process
from touchline.offline.evaluation.truth import compare
from touchline.offline.simulation import IMPRESSION_WORLDS, simulate

SEEDS = range(5)
SHOP_USERS = 100_000  # its own size is the demo's
SHOWN = ("last_touch", "linear", "markov", "darnn", "incremental")


def run(directory: Path, _: int) -> None:
    tune_process()
    rows = []
    for world in IMPRESSION_WORLDS:
        runs = list(_measure_world(directory, world))
        means = {name: mean(each[name] for each in runs) for name in runs[0]}
        others = [
            v for k, v in means.items() if k.startswith("misplaced") and "incremental" not in k
        ]
        worst = max((each.get("misplaced incremental", 0) for each in runs), default=0)
        shares = [*(means.get(f"misplaced {model}") for model in SHOWN), worst or None]
        shares += [min(others, default=None), means.get("total error"), means["to ads"]]
        shares += [means["coverage"], means.get("bought incremental"), means.get("bought markov")]
        rows.append([world, *(figure(each, ".1%") for each in shares)])
        print(" ", *rows[-1], flush=True)
    header = [
        "world",
        *SHOWN,
        "its worst\nseed",
        "best\nother",
        "error in\ntotal",
        "credited\nto ads",
    ]
    print_table([*header, "coverage", "bought", "Markov\nbought"], rows)


def _measure_world(directory: Path, world: str) -> Iterator[dict[str, float]]:
    darnn = None
    for seed in SEEDS:
        simulation = simulate(world, users=SHOP_USERS if world == "shop" else None, seed=seed)
        fitted = fit_and_replay(simulation, directory, darnn)
        darnn = fitted.darnn
        yield _figures(fitted)


def _figures(fitted: Fitted) -> dict[str, float]:
    figures: dict[str, float] = {}
    summary, caused = fitted.summary, fitted.caused
    channels = [summary["channels"][name] for name in fitted.simulation.truth.channels]
    spend = np.array([channel["spend"] for channel in channels])
    best = compare(caused, caused, spend)["conversions_bought"]
    for model in channels[0]["models"]:
        found = compare(fitted.credited(model), caused, spend)
        if best:
            figures[f"misplaced {model}"] = found["misplaced_share"] or 0
            figures[f"bought {model}"] = (found["conversions_bought"] or 0) / best
            if model == "incremental":
                figures["total error"] = found["caused_by_ads_error"] or 0
    figures["coverage"] = fitted.coverage
    figures["to ads"] = fitted.credited().sum() / summary["conversions"]
    return figures
