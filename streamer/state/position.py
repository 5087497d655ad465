"""How far a partition has come: in its log, in time, and in forgetting."""

from collections.abc import Mapping

import msgspec
import numpy as np

from touchline.models.journeys import DAY, Ints
from touchline.streamer.events.batch import Bookmark
from touchline.streamer.events.control import Settled, Stamp
from touchline.streamer.events.times import NEVER

_DAYS_OF_PROOF = 4  # a leap in time is believed once this many different days have followed it
_HOLD, _LONGEST_HOLD = DAY, 7 * DAY


class Position(msgspec.Struct):
    """Anyone may read its fields. Only its methods change them."""

    offset: int = 0  # of the next record to read
    state: str = ""  # names this namespace's state, as against one that was lost before it
    bookmark: Bookmark | None = None  # of the last record read
    revision_lead: int = 0  # added to the offset to give `revision`; 0 unless Kafka lost records
    heard: dict[int, Stamp] = {}  # the last note from each partition

    stream_time: int = msgspec.field(default=-1, name="time")  # the newest accepted timestamp
    # The later of stream time and the newest heartbeat. It times journeys out.
    timeout_clock: int = msgspec.field(default=-1, name="clock")
    # How far its timers have fired. A journey that ended before this has been counted as timed
    # out, which so needs no write to its user.
    timed_out_until: int = -1
    next_timeout: int = NEVER
    next_expiry: int = NEVER

    days: tuple[int, ...] = ()  # the last few stream times that were a day or more apart
    held_since: int = -1
    held_until: int = -NEVER  # nothing is forgotten before stream time has passed this
    forgetting: int = -1  # just after a `Settled`, its time: what expired before that is let go
    # Events up to these times are late, because what they could change or repeat is gone.
    forgotten_touches: int = -1
    forgotten_orders: int = -1
    conversion_names: tuple[str, ...] = ()  # that it has accepted, beside the default
    format_1_refund_window: int | None = None  # only in state that was migrated

    @classmethod
    def of(cls, meta: Mapping[str, bytes]) -> Position:
        return msgspec.json.decode(meta["position"], type=cls) if "position" in meta else cls()

    @property
    def revision(self) -> int:
        return self.offset + self.revision_lead

    @property
    def has_due_timers(self) -> bool:
        return self.next_timeout < self.timeout_clock or self.next_expiry < self.forgetting

    @property
    def proven_time(self) -> int:
        """Stream time, less any leap that a few stray timestamps could have made."""
        return min(self.stream_time, self.days[0] + _DAYS_OF_PROOF * DAY) if self.days else -1

    @property
    def is_held(self) -> bool:
        return self.stream_time <= self.held_until

    def read_to(self, offset: int, bookmark: Bookmark | None) -> None:
        self.offset, self.bookmark, self.forgetting = offset, bookmark or self.bookmark, -1

    def skip_to(self, offset: int) -> None:
        # Revisions and stamps must keep rising even if the offset falls.
        self.revision_lead += max(0, self.offset - offset)
        self.offset, self.bookmark = offset, None

    def hear(self, sender: int, stamp: Stamp) -> Stamp:
        """Note that a partition's notes have come up to `stamp`. Returns how far they had come."""
        before = self.heard.get(sender, (-1, -1))
        self.heard = self.heard | {sender: max(before, stamp)}
        return before

    def advance(self, times: Ints) -> Ints:
        """Past some accepted timestamps. Returns what stream time was after each."""
        reached: Ints = np.maximum.accumulate(np.maximum(times, self.stream_time))
        if len(times) and (newest := reached.item(-1)) > self.stream_time:
            while (due := self.days[-1] + DAY if self.days else self.stream_time + 1) <= newest:
                self.days = (*self.days, reached.item(reached.searchsorted(due)))[-_DAYS_OF_PROOF:]
            self.stream_time = newest
            self.beat(newest)
        return reached

    def beat(self, time: int) -> None:
        self.timeout_clock = max(self.timeout_clock, time)

    def time_out(self, next_timeout: int) -> None:
        """As far as the clock, or as the first timer that is left for the next commit."""
        self.timed_out_until = max(self.timed_out_until, min(self.timeout_clock, next_timeout))

    def hold(self, stream_time: int) -> None:
        """Put forgetting off, since old history is coming in. A trickle cannot do so for ever."""
        if stream_time > self.held_until + _HOLD:
            self.held_since = stream_time
        self.held_until = min(stream_time + _HOLD, self.held_since + _LONGEST_HOLD)

    def settle(self, settled: Settled) -> None:
        if settled.is_sorted or not self.is_held:
            self.forgetting = settled.time

    def forget(self, touches: int = -1, orders: int = -1) -> None:
        self.forgotten_touches = max(self.forgotten_touches, touches)
        self.forgotten_orders = max(self.forgotten_orders, orders)

    def learn_name(self, name: str) -> None:
        self.conversion_names += (name,)

    def set_timers(self, next_timeout: int, next_expiry: int) -> None:
        self.next_timeout, self.next_expiry = next_timeout, next_expiry
