"""A history's summary, with the parts that only a replay can add."""

import logging
from functools import partial

from touchline.models.bundle import ModelBundle
from touchline.models.catalog import CAUSAL_MODEL
from touchline.models.errors import TouchlineError, some
from touchline.models.markov.chain import MAX_ORDER, Chain
from touchline.offline.analysis.checking import Check, check_data
from touchline.offline.analysis.findings import Findings
from touchline.offline.analysis.path_collector import PathCollector
from touchline.offline.analysis.paths import add_shapley
from touchline.offline.replay.cohort_run import Sink
from touchline.offline.replay.run import replay, warn_of_rejects
from touchline.offline.replay.sources import Source
from touchline.streamer.columnar.journeys import JourneyTable
from touchline.streamer.engine.engine import Observer
from touchline.streamer.settings import Settings
from touchline.streamer.totals.summary import (
    Summary,
    View,
    describe_rejects,
    summarise_with_chain,
    warn_of_gaps,
)

log = logging.getLogger(__name__)


def analyse(
    source: Source,
    settings: Settings,
    model: ModelBundle | None,
    view: View,
    *,
    intervals: bool = False,
    shapley: bool = False,
    keep_paths: bool = False,
    sink: Sink | None = None,
) -> Findings:
    """Each option looks at every journey once more, which takes time."""
    view = view.under(settings)
    if shapley and view.on_touch_day:
        log.warning("shapley credits no touch, so it is left out on the touch's day")
    if view.order:
        counted_at = MAX_ORDER if view.order == "auto" else view.order
        settings = settings.model_copy(update={"markov_order": counted_at})
    collector = PathCollector(settings.timezone, view) if shapley or keep_paths else None
    observers: list[Observer] = [collector.add] if collector else []
    if intervals:
        from touchline.offline.analysis.intervals import Intervals  # scipy is slow to import

        observers.append((resampler := Intervals(settings, view)).add)

    def observe(journeys: JourneyTable) -> None:
        for observer in observers:
            observer(journeys)

    run = replay(
        source,
        settings,
        model,
        sink=sink,
        on_journeys=observe if observers else None,
        conversion=view.conversion,
    )
    totals, effects = run.totals, model.effects if model else None
    paths = collector.paths() if collector else None
    more = partial(add_shapley, paths=paths) if shapley and paths is not None else None

    def summarised(view: View) -> tuple[Summary, Chain | None]:
        summary, chain = summarise_with_chain(totals, view, effects, more)
        if intervals:
            resampler.add_to(summary)
        if source.skipped:
            summary["events"]["skipped"] = source.skipped
        return summary, chain

    summary, chain = summarised(view)
    if not summary["events"]["accepted"]:
        cause = "none is before --until" if source.end else "there is none"
        if source.skipped:
            cause = (
                f"{source.skipped:,} records were skipped; see the sources' keep, drop and events"
            )
        if reasons := describe_rejects(totals):
            cause = f"all were rejected ({reasons}); the first: {run.first_problem}"
        raise TouchlineError(f"no event can be used: {cause}")
    warn_of_rejects(run)
    _warn_of_unjudged(summary)
    warn_of_gaps(summary)
    check = check_data(totals.select(view.conversion), source.contents, source.spent)
    waits = collector.days_to_convert() if collector else None
    return Findings(
        summary,
        chain,
        paths,
        waits,
        model,
        view,
        check,
        totals=totals,
        effects=effects,
        summarised=lambda view: summarised(view)[0],
        has_undated_spend=bool(source.spent and source.spent.rows["day"].has_nulls()),
    )


def check_source(source: Source, settings: Settings) -> Check:
    """The state of the data, with what it comes to."""
    findings = analyse(source, settings, None, View())
    assert findings.check is not None
    totals = {name: findings.summary[name] for name in ("conversions", "value")}
    spend = sum(row["spend"] for row in findings.summary["channels"].values())
    return findings.check | totals | {"spend": round(spend, 6)}


def _warn_of_unjudged(summary: Summary) -> None:
    paid = {
        name: row["models"].get(CAUSAL_MODEL, {})
        for name, row in summary["channels"].items()
        if row["spend"]
    }
    if names := [name for name, figures in paid.items() if "missing_spend" in figures]:
        log.warning(
            "spend is missing for some of the events' days, so %s gives no return for %s. Give "
            "the spend of all days, or narrow them with --from and --to",
            CAUSAL_MODEL,
            some(names),
        )
    if names := [name for name, figures in paid.items() if figures.get("kind", "") is None]:
        log.warning(
            "the model has no estimate for %s, so their effect is left in (baseline); train again",
            some(names),
        )
