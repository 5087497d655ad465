"""The engine: a batch of one partition's records in, commits out."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from touchline.models.bundle import ModelBundle
from touchline.streamer.decoding import Decoder
from touchline.streamer.engine.admission import Admission
from touchline.streamer.engine.batch import Batch, Origin
from touchline.streamer.engine.feed import Message
from touchline.streamer.engine.limits import Limits
from touchline.streamer.engine.outcome import Change
from touchline.streamer.engine.partition import OutboxEntry, Partition
from touchline.streamer.engine.publishing import announce
from touchline.streamer.engine.scoring import Owned, Scorer
from touchline.streamer.engine.step import Step
from touchline.streamer.settings import Settings
from touchline.streamer.times import Calendar
from touchline.streamer.totals import Totals

Observer = Callable[[list[Owned]], None]


class Committed(NamedTuple):
    """What one commit did."""

    totals: Totals  # the change to them
    changes: list[Change]
    conversions: list[Origin]  # of those that it accepted


class Pending(NamedTuple):
    """A commit that waits for its journeys to be scored."""

    partition: Partition
    step: Step
    unscored: list[Owned]
    turned_away: list[Message]  # rejects, forwards and notes
    conversions: list[Origin]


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
        on_commit: Callable[[Committed], None] | None = None,
        announces: bool = True,
    ) -> None:
        self.scorer = Scorer(settings, model, announces)
        self.limits = Limits.of(settings)
        self._decoder = Decoder(settings)
        self._calendar = Calendar(settings.timezone)
        self._on_final = on_final
        self._on_commit = on_commit
        self._announces = announces

    def run(self, partition: Partition, batch: Batch) -> Iterator[OutboxEntry]:
        """Commit the batch and the timers that it sets off, yielding each commit's messages.

        Raises Fenced or StoreUnavailable, after which `partition` must be loaded again.
        """
        pending = self.begin(partition, batch)
        self.score([pending])
        yield self.commit(pending)
        yield from self.run_timers(partition)

    def run_timers(self, partition: Partition) -> Iterator[OutboxEntry]:
        while partition.has_due_timers:
            self.score([pending := self.begin(partition, None)])
            yield self.commit(pending)

    def begin(self, partition: Partition, batch: Batch | None) -> Pending:
        keeps_finals = self._on_final is not None
        step = Step(partition, self.limits, self._calendar, keeps_finals, self._announces)
        if batch is None:
            return Pending(partition, step, step.settle(), [], [])
        admission = Admission(batch, step, partition.number, partition.count)
        admission.run(self._decoder)
        step.position.offset = batch.next_offset
        conversions = list(map(batch.origin, admission.conversions)) if self._on_commit else []
        return Pending(partition, step, step.settle(), admission.messages, conversions)

    def score(self, pendings: Iterable[Pending]) -> None:
        """In one model call, whose fixed cost is most of a small batch's."""
        self.scorer.score([journey for pending in pendings for journey in pending.unscored])

    def commit(self, pending: Pending) -> OutboxEntry:
        update, outcome = pending.step.finish(), pending.step.outcome
        update.messages += pending.turned_away
        if self._announces:
            revision = update.position.offset + update.position.revision_lead
            update.messages += announce(outcome.changes, revision)
        entry = pending.partition.commit(update)
        if self._on_final is not None:
            self._on_final(outcome.finals)
        if self._on_commit is not None:
            self._on_commit(Committed(update.totals, outcome.changes, pending.conversions))
        return entry
