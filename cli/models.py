"""Commands that make and serve the learned models."""

import logging
import signal
import sys
import time
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from touchline.cli import options as flag
from touchline.cli.setting_flags import EVENT_FILES, with_settings
from touchline.models.errors import TouchlineError, UsageError

if TYPE_CHECKING:
    from touchline.offline.training.retraining import Verdict
    from touchline.streamer.settings import Settings

log = logging.getLogger(__name__)

registry = Typer(help="The models that workers score with.", no_args_is_help=True)

History = Annotated[list[Path] | None, Argument(help="Event files or recordings.")]


@with_settings(*EVENT_FILES, "device", "kafka", "namespace")
def train(
    settings: Settings,
    out: Annotated[Path, Option(metavar="DIR", help="Where to save the model.")],
    files: History = None,
    topic: Annotated[bool, Option("--topic", help="Read the input topic, not files.")] = False,
    spend: flag.Spend = None,
    experiments: flag.Experiments = None,
    until: flag.Until = None,
    seed: flag.Seed = 0,
    preset: flag.Preset = "default",
) -> None:
    """Train the learned models on a history."""
    if files and topic:
        raise UsageError("give the files to train on, or --topic, but not both")
    if not topic:
        files, spend = flag.inputs(files, spend, settings)
    from touchline.offline.replay.sources import open_source, open_topic
    from touchline.offline.spend.experiments import read_experiments
    from touchline.offline.tables.project import project_files
    from touchline.offline.training.train import train_from

    end = flag.time_from(until, "--until", settings)
    spend = spend or list(map(str, project_files(settings, "spend") if topic else ()))
    spent, tests = flag.daily_spend(spend), read_experiments(experiments, settings)
    opener = partial(open_source, files) if files else open_topic
    with opener(settings, until=end, spend=spent) as source:
        model = train_from(source, settings, seed, preset, tests)
    model.save(out)
    print(f"saved model {model.version} in {out}")
    log.info("`touchline model effects %s` shows what it assumed and found", out)


@with_settings(*EVENT_FILES, "device", "kafka", "redis", "namespace")
def retrain(
    settings: Settings,
    files: History = None,
    every: Annotated[str | None, Option(metavar="1d", help="Repeat, with this pause.")] = None,
    window: Annotated[str, Option(help="Read what arrived in the topic this recently.")] = "60d",
    spend: flag.Spend = None,
    experiments: flag.Experiments = None,
    until: flag.Until = None,
    seed: flag.Seed = 0,
    as_json: flag.Json = False,
) -> None:
    """Train on the input topic's recent history, or on files. Activate the result if better."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # so that temporary files are removed

    from touchline.offline.replay.sources import open_source, open_topic
    from touchline.offline.spend.experiments import read_experiments
    from touchline.offline.tables.project import project_files
    from touchline.offline.training import retraining

    pause = None if every is None else flag.duration_from(every, "--every")
    end, recent = flag.time_from(until, "--until", settings), flag.duration_from(window, "--window")
    opener = partial(open_source, files) if files else partial(open_topic, window=recent)
    while True:
        try:
            # Looked for anew each time, since exports keep coming.
            spent = spend or list(map(str, project_files(settings, "spend")))
            history = partial(opener, until=end, spend=flag.daily_spend(spent))
            tests = read_experiments(experiments, settings)  # anew, in case one was added
            _print_verdict(retraining.retrain(history, settings, seed, tests), as_json)
        except TouchlineError as error:
            if pause is None or isinstance(error, UsageError):
                raise
            log.warning("%s. Trying again in %s", str(error).rstrip("."), every)
        if pause is None:
            return
        time.sleep(pause / 1e6)


def _print_verdict(verdict: Verdict, as_json: bool) -> None:
    from touchline.cli.tables import print_json

    if as_json:
        print_json(verdict)
        return
    if verdict.previous:
        print(
            f"log-loss on {verdict.journeys:,} unseen journeys: {verdict.candidate_log_loss:.4f} "
            f"for the new DARNN, {verdict.previous_log_loss:.4f} for that of {verdict.previous}"
        )
        for name, judged in verdict.models.items():
            print(f"{name} is {'replaced' if judged.replaced else 'kept'}: {judged.reason}")
    kept = f"the new model is not clearly better; model {verdict.previous} stays active"
    print(f"model {verdict.candidate} is active" if verdict.activated else kept, flush=True)


@registry.command()
@with_settings("redis", "namespace")
def push(
    settings: Settings,
    directory: Annotated[Path, Argument(help="A model made by `train`.")],
) -> None:
    """Make a model the active one. Workers switch without a restart."""
    from touchline.models.bundle import ModelBundle
    from touchline.streamer.namespace.registry import Registry

    models = Registry.connect(settings)
    model = ModelBundle.load(directory, "cpu")
    models.push(model)
    print(f"model {model.version} is active")


@registry.command()
@with_settings("kafka", "redis", "namespace")
def rescore(settings: Settings) -> None:
    """Credit the stored conversions with the active model, and publish them as revisions."""
    from touchline.streamer.kafka.admin import Admin
    from touchline.streamer.namespace import rescoring
    from touchline.streamer.namespace.fingerprint import Namespace
    from touchline.streamer.namespace.registry import Registry

    if not (versions := Registry.connect(settings).history()):
        raise TouchlineError("no model is active; push one with `touchline model push DIR`")
    count = rescoring.rescore(Namespace.connect(settings), Admin(settings), versions[0])
    print(f"rescored {count:,} conversions with model {versions[0]}")


@registry.command()
def effects(
    directory: Annotated[Path, Argument(help="A model made by `train`.")],
    as_json: flag.Json = False,
) -> None:
    """Show what `incremental` has learned: each campaign's effect, and what it rests on."""
    from touchline.cli.evaluation_tables import print_estimates
    from touchline.cli.tables import print_json, print_table
    from touchline.models.bundle import ModelBundle

    model = ModelBundle.load(directory, "cpu")
    curves, estimates = model.incremental.curves(), model.effects.by_line() if model.effects else []
    if as_json:
        print_json(curves | {"estimates": estimates})
        return
    if estimates:
        print_estimates(estimates)
    if not curves["channels"]:
        return
    shown = [at for at, day in enumerate(curves["days"]) if day in (0.25, 1, 2, 3, 5, 7, 10, 14)]
    print("\nConversions a day that 1,000 touches add, by their age in days\n")
    print_table(
        ["channel", *(f"{curves['days'][at]:g}" for at in shown)],
        (
            [f"{channel}, {kind}", *(f"{1000 * curve[at]:.2f}" for at in shown)]
            for channel, kinds in sorted(curves["channels"].items())
            for kind, curve in kinds.items()
        ),
    )


@registry.command("list")
@with_settings("redis", "namespace")
def list_models(settings: Settings, as_json: flag.Json = False) -> None:
    """Show the stored models, the active one first."""
    from touchline.cli.tables import figure, print_json, print_table
    from touchline.streamer.namespace.registry import Registry

    models = Registry.connect(settings).listing()
    if as_json:
        print_json([model._asdict() for model in models])
        return
    rows = [
        [
            *(version, status.replace("_", " "), pushed_at, facts.get("history_end", "-")[:10]),
            *(figure(facts.get("conversions"), ","), ",".join(features) or "-"),
        ]
        for version, status, pushed_at, features, facts in models
    ]
    print_table(["version", "status", "pushed", "history to", "conversions", "features"], rows)


@registry.command()
@with_settings("redis", "namespace")
def rollback(
    settings: Settings,
    version: Annotated[str | None, Argument(help="By default, the one before.")] = None,
) -> None:
    """Make an earlier model the active one again."""
    from touchline.streamer.namespace.registry import Registry

    models = Registry.connect(settings)
    print(f"model {models.roll_back(version)} is active")
