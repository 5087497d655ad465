"""Each model's credit in the simulated worlds that log impressions, against the truth.

DARNN is slow to train, so each world's first seed trains the one that scores all five.
"""

from pathlib import Path
from statistics import mean

import numpy as np

from benchmarks.fitted import Case, Fitted, Fitter
from touchline.cli.tables import figure, print_table
from touchline.cli.tuning import tune_process
from touchline.offline.evaluation.truth import compare
from touchline.offline.simulation import IMPRESSION_WORLDS

SEEDS = range(100, 105)  # which no choice in the model was made on
SHOP_USERS = 100_000  # its own size is the demo's
SHOWN = ("last_touch", "linear", "markov", "darnn", "incremental")


def run(directory: Path, _: int) -> None:
    tune_process()
    rows = []
    for world in IMPRESSION_WORLDS:
        with Fitter(directory) as fitter:
            case = Case(world, SHOP_USERS if world == "shop" else None)
            runs = list(map(_figures, fitter.fit(case, SEEDS)))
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
