"""One commit's changes to one partition, held in memory until they are stored."""

from collections import defaultdict
from copy import copy
from enum import IntEnum
from itertools import chain

from touchline.streamer.engine.ledger import Ledger
from touchline.streamer.engine.limits import MAX_USER_REFUNDS, Limits
from touchline.streamer.engine.outcome import Change, Outcome
from touchline.streamer.engine.post import Post
from touchline.streamer.engine.publishing import announce
from touchline.streamer.engine.revision import Context, UserRevision
from touchline.streamer.events.cutting import OPEN, TIMED_OUT, UserJourney, adds_touch, journey_of
from touchline.streamer.events.event import CONVERSION, REFUND, Event, Rejected
from touchline.streamer.events.times import Calendar
from touchline.streamer.events.user_ids import UserKey
from touchline.streamer.state.daily_spend import DailySpend, replace_daily_spend
from touchline.streamer.state.erasures import Erasure
from touchline.streamer.state.partition import Partition, Update
from touchline.streamer.state.users import User, encode

TIMERS_PER_TRANSACTION = 20_000  # a leap in time is worked off in several commits
_GONE = User()


class Phase(IntEnum):
    NEW = 0
    ADMITTING = 1
    TIMERS_POPPED = 2
    FIRING = 3
    CUT = 4
    FINISHED = 5


class OutOfPhase(RuntimeError):
    """A transaction was used out of order, which is a bug."""


class Transaction:
    """Collects what a stretch of records and its timers change in a partition.

    It is used once, in this order, and raises OutOfPhase otherwise:

    1. `load` the stored users that the records name. Any other user is taken to be new.
    2. Apply the records, with `take`, `set_spend`, `ask_erasure` and `revision_of`.
    3. Call `pop_timers`, and `load` the users that it returns.
    4. Call `recut`, and set `credit` on the conversions that it returns.
    5. Call `finish`, and commit the update that it returns.

    `pop_timers` and `finish` may read the store, and so raise Fenced or StoreUnavailable.
    Nothing here writes to the store, but the partition's timers and labels change in memory. So
    if the update is not committed, the partition must be loaded again.
    """

    def __init__(
        self,
        partition: Partition,
        limits: Limits,
        calendar: Calendar,
        keep_finals: bool,
        announces: bool,
    ) -> None:
        self.position = copy(partition.position)
        self.limits = limits
        self.outcome = Outcome(Ledger(calendar, limits.markov_order))
        self.post = Post(partition.number, partition.count)
        self.known: dict[UserKey, User] = {}
        self.done_erasures: list[Erasure] = []
        self._phase, self._is_admitting = Phase.NEW, False
        self._context = Context(limits, self.position, self.outcome, self.post, announces)
        self._ledger = self.outcome.ledger
        self._partition, self._packer = partition, partition.packer
        self._calendar = calendar
        self._timeout, self._max_touches = limits.timeout, limits.max_touches
        self._keep_finals, self._announces = keep_finals, announces
        self._timed_out: list[Change] = []  # timed out by the shortcut, and already counted
        self._changed: dict[UserKey, User] = {}
        # Touches taken by the shortcut, by id. They are packed last, if they are kept at all.
        self._appended: dict[UserKey, dict[str, Event]] = defaultdict(dict)
        self._referred_to: set[str] = set()  # the ids that those touches refer to
        self._revisions: dict[UserKey, UserRevision] = {}
        self._timeouts: dict[UserKey, int] = {}
        self._expiries: dict[UserKey, int] = {}
        self._timing_out: list[UserKey] = []
        self._expiring: list[UserKey] = []
        self._daily_spend: DailySpend = {}
        self._asked_erasures: list[Erasure] = []

    def load(self, users: dict[UserKey, User]) -> None:
        self._enter(Phase.ADMITTING if self._phase == Phase.NEW else Phase.FIRING)
        self.known |= users

    def revision_of(self, key: UserKey) -> UserRevision:
        """Decode a user for a full recomputation. No shortcut applies to them from then on."""
        self._require_admitting()
        return self._revise(key)

    def take(self, key: UserKey, user: User, event: Event) -> bool:
        """Apply an event. Returns False for a duplicate. Raises Rejected past the user's limit."""
        if not self._is_admitting:
            self._require_admitting()
        time, tail, timeout = event.time, user.tail, self._timeout
        gap, appended = time - user.last_time, self._appended[key]
        # The shortcut, for nearly all traffic: a new touch that comes after all the user's events
        # and either prolongs the open journey or stands apart from every closed one.
        if (
            (0 < gap <= timeout if tail else gap > timeout or not user.count)
            and event.kind < CONVERSION
            and user.count + len(appended) < self._max_touches
            and key not in self._revisions
            and not (tail and user.last_time + timeout < self.position.timeout_clock)
            and not (user.rare and user.rare.copies)
            # Neither an event nor a click's reference has this id. `in` is slower on bytes.
            and event.id not in appended
            and event.id not in self._referred_to
            and not (user.count and user.packed_events.rpartition(encode(event.id))[1])
            and not (event.refers_to and tail and user.expires_at is not None)
        ):
            if not tail:
                self._timeouts[key] = time + timeout
            if event.refers_to:
                self._referred_to.add(event.refers_to)
            if event.refers_to and tail and not adds_touch(self._events(key, user), event):
                self._ledger.count_cost(event)
            else:
                user.tail = self._ledger.extend(tail, event)
            appended[event.id] = event
            user.last_time = time
            return True
        revision = self._revise(key)
        if event.kind == REFUND and revision.holdings.refund_count >= MAX_USER_REFUNDS:
            raise Rejected(
                "limit",
                f"user_id already has {MAX_USER_REFUNDS:,} refunds; give each person an id of "
                "their own",
            )
        return revision.offer(event)

    def set_spend(self, event: Event, received_at: int) -> None:
        self._require_admitting()
        of = self._calendar.day(event.time), event.channel, event.campaign
        if received_at >= self._daily_spend.get(of, (0, 0))[1]:
            self._daily_spend[of] = event.amount, received_at

    def ask_erasure(self, key: UserKey, time: int) -> bool:
        """List an erasure for the next `Settled`. Returns False for a duplicate."""
        rare = self.revision_of(key).rare
        if is_new := time > rare.erasing_at:
            rare.erasing_at = time
            self._asked_erasures.append((key, time))
        return is_new

    def pop_timers(self) -> set[UserKey]:
        """Take out the timers that are due, and return the users to load before `recut`."""
        self._enter(Phase.TIMERS_POPPED)
        at = self.position
        self._timing_out = self._partition.timeouts.pop_due(
            at.timeout_clock, TIMERS_PER_TRANSACTION
        )
        self._timing_out += [key for key, due in self._timeouts.items() if due < at.timeout_clock]
        self._expiring = self._partition.expiries.pop_due(at.forgetting, TIMERS_PER_TRANSACTION)
        return {*self._timing_out, *self._expiring}

    def recut(self) -> list[UserJourney]:
        """Fire the timers and cut the changed users' journeys. Returns those to be scored."""
        self._enter(Phase.CUT)
        self._fire_timers()
        for revision in self._revisions.values():
            revision.recut()
            revision.let_go()
        return [
            (change.user_id, new)
            for change in (*self.outcome.changes, *self._timed_out)
            if (new := change.new) and new.status != OPEN and not new.credit
        ]

    def finish(self) -> Update:
        """Count the changed journeys in the totals, and return everything to commit."""
        self._enter(Phase.FINISHED)
        at, ledger, outcome = self.position, self._ledger, self.outcome
        for change in outcome.changes:
            if not change.is_erased:
                ledger.revise(change.old, change.new)
        outcome.changes += self._timed_out
        for key, appended in self._appended.items():
            if appended and key not in self._revisions and self._changed.get(key) is not _GONE:
                user = self._changed[key] = self.known[key]
                self._packer.append(user, appended.values())
        for key, revision in self._revisions.items():
            self._store(key, revision.stored, revision.to_user(self._packer))
        daily_spend = replace_daily_spend(self._daily_spend, self._partition.fence, ledger.totals)
        messages = outcome.rejects + self.post.messages(at.state)
        if self._announces:
            messages += announce(chain(outcome.passing, outcome.changes), at.revision)
        users = self._changed, self._timeouts, self._expiries
        erasures = self._asked_erasures, self.done_erasures
        return Update(at, *users, daily_spend, ledger.close(), *erasures, messages)

    def _enter(self, phase: Phase) -> None:
        if phase != self._phase + 1:
            raise OutOfPhase(f"{phase.name} cannot follow {self._phase.name}")
        self._phase, self._is_admitting = phase, phase == Phase.ADMITTING

    def _require_admitting(self) -> None:
        if not self._is_admitting:
            raise OutOfPhase(f"no record can be applied while {self._phase.name}")

    def _revise(self, key: UserKey) -> UserRevision:
        revision = self._revisions.get(key)
        if revision is None:
            user = self.known.setdefault(key, User())
            revision = UserRevision(key, user, self._events(key, user), self._context)
            self._revisions[key] = revision
        return revision

    def _events(self, key: UserKey, user: User) -> list[Event]:
        events = self._packer.events(user)
        if key in self._appended:
            events += self._appended[key].values()
        return events

    def _fire_timers(self) -> None:
        at, timeout = self.position, self._timeout
        for key in dict.fromkeys(self._timing_out):
            user = self.known.get(key)
            if user is not None and user.tail:
                if (due := user.last_time + timeout) < at.timeout_clock:
                    self._time_out(key, user, due)
                else:
                    self._timeouts[key] = due
        for key in dict.fromkeys(self._expiring):
            user = self.known.get(key)
            if user is None or user.expires_at is None:
                continue
            ends_at = user.last_time + timeout
            is_over = not user.tail and ends_at + self.limits.lateness < at.forgetting
            needs_revision = user.rare or user.packed_bookings or self._keep_finals
            if is_over and not needs_revision and key not in self._revisions:
                self._changed[key] = _GONE
                at.forget(touches=ends_at)
            else:
                self._expiries[key] = user.expires_at
                if user.expires_at < at.forgetting:
                    self._revise(key)

    def _time_out(self, key: UserKey, user: User, due: int) -> None:
        """Time a journey out. A user who has nothing else skips the full recomputation."""
        if user.expires_at is not None or user.rare is not None or key in self._revisions:
            self._timeouts[key] = due
            self._revise(key)
            return
        self._timeouts.pop(key, None)
        self._ledger.time_out(user.tail)
        user.tail, user.expires_at = (), due + self.limits.lateness
        is_final = user.expires_at < self.position.forgetting
        if self._announces or (is_final and self._keep_finals):
            journey = journey_of(self._events(key, user), TIMED_OUT, due, self._max_touches)
            self._timed_out.append(Change(user.id, None, journey))
            if is_final:
                self.outcome.finals.append((user.id, journey))
        self.known[key] = self._changed[key] = _GONE if is_final else user
        if is_final:
            self.position.forget(touches=due)
        else:
            self._expiries[key] = user.expires_at

    def _store(self, key: UserKey, old: User, new: User) -> None:
        """Add a revised user to the update, with timers for their next timeout and expiry."""
        self._changed[key] = new
        sooner = not old.tail or new.last_time < old.last_time
        if (self._timeouts.pop(key, None) is not None or sooner) and new.tail:
            self._timeouts[key] = new.last_time + self._timeout
        unsaved = self._expiries.pop(key, None) is not None
        due = new.expires_at
        if due is not None and (unsaved or old.expires_at is None or due < old.expires_at):
            self._expiries[key] = due
