"""In files, links apply from the start: an anonymous id's rows are given to its user."""

from collections import defaultdict
from itertools import chain, compress

import msgspec
import polars as pl

from touchline.offline.history.numbering import is_idless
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
)
from touchline.streamer.events.fields import parse_fields
from touchline.streamer.events.times import NEVER
from touchline.streamer.events.user_ids import Link

_MOVABLE = (IMPRESSION, CLICK, CONVERSION, REFUND)


class FileLinks:
    def __init__(self) -> None:
        self._links: dict[str, Link] = {}
        self._erasures: dict[str, list[int]] = defaultdict(list)

    def add(self, user_id: str, event: Event) -> None:
        if event.kind == ERASE:
            self._erasures[user_id].append(event.time)
        elif event.kind == IDENTIFY and event.refers_to != user_id:
            link = Link(event.time, user_id)
            self._links[event.refers_to] = min(link, self._links.get(event.refers_to, link))

    def __bool__(self) -> bool:
        return bool(self._links)

    @property
    def moves_all_events(self) -> bool:
        """Whether `apply` leaves the engine no events to move."""
        chains = any(link.user_id in self._links for link in self._links.values())
        return not chains and not self._erasures

    def apply(self, rows: HistoryRows, decoder: Decoder) -> pl.DataFrame:
        users, times, kinds = rows.users, rows.times, rows.frame["kind"].to_list()
        moved = {}
        for index in compress(range(len(users)), map(self._links.__contains__, users)):
            link = self._links[id_ := users[index]]
            if kinds[index] in _MOVABLE and times[index] <= self._broken_at(id_, link):
                fields = parse_fields(rows[index])
                # Its id is the one that it would have without the link, so a resend is known.
                if is_idless(fields):
                    fields.event_id = decoder.content_id(fields)
                fields.user_id = users[index] = link.user_id
                moved[index] = msgspec.json.encode(fields)
        return rows.rewritten(moved, keeps_events=True).frame.with_columns(user=pl.Series(users))

    def _broken_at(self, anonymous_id: str, link: Link) -> int:
        """Return the time until which `apply` follows a link. The engine handles later rows."""
        if link.user_id in self._links:  # its rows must stay its own, to stop after one hop
            return -1
        erasures = (self._erasures.get(id_, []) for id_ in (anonymous_id, link.user_id))
        broken_at = min(chain(*erasures), default=NEVER)
        return broken_at if link.time <= broken_at else -1
