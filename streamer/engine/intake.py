"""Taking in a turn's items: as columns where a user's are all ordinary, and else one by one."""

from collections.abc import Sequence

import numpy as np

from touchline.models.journeys import Flags, Ints
from touchline.streamer.columnar.events import ORDER_ID
from touchline.streamer.columnar.merging import ACCEPTED, DUPLICATE, OTHER, merge
from touchline.streamer.columnar.users import IS_STORED, IS_UNUSUAL, PART, USER_ID
from touchline.streamer.engine.admission import FUTURE_TOLERANCE, Admission, from_the_future
from touchline.streamer.engine.inbox import Inbox
from touchline.streamer.engine.loaded import LoadedUsers
from touchline.streamer.engine.outcome import Outcome
from touchline.streamer.engine.transaction import Transaction
from touchline.streamer.events.decoded import UNREAD, Decoded
from touchline.streamer.events.event import CONVERSION, IDENTIFY, REFUND
from touchline.streamer.events.notes import Recall, Return, Ruling, Unlink
from touchline.streamer.events.times import NEVER
from touchline.streamer.events.user_ids import UserKey, key_of, keys_of, partitions_of


class Intake:
    """`inboxes` and `transactions` are in the order of the turn's partitions."""

    def __init__(
        self,
        inboxes: Sequence[Inbox],
        decoded: Decoded,
        users: LoadedUsers,
        transactions: Sequence[Transaction],
        outcome: Outcome,
    ) -> None:
        self._inboxes, self._decoded, self._users = inboxes, decoded, users
        self._transactions, self._outcome = transactions, outcome
        self._keys = keys_of(decoded.users)

    def run(self) -> Ints:
        """Returns the glances at the users who were taken as columns."""
        decoded, users, table, context = (
            self._decoded,
            self._users,
            self._users.table,
            self._transactions[0].context,
        )
        owners, first = self._load(), table.add(decoded)
        # One item of each user, and whether they belong to their item's partition.
        named_by = np.full(len(users.columns), -1)
        named_by[owners] = np.arange(len(owners))
        is_here = self._is_here(named_by)[owners]
        is_ordinary = is_here & (table.rows[first : table.used, ORDER_ID] == 0)
        clocks = np.concatenate(
            [self._sift(part, is_here, is_ordinary) for part in range(len(self._inboxes))]
        )
        columns = users.columns
        columns[owners[~is_ordinary], IS_UNUSUAL] = 1
        outcomes, glances = merge(
            table, first, columns, owners, clocks, context.limits.timeout, context.announces
        )

        if len(new := np.flatnonzero((columns[:, USER_ID] | columns[:, IS_UNUSUAL]) == 0)):
            columns[new, USER_ID] = table.heap.add(
                [decoded.users[row] for row in named_by[new].tolist()]
            )
        users.revise(np.flatnonzero(columns[:, IS_UNUSUAL] & columns[:, IS_STORED]).tolist())
        for inbox, transaction in zip(self._inboxes, self._transactions, strict=True):
            admission, own = Admission(inbox, transaction, self._outcome), outcomes[inbox.rows]
            if len(items := np.flatnonzero(own == OTHER)):
                rows = items + inbox.rows.start
                own[items] = admission.take(
                    decoded,
                    self._keys,
                    rows.tolist(),
                    clocks[rows].tolist(),
                    is_here[rows].tolist(),
                )
            self._advance(inbox, transaction, own)
            admission.end()
        return glances

    def _load(self) -> Ints:
        """Load every user whom the items name. Returns each item's own."""
        keys, users = self._keys, self._users
        named = list(map(self._named_by_key, self._inboxes))
        own = [keys[inbox.rows] for inbox in self._inboxes]
        users.load([ours + others for ours, others in zip(own, named, strict=True)])
        for part, others in enumerate(named):
            if others:
                users.columns[users.indexes(part, others), IS_UNUSUAL] = 1
        return np.concatenate([users.indexes(part, each) for part, each in enumerate(own)])

    def _named_by_key(self, inbox: Inbox) -> list[UserKey]:
        decoded, settled = self._decoded, inbox.stretch.settled
        logins = (decoded.kind[inbox.rows] == IDENTIFY).nonzero()[0] + inbox.rows.start
        notes = (
            n for n in inbox.others.values() if isinstance(n, Recall | Return | Unlink | Ruling)
        )
        return [
            *(key_of(decoded.refers_to[row]) for row in logins.tolist()),
            *(note.to for note in notes),
            *(key for key, _ in (settled.erasures if settled else ())),
        ]

    def _is_here(self, named_by: Ints) -> Flags:
        is_here, partitions = np.ones(len(named_by), np.bool_), self._users.partitions
        if partitions[0].count > 1:
            new = np.flatnonzero((self._users.columns[:, IS_STORED] == 0) & (named_by >= 0))
            ids = [self._decoded.users[row] for row in named_by[new].tolist()]
            numbers = np.array([partition.number for partition in partitions])
            here = numbers[self._users.columns[new, PART]]
            is_here[new] = here == partitions_of(ids, partitions[0].count)
        return is_here

    def _sift(self, part: int, is_here: Flags, is_ordinary: Flags) -> Ints:
        """Clear `is_ordinary` for all but timely touches and conversions.

        Returns the timeout clock as of each item, or a later time.
        """
        inbox, at, rows = (
            self._inboxes[part],
            self._transactions[part].position,
            self._inboxes[part].rows,
        )
        time, kind = self._decoded.time[rows], self._decoded.kind[rows]
        # Records arrive in order, so few need their own time of arrival looked up.
        horizon = inbox.origin(0).received_at + FUTURE_TOLERANCE if len(time) else 0
        for item in (time > min(horizon, NEVER)).nonzero()[0].tolist():
            if (stamp := time.item(item)) > horizon:
                horizon = (received_at := inbox.origin(item).received_at) + FUTURE_TOLERANCE
                if stamp > horizon:
                    inbox.others[item] = from_the_future(stamp, received_at)
                    time[item] = kind[item] = UNREAD
        forgotten = np.where(kind == CONVERSION, at.forgotten_orders, at.forgotten_touches)
        is_ordinary[rows] &= (kind >= 0) & (kind <= CONVERSION) & (time > forgotten)
        counts = (is_here[rows] & (kind <= CONVERSION)) | (kind == UNREAD)
        clocks: Ints = np.maximum.accumulate(np.maximum(time * counts, at.timeout_clock))
        return clocks

    def _advance(self, inbox: Inbox, transaction: Transaction, outcomes: Ints) -> None:
        at, context = transaction.position, transaction.context
        accepted = (outcomes == ACCEPTED).nonzero()[0]
        context.count_events("accepted", len(accepted))
        context.count_events("duplicate", int(np.count_nonzero(outcomes == DUPLICATE)))
        time, kind = (
            self._decoded.time[inbox.rows][accepted],
            self._decoded.kind[inbox.rows][accepted],
        )
        self._outcome.conversions.append(map(inbox.origin, accepted[kind == CONVERSION].tolist()))
        reached = at.advance(np.where(kind == REFUND, -1, time))
        ages = map(context.limits.backfill_age, (True, False))
        for stream_time in dict.fromkeys(
            reached[reached - time > np.where(kind >= CONVERSION, *ages)].tolist()
        ):
            at.hold(stream_time)
