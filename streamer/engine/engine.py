"""The engine: batches of records in, commits out."""

from collections.abc import Callable, Iterator, Mapping

from touchline.models.bundle import ModelBundle
from touchline.streamer.decoding import Decoder
from touchline.streamer.engine.admission import Admission
from touchline.streamer.engine.batch import Batch
from touchline.streamer.engine.limits import Limits
from touchline.streamer.engine.outcome import Outcome
from touchline.streamer.engine.partition import OutboxEntry, Partition, Update, commit, read_users
from touchline.streamer.engine.publishing import announce
from touchline.streamer.engine.scoring import Owned, Scorer
from touchline.streamer.engine.step import Step
from touchline.streamer.engine.users import Key
from touchline.streamer.settings import Settings
from touchline.streamer.times import Calendar

Observer = Callable[[list[Owned]], None]


class Engine:
    """`on_final` is given each journey once, when it can no longer change.

    With `announces` off, journeys are counted but no attribution or timeout is written.
    """

    def __init__(
        self,
        settings: Settings,
        model: ModelBundle | None = None,
        *,
        on_final: Observer | None = None,
        on_commit: Callable[[Outcome], None] | None = None,
        announces: bool = True,
    ) -> None:
        self.scorer = Scorer(settings, model, announces)
        self.limits = Limits.of(settings)
        self._decoder = Decoder(settings)
        self._calendar = Calendar(settings.timezone)
        self._on_final = on_final
        self._on_commit = on_commit
        self._announces = announces

    def run(self, batches: Mapping[Partition, Batch]) -> Iterator[OutboxEntry]:
        """Commit the batches and the timers that they set off, yielding each commit's messages.

        Raises Fenced or StoreUnavailable, after which all these partitions must be loaded again.
        """
        yield from self._commit(batches)
        for partition in batches:
            yield from self.run_timers(partition)

    def run_timers(self, partition: Partition) -> Iterator[OutboxEntry]:
        while partition.has_due_timers:
            yield from self._commit({partition: None})

    def _commit(self, batches: Mapping[Partition, Batch | None]) -> list[OutboxEntry]:
        """Partitions go in step, so that they share each round trip and the one model call."""
        keeps_finals = self._on_final is not None
        steps = {
            partition: Step(partition, self.limits, self._calendar, keeps_finals, self._announces)
            for partition in batches
        }
        # 1. Decode, load the users that the events name, and take the events in.
        admissions = {
            partition: Admission(batch, steps[partition], self._decoder, partition)
            for partition, batch in batches.items()
            if batch is not None
        }
        _load(steps, {partition: each.users() for partition, each in admissions.items()})
        for admission in admissions.values():
            admission.run()
        # 2. Load the users whose timers that has set off, then cut and score the journeys.
        _load(steps, {partition: step.pop_timers() for partition, step in steps.items()})
        self.scorer.score([journey for step in steps.values() for journey in step.settle()])
        # 3. Store each partition's state, offset, totals and messages, all or nothing.
        updates = {partition: self._finish(step) for partition, step in steps.items()}
        entries = commit(updates)
        for step in steps.values():
            if self._on_final is not None:
                self._on_final(step.outcome.finals)
            if self._on_commit is not None:
                self._on_commit(step.outcome)
        return entries

    def _finish(self, step: Step) -> Update:
        update = step.finish()
        if self._announces:
            revision = update.position.offset + update.position.revision_lead
            update.messages += announce(step.outcome.changes, revision)
        return update


def _load(steps: Mapping[Partition, Step], keys: Mapping[Partition, set[Key]]) -> None:
    missing = {each: list(keys[each].difference(steps[each].known)) for each in keys}
    wanted = {partition: keys for partition, keys in missing.items() if keys}
    for partition, users in zip(wanted, read_users(wanted), strict=True):
        steps[partition].known |= users
