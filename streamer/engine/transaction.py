"""One commit's changes to one partition, held in memory until they are stored."""

from copy import copy
from enum import IntEnum
from typing import NamedTuple

from touchline.models.journeys import Ints
from touchline.streamer.engine.loaded import LoadedUsers
from touchline.streamer.engine.revision import Context, UserRevision
from touchline.streamer.events.event import Event
from touchline.streamer.events.feed import Message
from touchline.streamer.events.spend import payer_named
from touchline.streamer.events.times import NEVER, Calendar
from touchline.streamer.events.user_ids import UserKey
from touchline.streamer.state.daily_spend import DailySpend, Lump, replace_daily_spend
from touchline.streamer.state.erasures import Erasure
from touchline.streamer.state.partition import Update
from touchline.streamer.state.users import RareState
from touchline.streamer.totals.rows import Rows

TIMERS_PER_TRANSACTION = 20_000  # a leap in time is worked off in several commits
_NOTHING_RARE = RareState()


class Phase(IntEnum):
    ADMITTING = 0
    TIMERS_POPPED = 1
    FINISHED = 2


class OutOfPhase(RuntimeError):
    """A transaction was used out of order, which is a bug."""


class Kept(NamedTuple):
    """What is to be stored of a partition's users, and their new timers."""

    users: dict[UserKey, bytes]
    gone_users: list[UserKey]
    timeouts: tuple[list[UserKey], Ints]
    expiries: tuple[list[UserKey], Ints]


class Transaction:
    """A partition's share of a turn. It is used once, in this order, or raises OutOfPhase:

    1. Apply the records, with `set_spend`, `ask_erasure` and `revision_of`.
    2. Call `pop_timers`, and load the users that it returns.
    3. Call `finish`, and commit the update that it returns.

    `pop_timers` may read the store, and so raise Fenced or StoreUnavailable. Nothing here writes
    to the store, but the partition's timers and labels change in memory. So if the update is not
    committed, the partition must be loaded again.
    """

    def __init__(self, users: LoadedUsers, part: int, context: Context, calendar: Calendar) -> None:
        self._users, self._part, self._calendar = users, part, calendar
        self._partition = users.partitions[part]
        self.position = copy(self._partition.position)
        self.context, self.post = context, context.post
        self.rejects: list[Message] = []
        self.done_erasures: list[Erasure] = []
        self._phase = Phase.ADMITTING
        self._daily_spend: DailySpend = {}
        self._spend_fields: dict[str, bytes] = {}
        self._asked_erasures: list[Erasure] = []

    def revision_of(self, key: UserKey) -> UserRevision:
        self._require_admitting()
        return self._users.revision_of(self._part, key)

    def rare_of(self, key: UserKey) -> RareState:
        """Only to be read."""
        revision = self._users.revisions.get(self._users.places[self._part][key])
        return revision.rare if revision else _NOTHING_RARE

    def set_spend(self, event: Event, received_at: int) -> None:
        self._require_admitting()
        of = self._calendar.day(event.time), event.channel, event.campaign
        lump = Lump(payer_named(event.refers_to), event.amount, received_at)
        self._daily_spend.setdefault(of, []).append(lump)

    def ask_erasure(self, key: UserKey, time: int) -> bool:
        """List an erasure for the next `Settled`. Returns False for a duplicate."""
        rare = self.revision_of(key).rare
        if is_new := time > rare.erasing_at:
            rare.erasing_at = time
            self._asked_erasures.append((key, time))
        return is_new

    def pop_timers(self) -> tuple[list[UserKey], list[UserKey]]:
        """Take out the timers that are due. Returns the users of the timeouts and the expiries."""
        self._enter(Phase.TIMERS_POPPED)
        at, partition = self.position, self._partition
        self._spend_fields = replace_daily_spend(
            self._daily_spend, partition.fence, self.context.totals
        )
        # Migrated state may have timed journeys out in any order, so it first catches up.
        limit = TIMERS_PER_TRANSACTION if at.timed_out_until >= 0 else NEVER
        timing_out = partition.timeouts.pop_due(at.timeout_clock, limit)
        at.time_out(partition.timeouts.earliest)
        return timing_out, partition.expiries.pop_due(at.forgetting, TIMERS_PER_TRANSACTION)

    def finish(self, kept: Kept, totals: Rows, announced: list[Message]) -> Update:
        self._enter(Phase.FINISHED)
        messages = self.rejects + self.post.messages(self.position.state) + announced
        codes, erasures = self._users.table.labels.codes, (self._asked_erasures, self.done_erasures)
        return Update(self.position, *kept, self._spend_fields, totals, codes, *erasures, messages)

    def _enter(self, phase: Phase) -> None:
        if phase != self._phase + 1:
            raise OutOfPhase(f"{phase.name} cannot follow {self._phase.name}")
        self._phase = phase

    def _require_admitting(self) -> None:
        if self._phase:
            raise OutOfPhase(f"no record can be applied while {self._phase.name}")
