"""The command that shows the live summary."""

import logging
import sys
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Annotated
from zoneinfo import ZoneInfo

from typer import Option

from touchline.cli import options as flag
from touchline.cli.live import stop_on_signals
from touchline.cli.setting_flags import with_settings
from touchline.models.errors import UsageError

if TYPE_CHECKING:
    from touchline.streamer.settings import Settings
    from touchline.streamer.totals.summary import Summary

log = logging.getLogger(__name__)

_LINES_AROUND_ROWS = 9  # besides the footnotes


@with_settings("kafka", "redis", "namespace", "margin")
def status(
    settings: Settings,
    as_json: flag.Json = False,
    first_day: flag.FirstDay = None,
    last_day: flag.LastDay = None,
    by: flag.By = None,
    conversion: flag.Conversion = None,
    credit_day: flag.CreditDay = "conversion",
    compare: flag.Compare = False,
    top: flag.Top = None,
    models: flag.Models = None,
    out: flag.Out = None,
    tables: flag.Tables = "csv",
    watch: Annotated[bool, Option("--watch", help="Keep refreshing, until Ctrl-C.")] = False,
    every: Annotated[
        str | None, Option(metavar="DURATION", help="The pause of --watch; 2s by default.")
    ] = None,
) -> None:
    """Show the live summary."""
    from touchline.cli.tables import chosen_models, print_json, print_summary
    from touchline.models.journeys import SECOND
    from touchline.streamer.namespace.status import StatusReader
    from touchline.streamer.totals.summary import summarise, warn_of_gaps

    shown = chosen_models(models)
    view = flag.view_from(first_day, last_day, by, conversion, credit_day, compare, top)
    if every and not watch:
        raise UsageError("--every is the pause of --watch; give both")
    seconds = flag.duration_from(every or "2s", "--every") / SECOND
    if seconds <= 0:
        raise UsageError("--every must be above 0")
    reader = StatusReader(settings)

    def refresh() -> None:
        reading = reader.read(view, all_days=bool(out))
        summary = reading.summary
        now = datetime.now(ZoneInfo(settings.timezone))
        title = f"{settings.namespace} at {now:%Y-%m-%d %H:%M:%S %Z}"
        if not watch:
            warn_of_gaps(summary)
        if out:
            from touchline.offline.analysis.findings import Findings
            from touchline.offline.results import save_findings

            findings = Findings(
                summary,
                reading.chain,
                view=reading.view,
                title=f"Live totals of {title}",
                totals=reading.totals,
                effects=reading.effects,
                summarised=lambda view: summarise(reading.totals, view, reading.effects),
            )
            save_findings(findings, out, tables)
        if as_json:
            print_json(summary, one_line=watch)
        elif watch:
            _redraw(title, summary, shown)
        else:
            print_summary(summary, shown)

    if watch:
        _repeat(refresh, seconds)
    else:
        refresh()


def _repeat(refresh: Callable[[], None], seconds: float) -> None:
    from touchline.streamer.stores.base import StoreUnavailable

    stop = stop_on_signals()
    while not stop.is_set():
        try:
            refresh()
        except StoreUnavailable as problem:
            log.warning("not refreshed: %s", problem)
        stop.wait(seconds)


def _redraw(title: str, summary: Summary, models: Sequence[str] | None) -> None:
    """A terminal is cleared and gets the rows that fit. A file or a pipe gets them all."""
    from rich.console import Console

    from touchline.cli.footnotes import footnotes
    from touchline.cli.tables import print_summary

    screen = Console()
    screen.clear()
    print(f"{title}\n")
    room = screen.height - _LINES_AROUND_ROWS - len([*footnotes(summary)])
    print_summary(summary, models, max(room, 1) if screen.is_terminal else None)
    print("lag: unknown, since Kafka is out of reach\n" if summary["lag"] is None else "")
    sys.stdout.flush()
