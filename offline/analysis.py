"""A history's summary, with the parts that only a replay can add."""

from touchline.models.bundle import ModelBundle
from touchline.models.chain import MAX_ORDER
from touchline.models.errors import TouchlineError
from touchline.offline.census import Census
from touchline.offline.cohort_run import Sink
from touchline.offline.findings import Findings
from touchline.offline.path_attribution import add_shapley
from touchline.offline.replay import replay, warn_of_rejects
from touchline.offline.sources import Source
from touchline.streamer.engine.engine import Observer
from touchline.streamer.engine.scoring import Owned
from touchline.streamer.settings import Settings
from touchline.streamer.summary import View, describe_rejects, summarise_with_chain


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
    if view.order:
        counted_at = MAX_ORDER if view.order == "auto" else view.order
        settings = settings.model_copy(update={"markov_order": counted_at})
    census = Census(settings.timezone, view) if shapley or keep_paths else None
    observers: list[Observer] = [census.add] if census else []
    if intervals:
        from touchline.offline.intervals import Intervals  # scipy is slow to import

        observers.append((resampler := Intervals(settings, model, view)).add)

    def observe(journeys: list[Owned]) -> None:
        for observer in observers:
            observer(journeys)

    run = replay(source, settings, model, sink=sink, on_journeys=observe if observers else None)
    totals = run.totals
    summary, chain = summarise_with_chain(totals, view)
    if source.skipped:
        summary["events"]["skipped"] = source.skipped
    if not summary["events"]["accepted"]:
        cause = "none is before --until" if source.end else "there is none"
        if reasons := describe_rejects(totals):
            cause = f"all were rejected ({reasons}); the first: {run.first_problem}"
        raise TouchlineError(f"no event can be used: {cause}")
    warn_of_rejects(run)
    if intervals:
        resampler.add_to(summary)
    if census is None:
        return Findings(summary)
    paths = census.paths()
    if shapley:
        add_shapley(summary["channels"], paths)
    return Findings(summary, chain, paths, census.days_to_convert(), model, view)
