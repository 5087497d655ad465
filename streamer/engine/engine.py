"""The engine: batches of records in, commits out."""

from collections.abc import Callable, Iterator, Mapping

from touchline.models.bundle import ModelBundle
from touchline.streamer.engine.admission import Admission
from touchline.streamer.engine.inbox import Inbox
from touchline.streamer.engine.limits import Limits
from touchline.streamer.engine.outcome import Outcome
from touchline.streamer.engine.scoring import Scorer
from touchline.streamer.engine.transaction import Transaction
from touchline.streamer.events.batch import Batch, Stretch, stretches
from touchline.streamer.events.cutting import UserJourney
from touchline.streamer.events.decoding import Decoder
from touchline.streamer.events.times import Calendar
from touchline.streamer.events.user_ids import UserKey
from touchline.streamer.settings import Settings
from touchline.streamer.state.partition import OutboxEntry, Partition, commit, read_users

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
        waiting = {each: stretches(batch, each.position.state) for each, batch in batches.items()}
        while turn := {each: found for each in waiting if (found := next(waiting[each], None))}:
            yield from self._commit(turn)
            for partition in turn:
                yield from self.run_timers(partition)

    def run_timers(self, partition: Partition) -> Iterator[OutboxEntry]:
        while partition.position.has_due_timers:
            yield from self._commit({partition: None})

    def _commit(self, turn: Mapping[Partition, Stretch | None]) -> list[OutboxEntry]:
        """Commit several partitions together, so that they share round trips and a model call."""
        keeps_finals = self._on_final is not None
        transactions = {
            each: Transaction(each, self.limits, self._calendar, keeps_finals, self._announces)
            for each in turn
        }
        # 1. Decode, load the users that the events and notes name, and take those in.
        inboxes = {
            partition: Inbox(stretch, self._decoder, transactions[partition].position)
            for partition, stretch in turn.items()
            if stretch is not None
        }
        _load(transactions, {partition: inbox.users() for partition, inbox in inboxes.items()})
        for partition, inbox in inboxes.items():
            Admission(inbox, transactions[partition]).run()
        # 2. Load the users whose timers that has set off, then cut and score the journeys.
        _load(transactions, {each: transactions[each].pop_timers() for each in turn})
        self.scorer.score(
            [journey for transaction in transactions.values() for journey in transaction.recut()]
        )
        # 3. Store each partition's state, offset, totals and messages, all or nothing.
        entries = commit({each: transactions[each].finish() for each in turn})
        for transaction in transactions.values():
            if self._on_final is not None:
                self._on_final(transaction.outcome.finals)
            if self._on_commit is not None:
                self._on_commit(transaction.outcome)
        return entries


def _load(
    transactions: Mapping[Partition, Transaction], keys: Mapping[Partition, set[UserKey]]
) -> None:
    missing = {each: list(keys[each].difference(transactions[each].known)) for each in keys}
    wanted = {partition: keys for partition, keys in missing.items() if keys}
    found = dict(zip(wanted, read_users(wanted), strict=True))
    for partition, transaction in transactions.items():
        transaction.load(found.get(partition, {}))
