"""What is let go after a turn, what is stored, and when each user must be looked at again."""

from collections.abc import Sequence
from itertools import compress, pairwise

import numpy as np

from touchline.models.journeys import Flags, Ints
from touchline.streamer.columnar.cutting import OPEN, STATUS
from touchline.streamer.columnar.events import LABEL, TIME, spans
from touchline.streamer.columnar.journeys import JourneyTable
from touchline.streamer.columnar.packing import pack_users
from touchline.streamer.columnar.users import (
    IS_ERASED,
    IS_STORED,
    NEW_START,
    NEW_STOP,
    OLD_START,
    OWNER,
    PART,
    PLAIN_FROM,
    RARE,
    STOP,
    USER_ID,
)
from touchline.streamer.engine.holds import Holds
from touchline.streamer.engine.limits import MAX_USER_EVENTS, Limits
from touchline.streamer.engine.loaded import LoadedUsers
from touchline.streamer.engine.transaction import Kept
from touchline.streamer.events.times import NEVER
from touchline.streamer.events.user_ids import UserKey
from touchline.streamer.state.position import Position
from touchline.streamer.state.users import RareState, encode

_NOTHING_RARE = encode(RareState())


class Keeper:
    """Leaves the totals as they are. `old` and `new` are all the users' journeys, in order."""

    def __init__(
        self,
        users: LoadedUsers,
        old: JourneyTable,
        new: JourneyTable,
        positions: Sequence[Position],
        limits: Limits,
        observed: str | None,
    ) -> None:
        self._users, self._old, self._new = users, old, new
        self._positions, self._limits, self._observed = positions, limits, observed
        self._columns = columns = users.columns.copy()  # as they are to be stored
        self._is_changed = columns[:, NEW_START] != columns[:, OLD_START]
        self._is_changed[users.rewritten] = True
        self._holds = holds = Holds.of(new, limits, observed)
        self._is_let_go = self._expired() | (columns[holds.user, IS_ERASED] != 0)
        self._shed()
        self._is_changed[holds.user[self._is_let_go]] = True
        self._kept = holds.take(~self._is_let_go)
        self._is_kept = np.zeros(users.table.used, np.bool_)
        self._is_kept[spans(self._kept.start, self._kept.stop)] = True
        self.is_final: Flags = ~self._is_kept[new.origins[new[STOP] - 1]]

    def kept(self, timed_out: Ints, expired: Ints) -> list[Kept]:
        """For each partition. Its timers have gone off for these users."""
        new, columns, rows = self._new.take(~self.is_final), self._columns, self._users.table.rows
        conversions = new[STOP][new.converted] - 1
        rows[new.origins[conversions]] = rows[conversions]  # a layer's copy has the credit
        old_holds = Holds.of(self._old, self._limits, self._observed)
        old_timeouts, old_expiries = self._dues(self._old, old_holds)
        timeouts, expiries = self._dues(new, self._kept)
        if len(expired):
            self._users.revise(dict.fromkeys(expired[columns[expired, RARE] != 0].tolist()))
        if self._users.revisions:
            self._save_revisions(old_expiries, expiries)
        old_timeouts[timed_out] = old_expiries[expired] = NEVER
        timers = self._timers(old_timeouts, timeouts), self._timers(old_expiries, expiries)
        return [Kept(*stored, *due) for stored, *due in zip(self._packed(), *timers, strict=True)]

    def _expired(self) -> Flags:
        holds, is_expired = self._holds, np.zeros(len(self._holds.user), np.bool_)
        for part, at in enumerate(self._positions):
            if at.forgetting >= 0:
                own = (holds.expires_at < at.forgetting) & (self._columns[holds.user, PART] == part)
                own &= self._columns[holds.user, IS_ERASED] == 0
                times = holds.ends_at, holds.last_order
                at.forget(*(int(each[own].max(initial=-1)) for each in times))
                is_expired |= own
        return is_expired

    def _shed(self) -> None:
        """Let go of the oldest journeys of each user who is over the limit."""
        holds = self._holds
        if self._users.table.used <= MAX_USER_EVENTS:
            return
        sizes = (holds.stop - holds.start) * ~self._is_let_go
        held = np.bincount(holds.user, sizes)
        self._users.revise(over := np.flatnonzero(held > MAX_USER_EVENTS).tolist())
        may_go = ~self._is_let_go & ((holds.expires_at != NEVER) | (sizes > MAX_USER_EVENTS))
        # Overlapping journeys of several names can fill a hold that is open, and so ends later.
        newest = self._users.table.rows[holds.stop - 1, TIME]
        ends_at = np.where(holds.expires_at == NEVER, newest, holds.ends_at)
        for index in over:
            own = np.flatnonzero((holds.user == index) & may_go)
            shed = own[sizes[own].cumsum() - sizes[own] < held[index] - MAX_USER_EVENTS]
            rare, self._is_let_go[shed] = self._users.revisions[index].rare, True
            rare.shed_until = int(ends_at[shed].max(initial=rare.shed_until))

    def _dues(self, journeys: JourneyTable, holds: Holds) -> tuple[Ints, Ints]:
        """When each user's open journeys time out, and when the first of their others expires."""
        timeouts, expiries = np.full((2, len(self._columns)), NEVER)
        is_open = journeys[STATUS] == OPEN
        timeouts[journeys.of_user(OWNER)[is_open]] = journeys.ends_at[is_open]
        np.minimum.at(expiries, holds.user, holds.expires_at)
        return timeouts, expiries

    def _save_revisions(self, old_expiries: Ints, expiries: Ints) -> None:
        table, columns, revisions = self._users.table, self._columns, self._users.revisions
        indexes, flags, packed, figures = list(revisions), self._is_kept.tobytes(), [], []
        rows = columns[indexes][:, [PART, RARE, NEW_START, NEW_STOP]].tolist()
        for revision, (part, stored, start, stop) in zip(revisions.values(), rows, strict=True):
            rare, was_due = revision.rare, revision.rare.expires_at
            events = list(compress(revision.events, flags[start:stop]))
            revision.let_go(events, self._positions[part])
            packed.append(b"" if (encoded := encode(rare)) == _NOTHING_RARE else encoded)
            differs, has_id = packed[-1] != table.heap.binary(stored), bool(events or rare.copies)
            figures.append((was_due, rare.expires_at, revision.plain_from, differs, has_id))
        at = np.array(indexes)
        were_due, dues, columns[at, PLAIN_FROM], differ, have_ids = np.array(figures, np.int64).T
        old_expiries[at], expiries[at] = (
            np.minimum(old_expiries[at], were_due),
            np.minimum(expiries[at], dues),
        )
        columns[at, RARE] = table.heap.add_binary(packed)
        columns[at, USER_ID] *= have_ids  # an id is stored only beside events
        self._is_changed[at] |= differ != 0

    def _timers(self, set_for: Ints, dues: Ints) -> list[tuple[list[UserKey], Ints]]:
        chosen, parts = self._by_partition(dues < set_for)
        keys, dues = self._keys(chosen), dues[chosen]
        return [(keys[part], dues[part]) for part in parts]

    def _packed(self) -> list[tuple[dict[UserKey, bytes], list[UserKey]]]:
        table, columns, kept = self._users.table, self._columns, self._kept
        counts = np.bincount(kept.user, kept.stop - kept.start, len(columns)).astype(np.int64)
        is_left = (counts | columns[:, RARE]) != 0
        is_changed = self._is_changed & (columns[:, IS_ERASED] == 0)
        gone, gone_parts = self._by_partition(is_changed & ~is_left & (columns[:, IS_STORED] != 0))
        chosen, parts = self._by_partition(is_changed & is_left)
        written = kept.take(is_changed[kept.user])
        written = written.take(columns[written.user, PART].astype(np.int16).argsort(kind="stable"))
        rows, counts = spans(written.start, written.stop), counts[chosen]
        labels, ends = table.rows[rows, LABEL], np.concatenate([[0], counts.cumsum()])
        for partition, part in zip(self._users.partitions, parts, strict=True):
            if len(own := labels[ends[part.start] : ends[part.stop]]):
                own[:] = partition.labels.numbers_of(own, table.labels)
        packed = pack_users(table, columns[chosen], counts, rows, labels)
        keys, gone_keys = self._keys(chosen), self._keys(gone)
        return [
            (dict(zip(keys[part], packed[part], strict=True)), gone_keys[gone_part])
            for part, gone_part in zip(parts, gone_parts, strict=True)
        ]

    def _by_partition(self, is_chosen: Flags) -> tuple[Ints, list[slice]]:
        """The chosen users in the order of their partitions, and each partition's among them."""
        chosen = is_chosen.nonzero()[0]
        parts = self._columns[chosen, PART].astype(np.int16)
        ends = np.bincount(parts, minlength=len(self._positions)).cumsum().tolist()
        return chosen[parts.argsort(kind="stable")], [slice(*each) for each in pairwise([0, *ends])]

    def _keys(self, users: Ints) -> list[UserKey]:
        return list(map(self._users.keys.__getitem__, users.tolist()))
