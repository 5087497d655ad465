"""The engine: batches of records in, commits out."""

from collections.abc import Callable, Iterator, Mapping

from touchline.models.bundle import ModelBundle
from touchline.streamer.engine.admission import Admission
from touchline.streamer.engine.limits import Limits
from touchline.streamer.engine.outcome import Outcome
from touchline.streamer.engine.publishing import announce
from touchline.streamer.engine.scoring import Scorer
from touchline.streamer.engine.transaction import Transaction
from touchline.streamer.events.batch import Batch
from touchline.streamer.events.cutting import UserJourney
from touchline.streamer.events.decoding import Decoder
from touchline.streamer.events.times import Calendar
from touchline.streamer.events.user_ids import UserKey
from touchline.streamer.settings import Settings
from touchline.streamer.state.partition import OutboxEntry, Partition, Update, commit, read_users

Observer = Callable[[list[UserJourney]], None]


class Engine:
    """Applies batches of records to partitions, for workers and replays alike.

    `on_final` is given each journey once, when it can no longer change.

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
        """Commit several partitions together, so that they share round trips and a model call."""
        keeps_finals = self._on_final is not None
        transactions = {
            partition: Transaction(
                partition, self.limits, self._calendar, keeps_finals, self._announces
            )
            for partition in batches
        }
        # 1. Decode, load the users that the events name, and take the events in.
        admissions = {
            partition: Admission(batch, transactions[partition], self._decoder, partition)
            for partition, batch in batches.items()
            if batch is not None
        }
        _load(transactions, {partition: each.users() for partition, each in admissions.items()})
        for admission in admissions.values():
            admission.run()
        # 2. Load the users whose timers that has set off, then cut and score the journeys.
        _load(
            transactions,
            {
                partition: transaction.pop_timers()
                for partition, transaction in transactions.items()
            },
        )
        self.scorer.score(
            [journey for transaction in transactions.values() for journey in transaction.recut()]
        )
        # 3. Store each partition's state, offset, totals and messages, all or nothing.
        updates = {
            partition: self._finish(transaction) for partition, transaction in transactions.items()
        }
        entries = commit(updates)
        for transaction in transactions.values():
            if self._on_final is not None:
                self._on_final(transaction.outcome.finals)
            if self._on_commit is not None:
                self._on_commit(transaction.outcome)
        return entries

    def _finish(self, transaction: Transaction) -> Update:
        update = transaction.finish()
        if self._announces:
            revision = update.position.offset + update.position.revision_lead
            update.messages += announce(transaction.outcome.changes, revision)
        return update


def _load(
    transactions: Mapping[Partition, Transaction], keys: Mapping[Partition, set[UserKey]]
) -> None:
    missing = {each: list(keys[each].difference(transactions[each].known)) for each in keys}
    wanted = {partition: keys for partition, keys in missing.items() if keys}
    for partition, users in zip(wanted, read_users(wanted), strict=True):
        transactions[partition].known |= users
