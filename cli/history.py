"""Commands that read a history and need no server."""

import logging
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from touchline.cli import options as flag
from touchline.cli.setting_flags import EVENT_FILES, with_settings

if TYPE_CHECKING:
    from touchline.streamer.settings import Settings

log = logging.getLogger(__name__)

_WARNED_OF = ("rejected", "spend_without_visits")  # as the files are read
_GRAVE, _MOST_FINDINGS = 0.1, 3


@with_settings(*EVENT_FILES, "device", "margin")
def replay(
    settings: Settings,
    files: flag.Files = None,
    model: Annotated[Path | None, Option(metavar="DIR", help="A model made by `train`.")] = None,
    out: flag.Out = None,
    until: flag.Until = None,
    spend: flag.Spend = None,
    as_json: flag.Json = False,
    first_day: flag.FirstDay = None,
    last_day: flag.LastDay = None,
    by: flag.By = None,
    conversion: flag.Conversion = None,
    credit_day: flag.CreditDay = "conversion",
    compare: flag.Compare = False,
    top: flag.Top = None,
    models: flag.Models = None,
    order: flag.Order = None,
    intervals: Annotated[
        bool, Option("--intervals", help="Add a 90% interval to each channel and campaign.")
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
    from touchline.streamer.totals.credit_table import Layout

    files, spend = flag.inputs(files, spend, settings)
    if out:
        flag.protect_inputs(files, spend, out)
    shown = chosen_models(models)
    view = flag.view_from(first_day, last_day, by, conversion, credit_day, compare, top)
    view = replace(view, order=flag.order_from(order))
    bundle = ModelBundle.load(model, settings.device) if model else None
    settings = settings.keeping(bundle.features if bundle else ())
    layout = Layout.of(bundle.models if bundle else (), settings.features)
    end = flag.time_from(until, "--until", settings)
    spent = Spend(flag.spend_files(spend), view.needs_days)
    with (
        open_source(files, settings, end, spent) as source,
        open_output(out, layout, tables) if out else nullcontext() as sink,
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
    _warn_of_the_worst(findings.check["findings"] if findings.check else [])
    if out:
        save_findings(findings, out, tables)

    if as_json:
        print_json(findings.summary)
    else:
        print_summary(findings.summary, shown)


def _warn_of_the_worst(findings: list[dict[str, Any]]) -> None:
    grave = [
        each for each in findings if each["share"] >= _GRAVE and each["code"] not in _WARNED_OF
    ]
    for each in grave[:_MOST_FINDINGS]:
        log.warning("%s", each["problem"])
    if grave:
        log.info("`touchline check`, with the same files, says what to do")
