"""In files, links and erasures apply from the start: each row is given to its final user."""

from collections import defaultdict
from itertools import compress

import msgspec
from msgspec.structs import replace

from touchline.offline.history.numbering import identified
from touchline.offline.history.rows import HistoryRows
from touchline.streamer.events.decoding import Decoder
from touchline.streamer.events.event import (
    CLICK,
    CONVERSION,
    ERASE,
    IDENTIFY,
    IMPRESSION,
    REFUND,
    Event,
    Rejected,
)
from touchline.streamer.events.fields import Fields, parse_fields
from touchline.streamer.events.refusals import refusal, user_named_in
from touchline.streamer.events.times import NEVER, format_time
from touchline.streamer.events.user_ids import ERASED, MOST_HOPS, Link, UserKey, goes_on, key_of

_MOVABLE = (IMPRESSION, CLICK, CONVERSION, REFUND)
_OF_ERASED_USER = Rejected("invalid", "its user was erased, so no more is kept")
_Period = tuple[int, Link | None]  # a time, and the link that the id's events follow up to then


class FileLinks:
    """If it `hides_erased`, an erased user's rows get an id that is counted but never published.

    Unless it `moves` rows, all others keep their ids.
    """

    def __init__(self, hides_erased: bool) -> None:
        self.moves = self._ends_all = True
        self._hidden: dict[str, int | None] = {}  # the ids given, with their erasures' times
        self._hides_erased = hides_erased
        self._claims: dict[str, list[Link]] = defaultdict(list)
        self._erasures: dict[str, list[int]] = defaultdict(list)
        self._periods: dict[str, list[_Period]] = {}

    def add(self, user_id: str, event: Event) -> None:
        if event.kind == ERASE:
            self._erasures[user_id].append(event.time)
        elif event.kind == IDENTIFY and event.refers_to != user_id:
            self._claims[event.refers_to].append(Link(event.time, user_id))

    @property
    def is_complete(self) -> bool:
        """Whether `apply` has left the engine no events to move."""
        return self._ends_all and (self.moves or not self._claims)

    @property
    def changes_rows(self) -> bool:
        return bool((self._claims and self.moves) or (self._erasures and self._hides_erased))

    def user_of(self, id_: str, time: int) -> str:
        """The id that an event is counted under."""
        if id_ not in self._claims and id_ not in self._erasures:
            return id_
        if (user_id := self._end_of(id_, time)) is None:
            self._ends_all = False
            return id_
        erased_at = self._period(user_id, time)[0]
        if erased_at == NEVER or not self._hides_erased:
            return user_id if self.moves else id_
        hidden = ERASED + key_of(f"{erased_at} {user_id}").hex()
        self._hidden.setdefault(hidden, erased_at)
        return hidden

    def take_hidden(self) -> list[tuple[str, int]]:
        """The ids given since the last call. Their events must be erased in turn."""
        new = [(id_, time) for id_, time in self._hidden.items() if time is not None]
        self._hidden = dict.fromkeys(self._hidden)
        return new

    def apply(self, rows: HistoryRows, decoder: Decoder) -> HistoryRows:
        users, times, kinds = rows.users, rows.times, rows.frame["kind"].to_list()
        moved, replaced, is_undecoded = {}, {}, rows.frame["id"].is_null().to_list()
        is_named = (user in self._claims or user in self._erasures for user in users)
        for at in compress(range(len(users)), is_named):
            if kinds[at] in _MOVABLE and (user := self.user_of(users[at], times[at])) != users[at]:
                users[at] = user
                if is_undecoded[at]:
                    moved[at] = replace(identified(rows[at], decoder), user_id=user)
        if self._erasures and self._hides_erased:
            # An erased link is left out, and its anonymous id is erased in its place.
            for at in (at for at, kind in enumerate(kinds) if kind == IDENTIFY):
                id_ = str(parse_fields(rows[at]).anonymous_id).strip()
                if (erased_at := self._period(id_, times[at])[0]) < NEVER:
                    users[at], replaced[at] = id_, erasure(id_, erased_at)
            # An unreadable row has no time, so any erasure of its user takes its bytes.
            for at in (at for at, user in enumerate(users) if not user):
                if (id_ := user_named_in(rows[at])) and self._period(id_, 0)[0] < NEVER:
                    replaced[at] = refusal(b"", _OF_ERASED_USER)
        encoded = {at: msgspec.json.encode(fields) for at, fields in moved.items()}
        return rows.rewritten(encoded | replaced).given_to(users)

    def _end_of(self, id_: str, time: int) -> str | None:
        """Where an event ends up; None if that is an id with a link, which the engine must find."""
        passed: list[UserKey] = []
        while (link := self._period(id_, time)[1]) is not None:
            if not goes_on(key := key_of(id_), passed):
                return None
            passed.append(key)
            id_ = link.user_id
        return id_

    def _period(self, id_: str, time: int) -> _Period:
        return next(period for period in self._periods_of(id_) if time <= period[0])

    def _periods_of(self, id_: str, depth: int = 0) -> list[_Period]:
        """Each ends with an erasure of the id, or of a user that it was linked to by then."""
        if id_ not in self._claims and id_ not in self._erasures:
            return [(NEVER, None)]
        if id_ in self._periods:
            return self._periods[id_]
        periods: list[_Period] = []
        since = -1
        while since < NEVER:
            end = min((at for at in self._erasures.get(id_, ()) if at > since), default=NEVER)
            claims = (each for each in self._claims.get(id_, ()) if since < each.time <= end)
            link = min(claims, default=None)
            if link is not None and self._erasures and depth < MOST_HOPS:
                ends = (at for at, _ in self._periods_of(link.user_id, depth + 1))
                end = min(end, next(at for at in ends if at >= link.time))
            periods.append((since := end, link))
        if not depth:
            self._periods[id_] = periods
        return periods


def erasure(user_id: str, time: int) -> bytes:
    return msgspec.json.encode(Fields(user_id=user_id, type="erase", timestamp=format_time(time)))
