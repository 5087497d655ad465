"""Running one cohort, in this process or in another that sends back what it made."""

from collections.abc import Callable
from typing import Any, NamedTuple

from touchline.models.bundle import ModelBundle
from touchline.offline.replay.cohort_run import CohortRun, ReplayResult, Sink
from touchline.offline.replay.sources import Cohort
from touchline.streamer.columnar.journeys import JourneyTable
from touchline.streamer.engine.engine import Engine, Observer
from touchline.streamer.events.feed import Message
from touchline.streamer.settings import Settings


class Plan(NamedTuple):
    settings: Settings
    partitions: int
    end: int | None
    is_resolved: bool
    observed: str | None  # the conversion whose journeys are observed, if not the default


class _Held(NamedTuple):
    """What another process would have given the sink, the observer and the progress bar."""

    messages: list[Message]
    journeys: list[JourneyTable]
    counts: list[int]


class Replayer:
    """Replays a cohort when called. Pickled for another process, it becomes a `_Remote`."""

    def __init__(
        self,
        plan: Plan,
        model: ModelBundle | None,
        sink: Sink | None,
        observe: Observer | None,
        advance: Callable[[int], None],
    ) -> None:
        self._plan, self._sink, self._observe, self._advance = plan, sink, observe, advance
        self._engine = Engine(
            plan.settings,
            model,
            on_final=observe,
            observed=plan.observed,
            announces=sink is not None,
        )

    def __call__(self, cohort: Cohort) -> tuple[ReplayResult, _Held | None]:
        plan, result = self._plan, ReplayResult()
        run = CohortRun(self._engine, plan.partitions, plan.is_resolved, result, self._sink)
        for number, batch in cohort:
            run.run(number, batch)
            self._advance(len(batch.records))
        run.finish(self._plan.end)
        if self._observe is not None:
            for journeys in run.unfinished():
                self._observe(journeys)
        return result, None

    def pass_on(self, held: _Held) -> None:
        if self._sink is not None:
            self._sink(held.messages)
        if self._observe is not None:
            for journeys in held.journeys:
                self._observe(journeys)
        self._advance(sum(held.counts))

    def __reduce__(self) -> tuple[Any, ...]:
        model = self._engine.scorer.model
        wanted = self._sink is not None, self._observe is not None
        return _Remote, (self._plan, model.to_files() if model else None, *wanted)


class _Remote:
    def __init__(
        self, plan: Plan, model_files: dict[str, bytes] | None, sinks: bool, observes: bool
    ) -> None:
        self._held = _Held([], [], [])
        self._replayer = Replayer(
            plan,
            ModelBundle.from_files(model_files, "cpu") if model_files else None,
            (lambda messages: self._held.messages.extend(messages)) if sinks else None,
            (lambda journeys: self._held.journeys.append(journeys)) if observes else None,
            lambda count: self._held.counts.append(count),
        )

    def __call__(self, cohort: Cohort) -> tuple[ReplayResult, _Held]:
        self._held = _Held([], [], [])
        return self._replayer(cohort)[0], self._held
