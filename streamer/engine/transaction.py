"""One commit's changes to one partition, held in memory until they are stored."""

from collections import defaultdict
from copy import copy

from touchline.models.journeys import HOUR
from touchline.streamer.engine.ledger import Ledger
from touchline.streamer.engine.limits import MAX_USER_REFUNDS, Limits, require_room
from touchline.streamer.engine.outcome import Change, Outcome
from touchline.streamer.engine.revision import UserRevision
from touchline.streamer.events.cutting import OPEN, TIMED_OUT, UserJourney, adds_touch, journey_of
from touchline.streamer.events.event import CONVERSION, REFUND, Event
from touchline.streamer.events.times import Calendar
from touchline.streamer.events.user_ids import UserKey
from touchline.streamer.state.daily_spend import DailySpend, replace_daily_spend
from touchline.streamer.state.partition import Partition, Update
from touchline.streamer.state.users import User, encode

TIMERS_PER_TRANSACTION = 20_000  # a leap in time is worked off in several commits
_WAIT_FOR_MOVES = 6 * HOUR  # before looking again at a user who has linked ids
_GONE = User()


class Transaction:
    """Collects what a batch and its timers change in a partition. It is used once, in this order:

    1. Put the stored users that the batch names into `known`. Any other user is taken to be new.
    2. Apply the records, with `take`, `set_spend` and `Links`.
    3. Call `pop_timers`, and put the users that it returns into `known`.
    4. Call `recut`, and set `credit` on the conversions that it returns.
    5. Call `finish`, and commit the update that it returns.

    The order is not checked. Only `take` raises Rejected, and the transaction can go on after it.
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
        self.known: dict[UserKey, User] = {}  # the engine loads those that a batch or a timer names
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

    def user(self, key: UserKey) -> User:
        """Return the user who was loaded under this key, or else a new one."""
        return self.known.get(key) or self.known.setdefault(key, User())

    def revision_of(self, key: UserKey) -> UserRevision:
        """Decode a user for a full recomputation. No shortcut applies to them from then on."""
        revision = self._revisions.get(key)
        if revision is None:
            user = self.user(key)
            revision = UserRevision(
                user, self._events(key, user), self.limits, self.position, self.outcome
            )
            self._revisions[key] = revision
        return revision

    def take(self, key: UserKey, user: User, event: Event) -> bool:
        """Apply an event. Returns False for a duplicate. Raises Rejected past the user's limit."""
        time, tail, timeout = event.time, user.tail, self._timeout
        gap, appended = time - user.last_time, self._appended[key]
        # The shortcut, for nearly all traffic: a new touch that comes after all the user's events
        # and either prolongs the open journey or stands apart from every closed one.
        if (
            (0 < gap <= timeout if tail else gap > timeout or not user.count)
            and event.kind < CONVERSION
            and user.count + len(appended) < self._max_touches
            and key not in self._revisions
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
        if event.kind == REFUND and user.rare and len(user.rare.refunds) >= MAX_USER_REFUNDS:
            self.revision_of(key).recut()  # a batch may span months
        require_room(user, event.kind == REFUND)
        return self.revision_of(key).offer(event)

    def count_erased(self, key: UserKey, events: list[Event]) -> None:
        """Count events whose user was erased while they were moving, without storing them."""
        if events:
            revision = UserRevision(User(), [], self.limits, self.position, self.outcome)
            revision.take_in(key.hex(), events)
            revision.erase()

    def set_spend(self, event: Event) -> None:
        self._daily_spend[self._calendar.day(event.time), event.channel, event.campaign] = (
            event.amount
        )

    def pop_timers(self) -> set[UserKey]:
        """Take out the timers that are due, and return the users to load before `recut`."""
        at = self.position
        at.timeout_clock = max(at.timeout_clock, at.stream_time)
        self._timing_out = self._partition.timeouts.pop_due(
            at.timeout_clock, TIMERS_PER_TRANSACTION
        )
        self._timing_out += [key for key, due in self._timeouts.items() if due < at.timeout_clock]
        self._expiring = self._partition.expiries.pop_due(at.stream_time, TIMERS_PER_TRANSACTION)
        return {*self._timing_out, *self._expiring}

    def recut(self) -> list[UserJourney]:
        """Fire the timers and cut the changed users' journeys. Returns those to be scored."""
        self._fire_timers()
        for revision in self._revisions.values():
            revision.recut()
        return [
            (change.user_id, new)
            for change in (*self.outcome.changes, *self._timed_out)
            if (new := change.new) and new.status != OPEN and not new.credit
        ]

    def finish(self) -> Update:
        """Count the changed journeys in the totals, and return everything to commit."""
        at, ledger, changes = self.position, self._ledger, self.outcome.changes
        for change in changes:
            if not change.is_erased:
                ledger.revise(change.old, change.new)
        changes += self._timed_out
        for key, appended in self._appended.items():
            if appended and key not in self._revisions and self._changed.get(key) is not _GONE:
                user = self._changed[key] = self.known[key]
                self._packer.append(user, appended.values())
        for key, revision in self._revisions.items():
            self._store(key, revision.stored, revision.to_user(self._packer))
        daily_spend = replace_daily_spend(self._daily_spend, self._partition.fence, ledger.totals)
        totals, messages = ledger.close(), list(self.outcome.side_messages)
        return Update(
            at, self._changed, self._timeouts, self._expiries, daily_spend, totals, messages
        )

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
            final_at = self.limits.final_after(user.last_time + timeout, is_converted=False)
            if user.packed_credits:
                final_at = max(final_at, self.limits.final_after(user.last_time, is_converted=True))
            all_final = not user.tail and final_at < at.stream_time
            needs_revision = user.rare or self._keep_finals
            if all_final and not needs_revision and key not in self._revisions:
                self._changed[key] = _GONE
            else:
                self._expiries[key] = user.expires_at
                if user.expires_at < at.stream_time:
                    self.revision_of(key)

    def _time_out(self, key: UserKey, user: User, due: int) -> None:
        """Time a journey out. A user who has nothing else skips the full recomputation."""
        if user.expires_at is not None or user.rare is not None or key in self._revisions:
            self._timeouts[key] = due
            self.revision_of(key)
            return
        self._timeouts.pop(key, None)
        self._ledger.time_out(user.tail)
        user.tail, user.expires_at = (), self.limits.final_after(due, is_converted=False)
        is_final = user.expires_at < self.position.stream_time
        if self._announces or (is_final and self._keep_finals):
            journey = journey_of(self._events(key, user), TIMED_OUT, due, self._max_touches)
            self._timed_out.append(Change(user.id, None, journey))
            if is_final:
                self.outcome.finals.append((user.id, journey))
        self.known[key] = self._changed[key] = _GONE if is_final else user
        if not is_final:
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
            is_linked = new.rare is not None and bool(new.rare.devices)
            self._expiries[key] = (
                max(due, self.position.stream_time) + _WAIT_FOR_MOVES if is_linked else due
            )
