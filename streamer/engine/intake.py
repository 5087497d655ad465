"""Taking in a turn's items: as columns where a user's are all ordinary, and else one by one."""

from collections.abc import Sequence

import numpy as np

from touchline.models.journeys import Ints
from touchline.streamer.columnar.events import ORDER_ID
from touchline.streamer.columnar.merging import ACCEPTED, DUPLICATE, OTHER, merge
from touchline.streamer.columnar.users import IS_STORED, IS_UNUSUAL, PLAIN_FROM, USER_ID
from touchline.streamer.engine.admission import FUTURE_TOLERANCE, Admission, from_the_future
from touchline.streamer.engine.inbox import Inbox
from touchline.streamer.engine.loaded import LoadedUsers
from touchline.streamer.engine.outcome import Outcome
from touchline.streamer.engine.transaction import Transaction
from touchline.streamer.events.control import Rescore
from touchline.streamer.events.decoded import UNREAD, Decoded
from touchline.streamer.events.event import CONVERSION, IDENTIFY, REFUND
from touchline.streamer.events.notes import Recall, Return, Ruling, Unlink
from touchline.streamer.events.times import NEVER
from touchline.streamer.events.user_ids import UserKey, keys_of, partitions_of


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
        # An identify belongs to its anonymous id, since the link is stored there.
        self._ids, self._is_login = decoded.users.copy(), decoded.kind == IDENTIFY
        for row in self._is_login.nonzero()[0].tolist():
            self._ids[row] = decoded.refers_to[row]
        self._homes = np.array(partitions_of(self._ids, users.partitions[0].count), np.int64)
        self._is_here, self._is_ordinary, self._is_sent = np.zeros((3, len(decoded)), np.bool_)

    def run(self) -> Ints:
        """Returns the glances at the users who were taken as columns."""
        decoded, users, table = self._decoded, self._users, self._users.table
        parts = zip(self._inboxes, self._transactions, strict=True)
        admissions = [Admission(*each, self._outcome) for each in parts]
        clocks = np.concatenate([self._sift(*each) for each in enumerate(admissions)])
        keys = keys_of(self._ids)
        owners, first = self._load(keys), table.add(decoded)
        columns, context = users.columns, self._transactions[0].context
        is_ordinary = self._is_ordinary & (table.rows[first : table.used, ORDER_ID] == 0)
        columns[owners[~is_ordinary], IS_UNUSUAL] = 1
        outcomes, glances = merge(
            table, first, columns, owners, clocks, context.limits.timeout, context.announces
        )
        self._name_new_users(owners)

        users.revise(np.flatnonzero(columns[:, IS_UNUSUAL] & columns[:, IS_STORED]).tolist())
        is_left = (outcomes == OTHER) & ~self._is_sent
        for inbox, transaction, admission in zip(
            self._inboxes, self._transactions, admissions, strict=True
        ):
            if len(rows := is_left[inbox.rows].nonzero()[0] + inbox.rows.start):
                given = (each.tolist() for each in (rows, clocks[rows], self._is_here[rows]))
                outcomes[rows] = admission.take(decoded, keys, *given)
            self._advance(inbox, transaction, outcomes[inbox.rows])
            admission.end()
        return glances

    def _sift(self, part: int, admission: Admission) -> Ints:
        """Find the timely touches and conversions, and forward the events that are misplaced.

        Returns the timeout clock as of each item, or a later time.
        """
        inbox, at = self._inboxes[part], self._transactions[part].position
        rows = inbox.rows
        time, kind, homes = self._decoded.time[rows], self._decoded.kind[rows], self._homes[rows]
        # Records arrive in order, so few need their own time of arrival looked up.
        horizon = inbox.origin(0).received_at + FUTURE_TOLERANCE if len(time) else 0
        for item in (time > min(horizon, NEVER)).nonzero()[0].tolist():
            if (stamp := time.item(item)) > horizon:
                horizon = (received_at := inbox.origin(item).received_at) + FUTURE_TOLERANCE
                if stamp > horizon:
                    inbox.others[item] = from_the_future(stamp, received_at)
                    time[item] = kind[item] = UNREAD
        is_here = self._is_here[rows] = homes == self._users.partitions[part].number
        if inbox.stretch.batch.arrivals and not is_here.all():
            is_event = (kind != UNREAD) & (kind != IDENTIFY)
            is_sent = self._is_sent[rows] = ~is_here & is_event & inbox.are_small()
            if len(items := is_sent.nonzero()[0]):
                admission.forward_all(items, homes[items])
                for row in (items + rows.start).tolist():
                    self._ids[row] = ""  # so that their users are not looked for
        counts = is_here & (kind <= CONVERSION)
        forgotten = np.where(kind == CONVERSION, at.forgotten_orders, at.forgotten_touches)
        self._is_ordinary[rows] = counts & (kind != UNREAD) & (time > forgotten)
        for row in (np.flatnonzero(kind == CONVERSION) + rows.start).tolist():
            if (name := self._decoded.refers_to[row]) and name not in at.conversion_names:
                self._is_ordinary[row] = False
        clocks: Ints = np.maximum(time * (counts | (kind == UNREAD)), at.timeout_clock)
        return np.maximum.accumulate(clocks)

    def _load(self, keys: list[UserKey]) -> Ints:
        """Load every user whom the items name. Returns each item's own."""
        users, own = self._users, [keys[inbox.rows] for inbox in self._inboxes]
        named, logged_in = (
            list(map(each, self._inboxes)) for each in (_named_by_key, self._logged_in)
        )
        users.load([a + b + c for a, b, c in zip(own, named, logged_in, strict=True)])
        for part, (others, askers) in enumerate(zip(named, logged_in, strict=True)):
            if others or askers:
                # All that an identify needs of its user is whether they were erased.
                asking = users.indexes(part, askers)
                users.columns[asking[users.columns[asking, PLAIN_FROM] == NEVER], IS_UNUSUAL] = 1
                users.columns[users.indexes(part, others), IS_UNUSUAL] = 1
        return np.concatenate([users.indexes(part, each) for part, each in enumerate(own)])

    def _logged_in(self, inbox: Inbox) -> list[UserKey]:
        rows = self._is_login[inbox.rows].nonzero()[0] + inbox.rows.start
        return keys_of([self._decoded.users[row] for row in rows.tolist()])

    def _name_new_users(self, owners: Ints) -> None:
        """Those of them who were taken as columns."""
        columns = self._users.columns
        rows = np.flatnonzero((columns[owners, USER_ID] | columns[owners, IS_UNUSUAL]) == 0)
        if len(rows):
            named_by = np.full(len(columns), -1)
            named_by[owners[rows]] = rows
            ids = map(self._ids.__getitem__, named_by[new := named_by >= 0].tolist())
            columns[new, USER_ID] = self._users.table.heap.add(list(ids))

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


def _named_by_key(inbox: Inbox) -> list[UserKey]:
    settled, notes = inbox.stretch.settled, inbox.others.values()
    keys = [each.to for each in notes if isinstance(each, Recall | Return | Unlink | Ruling)]
    keys += [key for each in notes if isinstance(each, Rescore) for key in each.users]
    return keys + [key for key, _ in (settled.erasures if settled else ())]
