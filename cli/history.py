"""Commands that read a history and need no server."""

import logging
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from touchline.cli import options as flag
from touchline.cli.setting_flags import EVENT_FILES, with_settings

if TYPE_CHECKING:
    from touchline.streamer.settings import Settings

log = logging.getLogger(__name__)


@with_settings(*EVENT_FILES, "device", "margin")
def replay(
    settings: Settings,
    files: flag.Files,
    model: Annotated[Path | None, Option(metavar="DIR", help="A model made by `train`.")] = None,
    out: flag.Out = None,
    until: flag.Until = None,
    spend: flag.Spend = None,
    as_json: flag.Json = False,
    first_day: flag.FirstDay = None,
    last_day: flag.LastDay = None,
    by: flag.By = "channel",
    models: flag.Models = None,
    order: flag.Order = None,
    intervals: Annotated[
        bool, Option("--intervals", help="Add a 90% interval to each channel's figures.")
    ] = False,
    tables: flag.Tables = "csv",
) -> None:
    """Run the engine over files, with no server."""
    from dataclasses import replace

    from touchline.cli.tables import chosen_models, print_json, print_summary
    from touchline.models.bundle import ModelBundle
    from touchline.offline.analysis.events import analyse
    from touchline.offline.history.loading import Spend
    from touchline.offline.replay.feed_files import open_output
    from touchline.offline.replay.sources import open_source
    from touchline.offline.results import save_findings

    if out:
        flag.protect_inputs(files, spend, out)
    shown = chosen_models(models)
    view = replace(flag.view_from(first_day, last_day, by), order=flag.order_from(order))
    bundle = ModelBundle.load(model, settings.device) if model else None
    settings = settings.keeping(bundle.features if bundle else ())
    end = flag.time_from(until, "--until", settings)
    spent = Spend(flag.spend_files(spend), needs_days=bool(first_day or last_day or by == "day"))
    with (
        open_source(files, settings, end, spent) as source,
        open_output(out) if out else nullcontext() as sink,
    ):
        findings = analyse(
            source,
            settings,
            bundle,
            view,
            intervals=intervals,
            shapley="shapley" in (shown or ()),
            keep_paths=bool(out),
            sink=sink,
        )
    if out:
        save_findings(findings, out, tables)

    if as_json:
        print_json(findings.summary)
    else:
        print_summary(findings.summary, shown)
