"""The engine: batches of records in, commits out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np

from touchline.models.bundle import ModelBundle
from touchline.models.journeys import Ints
from touchline.streamer.columnar.counting import Ledger
from touchline.streamer.columnar.cutting import IS_CHANGED, IS_PASSING, MATCH, OPEN, STATUS
from touchline.streamer.columnar.events import EventTable
from touchline.streamer.columnar.journeys import JourneyTable
from touchline.streamer.columnar.labels import Labels
from touchline.streamer.columnar.users import GLANCE, IS_ERASED, NEW, PART, STAGE, USER_ID
from touchline.streamer.engine.inbox import Inbox, decode_together
from touchline.streamer.engine.inspection import journeys_in
from touchline.streamer.engine.intake import Intake
from touchline.streamer.engine.keeping import Keeper
from touchline.streamer.engine.limits import Limits
from touchline.streamer.engine.loaded import LoadedUsers
from touchline.streamer.engine.outcome import Outcome
from touchline.streamer.engine.post import Post
from touchline.streamer.engine.publishing import announce
from touchline.streamer.engine.revision import Context
from touchline.streamer.engine.scoring import Scorer
from touchline.streamer.engine.transaction import Transaction
from touchline.streamer.engine.versions import NO_GLANCES, cut_users
from touchline.streamer.events.batch import Batch, Stretch, stretches
from touchline.streamer.events.decoding import Decoder
from touchline.streamer.events.feed import Message
from touchline.streamer.events.times import Calendar
from touchline.streamer.events.user_ids import ERASED, keys_of
from touchline.streamer.settings import Settings
from touchline.streamer.state.partition import OutboxEntry, Partition, commit
from touchline.streamer.state.position import Position
from touchline.streamer.stores.base import USERS
from touchline.streamer.totals.keys import Totals
from touchline.streamer.totals.rows import Rows

Observer = Callable[[JourneyTable], None]


class Engine:
    """Applies batches of records to partitions, for workers and replays alike.

    `on_final` is given each journey once, when it can no longer change. Those are the journeys
    of the conversion that is `observed`, or else of the default.

    With `announces` off, journeys are counted but no attribution or timeout is written.
    """

    def __init__(
        self,
        settings: Settings,
        model: ModelBundle | None = None,
        *,
        on_final: Observer | None = None,
        observed: str | None = None,
        on_commit: Callable[[Outcome], None] | None = None,
        announces: bool = True,
    ) -> None:
        self.scorer = Scorer(settings, model)
        self._limits, self._labels = Limits.of(settings), Labels()
        self._decoder = Decoder(settings)
        self._calendar = Calendar(settings.timezone)
        self._ledger = Ledger(self._calendar, settings.markov_order)
        self._on_final, self._observed = on_final, observed
        self._conversion = settings.conversion
        self._on_commit = on_commit
        self._announces = announces

    def run(self, batches: Mapping[Partition, Batch]) -> Iterator[OutboxEntry]:
        """Commit the batches and the timers that they set off, yielding each commit's messages.

        Raises Fenced or StoreUnavailable, after which all these partitions must be loaded again.
        """
        waiting = {each: stretches(batch, each.position.state) for each, batch in batches.items()}
        while turn := {each: found for each in waiting if (found := next(waiting[each], None))}:
            yield from self._turn(list(turn), list(turn.values()))
            for partition in turn:
                yield from self.run_timers(partition)

    def run_timers(self, partition: Partition) -> Iterator[OutboxEntry]:
        while partition.position.has_due_timers:
            yield from self._turn([partition], [])

    def stored_journeys(self, partition: Partition) -> Iterator[JourneyTable]:
        """Those that may still change. For the end of a replay."""
        for stored in partition.fence.store.scan(partition.number, USERS):
            journeys = journeys_in(partition, list(stored.values()), self._limits, self._labels)
            yield journeys.take(
                (journeys[STAGE] == NEW) & journeys.is_seen_by(self._observed)
            ).whole()

    def _turn(self, partitions: list[Partition], given: list[Stretch]) -> list[OutboxEntry]:
        """Commit several partitions together, so that they share round trips and all arrays."""
        contexts = [
            Context(self._limits, Post(each.number, each.count), Totals(), self._announces)
            for each in partitions
        ]
        users = LoadedUsers(EventTable(self._labels), partitions, contexts)
        transactions = [Transaction(users, *each, self._calendar) for each in enumerate(contexts)]
        positions, outcome = (
            [each.position for each in transactions],
            Outcome([c.totals for c in contexts]),
        )
        # 1. Decode, load the users that the events and notes name, and take those in.
        glances = self._take_in(given, users, transactions, outcome) if given else NO_GLANCES
        # 2. Load the users whose timers that has set off, and cut everyone's journeys.
        fired = _fire_timers(users, transactions)
        journeys = cut_users(users, glances, [at.timed_out_until for at in positions], self._limits)
        first_glance, first_new = journeys[STAGE].searchsorted([GLANCE, NEW]).tolist()
        old, new = journeys.take(slice(first_glance)), journeys.take(slice(first_new, None))
        # 3. Score, announce and count those that have changed.
        if asked := [at for at, each in users.revisions.items() if each.is_to_be_rescored]:
            self.scorer.take_back(journeys, asked)
        messages = self._score_and_announce(journeys, positions)
        totals = self._count(journeys, outcome.counts)
        # 4. Store each partition's state, offset, totals and messages, all or nothing.
        keeper = Keeper(users, old, new, positions, self._limits, self._observed)
        shares = zip(keeper.kept(*fired), totals, messages, strict=True)
        entries = commit(
            {
                p: t.finish(*share)
                for p, t, share in zip(partitions, transactions, shares, strict=True)
            }
        )
        if self._on_final is not None and keeper.is_final.any():
            _hide_erased(new)
            self._on_final(new.take(keeper.is_final & new.is_seen_by(self._observed)).whole())
        if self._on_commit is not None:
            outcome.revised, outcome.retracted = _count_revisions(old, journeys)
            self._on_commit(outcome)
        return entries

    def _take_in(
        self,
        given: list[Stretch],
        users: LoadedUsers,
        transactions: list[Transaction],
        outcome: Outcome,
    ) -> Ints:
        inboxes: list[Inbox] = []
        for stretch, transaction in zip(given, transactions, strict=True):
            inboxes.append(
                Inbox(stretch, transaction.position, inboxes[-1].rows.stop if inboxes else 0)
            )
        decoded = decode_together(inboxes, self._decoder)
        return Intake(inboxes, decoded, users, transactions, outcome).run()

    def _score_and_announce(
        self, journeys: JourneyTable, positions: Sequence[Position]
    ) -> list[list[Message]]:
        differs = journeys[IS_CHANGED] | journeys[IS_PASSING] | journeys.of_user(IS_ERASED)
        is_news = (journeys[STATUS] != OPEN) & (differs != 0) & journeys.is_published
        if not self._announces:
            is_news &= journeys.converted
        if is_news.any():
            is_new = journeys[STAGE] == NEW
            probabilities = self.scorer.score(closed := journeys.take(is_news & is_new))
            if self._announces:
                gone = _less_overdue(journeys.take(is_news & ~is_new), journeys, positions)
                return announce(closed, probabilities, gone, positions, self._conversion)
        return [[] for _ in positions]

    def _count(self, journeys: JourneyTable, others: list[Totals]) -> list[Rows]:
        changed = journeys.take((journeys[IS_CHANGED] != 0) & (journeys[STAGE] != GLANCE))
        parts, rows = self._ledger.count_layers(changed, changed.of_user(PART), others)
        cuts = parts.searchsorted(np.arange(len(others) + 1)).tolist()
        return [rows[start:stop] for start, stop in pairwise(cuts)]


def _fire_timers(users: LoadedUsers, transactions: list[Transaction]) -> tuple[Ints, Ints]:
    """Returns the users whose timeouts have gone off, and those whose expiries have."""
    popped = [transaction.pop_timers() for transaction in transactions]
    users.load([timing_out + expiring for timing_out, expiring in popped])
    timed_out, expired = (
        np.concatenate([users.indexes(part, keys) for part, keys in enumerate(kind)])
        for kind in zip(*popped, strict=True)
    )
    return timed_out, expired


def _less_overdue(
    gone: JourneyTable, journeys: JourneyTable, positions: Sequence[Position]
) -> JourneyTable:
    """Leave out those that timers will publish in the next commit, under the same revision."""
    if all(at.timed_out_until == at.timeout_clock for at in positions):
        return gone
    clocks = np.array([at.timeout_clock for at in positions])[journeys.of_user(PART)]
    is_overdue = (journeys[STAGE] == NEW) & (journeys[STATUS] == OPEN) & (journeys.ends_at < clocks)
    overdue = set(journeys.take(is_overdue & journeys.is_default).ids)
    return gone.take(np.array([id_ not in overdue for id_ in gone.ids], np.bool_))


def _hide_erased(journeys: JourneyTable) -> None:
    columns, heap = journeys.users, journeys.table.heap
    erased = np.flatnonzero(columns[:, IS_ERASED])
    keys = keys_of(heap.strings(columns[erased, USER_ID]))
    columns[erased, USER_ID] = heap.add([ERASED + key.hex() for key in keys])


def _count_revisions(old: JourneyTable, journeys: JourneyTable) -> tuple[int, int]:
    """How many closed journeys have been revised, and how many retracted."""
    matches = old[MATCH][(old[IS_CHANGED] != 0) & (old[STATUS] != OPEN) & old.is_published]
    revised = int(np.count_nonzero((matches >= 0) & (journeys[STATUS][matches] != OPEN)))
    return revised, len(matches) - revised
