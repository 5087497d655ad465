"""The whole product on simulated traffic, in one command."""

import logging
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from touchline.cli import options as flag

log = logging.getLogger(__name__)

Users = Annotated[int, Option(help="How many people to simulate.")]


def demo(
    users: Users = 170_000,
    seed: flag.Seed = 0,
    out: Annotated[Path, Option(metavar="DIR", help="Where to write the report.")] = Path(
        "touchline-demo"
    ),
    as_json: flag.Json = False,
) -> None:
    """Simulate a shop with visits, spend and three holdout tests, and report. Needs no server."""
    from dataclasses import replace

    from touchline.cli.tables import print_json, print_summary
    from touchline.offline.analysis.events import analyse
    from touchline.offline.replay.sources import records_source
    from touchline.offline.report.page import FILE_NAME
    from touchline.offline.results import save_findings
    from touchline.offline.simulation import simulate
    from touchline.offline.spend.experiments import read_experiments
    from touchline.offline.training.train import train_from
    from touchline.streamer.settings import Settings
    from touchline.streamer.totals.summary import View

    shop = simulate("visits", users=users, seed=seed)
    out.mkdir(parents=True, exist_ok=True)  # before the training, in case it cannot be made
    log.info("simulated %s events", f"{len(shop.events):,}")
    source, settings = records_source(shop.records()), Settings(features=shop.features)
    assert shop.experiments is not None
    experiments = read_experiments(shop.experiments, settings)
    model = train_from(source, settings, seed, experiments=experiments)
    findings = analyse(source, settings, model, View(), keep_paths=True)
    save_findings(replace(findings, title="A simulated shop"), out)
    if as_json:
        print_json(findings.summary)
    else:
        print_summary(findings.summary)
    sys.stdout.flush()
    log.info("the report is at %s", (out / FILE_NAME).resolve())
