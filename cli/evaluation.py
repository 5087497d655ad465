"""Commands that compare the models and turn their credit into a budget."""

import logging
import re
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from touchline.cli import options as flag
from touchline.cli.setting_flags import EVENT_FILES, with_settings
from touchline.models.errors import UsageError

if TYPE_CHECKING:
    from touchline.streamer.settings import Settings

log = logging.getLogger(__name__)

_AMOUNT = re.compile(r"[0-9]{1,12}(\.[0-9]{1,2})?")


@with_settings(*EVENT_FILES, "device")
def evaluate(
    settings: "Settings",
    files: flag.Files,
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
    from touchline.offline.training.dataset import assemble

    chosen, effects = models_named(models), Truth.load(truth) if truth else None
    if out:  # before the minutes of training, in case it cannot be made
        out.mkdir(parents=True, exist_ok=True)
    with open_source(files, settings, flag.time_from(until, "--until", settings)) as source:
        dataset = assemble(source, settings, seed, preset)
    if effects:
        require_channels(effects, dataset.journeys)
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
        experiment, rules, against_truth(experiment, dataset, effects, rules) if effects else None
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
        write_evaluation_report(results, experiment.incremental, out)


@with_settings("redis", "namespace")
def budget(
    settings: "Settings",
    total: Annotated[str, Option(metavar="AMOUNT", help="The money to split.")],
    summary: Annotated[
        Path | None, Argument(help="A summary as JSON. Without one, the live totals.")
    ] = None,
    model: Annotated[
        str | None, Option(help="Whose credit to use; by default the most trusted one there.")
    ] = None,
    floor: Annotated[
        list[str] | None, Option(metavar="CHANNEL=AMOUNT", help="The least a channel gets.")
    ] = None,
    cap: Annotated[
        list[str] | None, Option(metavar="CHANNEL=AMOUNT", help="The most a channel gets.")
    ] = None,
    first_day: flag.FirstDay = None,
    last_day: flag.LastDay = None,
    as_json: flag.Json = False,
) -> None:
    """Split a budget over channels in proportion to their return."""
    from touchline.cli.evaluation_tables import print_plan
    from touchline.cli.tables import print_json
    from touchline.offline.budget.plan import Returns, plan_budget

    cents = _cents(total, "--total")
    floors, caps = _limits(floor, "--floor"), _limits(cap, "--cap")
    if not cents:
        raise UsageError("--total must be above 0")
    if summary and (first_day or last_day):
        raise UsageError(
            "--from and --to narrow the live totals; for a file, give them to `replay`"
        )
    if summary:
        returns = Returns.read(summary)
    else:
        view = flag.view_from(first_day, last_day, "channel")
        returns = Returns.live(settings, view)
    plan = plan_budget(returns, cents, model, floors, caps)
    if as_json:
        print_json(plan)
    else:
        print_plan(plan)
    for note in plan["notes"]:
        log.warning("%s", note)


def _cents(text: str, flag_name: str) -> int:
    if not _AMOUNT.fullmatch(text.strip()):
        raise UsageError(
            f"{flag_name} has the amount {text!r}; write one such as 25000 or 99.50, with no "
            "thousands mark, at most two decimals, and below a trillion"
        )
    return int(Decimal(text) * 100)


def _limits(given: list[str] | None, flag_name: str) -> dict[str, int]:
    limits = {}
    for each in given or ():
        name, _, amount = map(str.strip, each.rpartition("="))
        if not name:
            raise UsageError(f"{flag_name} is {each!r}; write CHANNEL=AMOUNT, such as search=500")
        if name in limits:
            raise UsageError(f"{flag_name} names {name!r} twice")
        limits[name] = _cents(amount, flag_name)
    return limits
