"""Each model's credit in every simulated world, against the truth.

DARNN is slow to train, so each world's first seed trains the one that scores all five.
"""

from collections.abc import Iterator
from pathlib import Path
from statistics import mean

import numpy as np

from touchline.cli.tables import figure, print_table
from touchline.cli.tuning import tune_process
from touchline.models.bundle import ModelBundle
from touchline.models.incremental.fitting import fit_incremental
from touchline.offline.analysis.events import analyse
from touchline.offline.evaluation.truth import compare
from touchline.offline.replay.sources import open_source
from touchline.offline.simulation import WORLDS, Simulation, simulate
from touchline.offline.training.dataset import assemble
from touchline.offline.training.train import train_on
from touchline.streamer.settings import Settings
from touchline.streamer.totals.summary import Summary, View

SEEDS = range(5)
SHOP_USERS = 100_000  # its own size is the demo's
SETTINGS = Settings(features=("device", "segment"))
SHOWN = ("last_touch", "linear", "markov", "darnn", "incremental")


def run(directory: Path, _: int) -> None:
    tune_process()
    rows = []
    for world in WORLDS:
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
    model = None
    for seed in SEEDS:
        result = simulate(world, users=SHOP_USERS if world == "shop" else None, seed=seed)
        result.write(path := directory / "events.jsonl")
        with open_source([path], SETTINGS) as source:
            dataset = assemble(source, SETTINGS)
            if model is None:
                model = train_on(dataset, SETTINGS)
            else:
                fitted = fit_incremental(
                    dataset.journeys, dataset.end, negative_rate=dataset.negative_rate
                )
                model = ModelBundle(model.darnn, fitted, model.features, {})
            yield _figures(result, analyse(source, SETTINGS, model, View(), intervals=True).summary)


def _figures(result: Simulation, summary: Summary) -> dict[str, float]:
    figures: dict[str, float] = {}
    channels = [summary["channels"][name] for name in result.truth.channels]
    caused = np.array([effect.conversions for effect in result.truth.channels.values()])
    spend = np.array([channel["spend"] for channel in channels])
    best = compare(caused, caused, spend)["conversions_bought"]
    for model in channels[0]["models"]:
        credit = np.array([channel["models"][model]["conversions"] for channel in channels])
        found = compare(credit, caused, spend)
        if best:
            figures[f"misplaced {model}"] = found["misplaced_share"] or 0
            figures[f"bought {model}"] = (found["conversions_bought"] or 0) / best
            if model == "incremental":
                figures["total error"] = found["caused_by_ads_error"] or 0
    ours = [channel["models"]["incremental"] for channel in channels]
    low, high = np.array([each["intervals"]["conversions"] for each in ours]).T
    figures["coverage"] = float(((low <= caused) & (caused <= high)).mean())
    figures["to ads"] = sum(each["conversions"] for each in ours) / summary["conversions"]
    return figures
