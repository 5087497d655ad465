"""The command that compares the models."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from touchline.cli import options as flag
from touchline.cli.setting_flags import EVENT_FILES, with_settings

if TYPE_CHECKING:
    from touchline.streamer.settings import Settings

log = logging.getLogger(__name__)


@with_settings(*EVENT_FILES, "device", "margin")
def evaluate(
    settings: Settings,
    files: flag.Files = None,
    spend: flag.Spend = None,
    experiments: flag.Experiments = None,
    until: flag.Until = None,
    seed: flag.Seed = 0,
    preset: flag.Preset = "default",
    models: Annotated[
        str | None, Option(metavar="A,B", help="The models to compare; all by default.")
    ] = None,
    truth: Annotated[
        Path | None, Option(metavar="FILE", help="True effects, to hold credit against.")
    ] = None,
    as_json: flag.Json = False,
    out: Annotated[Path | None, Option(metavar="DIR", help="Where to save the results.")] = None,
) -> None:
    """Compare the models on held-out users, by their predictions and by their budgets."""
    from touchline.cli.evaluation_tables import print_evaluation
    from touchline.cli.tables import print_json
    from touchline.models.rules import RuleOptions
    from touchline.offline.evaluation.experiment import models_named, run_experiment
    from touchline.offline.evaluation.results import results_of
    from touchline.offline.evaluation.truth import against_truth, require_channels
    from touchline.offline.replay.sources import open_source
    from touchline.offline.results import write_json
    from touchline.offline.simulation.truth import Truth
    from touchline.offline.spend.experiments import read_experiments
    from touchline.offline.training.dataset import assemble

    files, spend = flag.inputs(files, spend, settings)
    chosen, effects = models_named(models), Truth.load(truth) if truth else None
    if out:  # before the minutes of training, in case it cannot be made
        out.mkdir(parents=True, exist_ok=True)
    end, tests = flag.time_from(until, "--until", settings), read_experiments(experiments, settings)
    with open_source(files, settings, end, flag.daily_spend(spend)) as source:
        dataset = assemble(source, settings, seed, preset, tests)
    if effects:
        require_channels(effects, dataset)
    experiment = run_experiment(
        dataset,
        models=chosen,
        seed=seed,
        device=settings.device,
        preset=preset,
        direct_channels=settings.direct_channels,
    )
    rules = RuleOptions(settings.direct_channels, settings.click_lookback, settings.view_lookback)
    results = results_of(
        experiment,
        rules,
        against_truth(experiment, dataset, effects, rules) if effects else None,
        settings.margin,
    )
    if as_json:
        print_json(results)
    else:
        print_evaluation(results)
    for note in results["notes"]:
        log.warning("%s", note)
    if out:
        from touchline.offline.report.reports import write_evaluation_report

        write_json(results, out / "evaluation.json")
        write_evaluation_report(
            results | {"currency": settings.currency}, experiment.incremental, out
        )
