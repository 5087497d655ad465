"""Replaying a whole history, cohort by cohort."""

import logging

from touchline.models.bundle import ModelBundle
from touchline.offline.history.cohorts import COHORT_ROWS
from touchline.offline.history.loading import LARGE
from touchline.offline.replay.cohort_run import ReplayResult, Sink
from touchline.offline.replay.progress import progress_bar
from touchline.offline.replay.replayer import Plan, Replayer
from touchline.offline.replay.sources import Cohort, FileCohort, Source
from touchline.streamer.engine.engine import Observer
from touchline.streamer.settings import Settings
from touchline.streamer.totals.summary import describe_rejects

log = logging.getLogger(__name__)

_LARGE_WITH_MODEL = 3 * LARGE  # each process takes over a second to import torch
_MOST_ROWS_SENT = 5 * COHORT_ROWS  # another process holds a cohort's whole feed in memory


def replay(
    source: Source,
    settings: Settings,
    model: ModelBundle | None = None,
    *,
    sink: Sink | None = None,
    on_journeys: Observer | None = None,
    conversion: str | None = None,
) -> ReplayResult:
    """Run the engine over a history, and return its totals.

    `sink` is given what a worker would publish. `on_journeys` is given each journey once, as
    that `conversion` sees it, or else the default. Both are called in this process, and in one
    order however many processes do the work.
    """
    result = ReplayResult()
    is_large = (source.records or 0) > (_LARGE_WITH_MODEL if model else LARGE)
    needs_gpu = model is not None and model.darnn.device == "cuda"  # other processes use the CPU

    def is_sent(cohort: Cohort) -> bool:
        fits = isinstance(cohort, FileCohort) and cohort.spilled.rows <= _MOST_ROWS_SENT
        return fits and is_large and not needs_gpu

    with progress_bar("Replaying", source.records) as advance:
        plan = Plan(settings, source.partitions, source.end, source.is_resolved, conversion)
        replayer = Replayer(plan, model, sink, on_journeys, advance)
        for part, held in source.pool.map(replayer, source.cohorts(), is_sent):
            result.add(part)
            if held is not None:
                replayer.pass_on(held)
    return result


def warn_of_rejects(result: ReplayResult) -> None:
    if reasons := describe_rejects(result.totals):
        log.warning("some events were rejected (%s). The first: %s", reasons, result.first_problem)
