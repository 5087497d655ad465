"""`train`, from the start of the process to its end: reading, `incremental`, DARNN and saving."""

import json
import math
from collections.abc import Mapping
from pathlib import Path

import torch

from benchmarks.bench import Bench
from benchmarks.harness import COMMAND, Figures, report, require, timed, touchline
from benchmarks.traffic import FEATURES, shop, written
from touchline.models.catalog import LEARNED_MODELS
from touchline.models.model_files import MANIFEST
from touchline.streamer.events.event import UNSCORED
from touchline.streamer.settings import CRITEO_FEATURES

CRITEO = Path(__file__).parents[2] / "shared/data/criteo_slice.csv.gz"
CRITEO_END = ("--until", "2017-12-01T00:00:00Z")
USERS = 98_000  # about 500,000 events
FEWEST_USERS = 5_000  # fewer have too few conversions to learn from


def run(bench: Bench) -> None:
    with bench.folder() as folder:
        unseen = written(shop(FEWEST_USERS, seed=3), folder / "unseen.jsonl")
        for users in (USERS, 10 * USERS):
            history = written(shop(bench.scaled(users, FEWEST_USERS)), folder / "history.jsonl")
            for device in ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]:
                settings = {**FEATURES, "device": device}
                runs = [_measure(folder, settings, history.file) for _ in range(bench.runs)]
                _check(folder, unseen.file)
                report(runs, f"the shop, {len(history.events):,} events, device {device}")
        if CRITEO.exists():
            features = {"features": ",".join(CRITEO_FEATURES), "device": "cpu"}
            runs = [_measure(folder, features, CRITEO, *CRITEO_END) for _ in range(bench.runs)]
            _check(folder, CRITEO)
            report(runs, "the Criteo slice")
        else:
            print(f"  the Criteo slice: skipped, as there is no {CRITEO}")


def _measure(folder: Path, settings: Mapping[str, str], *arguments: str | Path) -> Figures:
    train = timed(folder, settings, COMMAND, "train", *arguments, "--out=model")
    trained = json.loads((folder / "model" / MANIFEST).read_text())["metadata"]
    return {
        "journeys that DARNN was given": trained["journeys"],
        "seconds": train.seconds,
        "CPU seconds": train.cpu_seconds,
        "peak memory, MB": train.peak_mb,
    }


def _check(folder: Path, events: Path) -> None:
    """One seed gives one model, so the last run's stands for all."""
    summary = json.loads(touchline(folder, {}, "replay", events, "--model=model", "--json"))
    scored = [each["models"] for name, each in summary["channels"].items() if name != UNSCORED]
    for model in LEARNED_MODELS:
        credited = sum(each[model]["conversions"] for each in scored)
        is_whole = math.isclose(credited, summary["conversions"], rel_tol=1e-6)
        require(is_whole, f"{model} credits {credited} of {summary['conversions']} conversions")
