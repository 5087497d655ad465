"""Checking a part of an event file, and giving each row its place in time."""

from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple, cast

import numpy as np
import polars as pl

from touchline.models.journeys import Flags
from touchline.offline.files.lumps import Timestamp
from touchline.offline.files.numbering import featureless, is_idless
from touchline.offline.files.parts import Records, SpilledRecords
from touchline.offline.files.rows import LINES_PER_FILE, UNUSABLE, frame_of, pack_event
from touchline.streamer.decoding import Decoder
from touchline.streamer.engine.admission import FUTURE_TOLERANCE
from touchline.streamer.events import (
    CONVERSION,
    IMPRESSION,
    REFUND,
    SPEND,
    Event,
    Rejected,
    unpack_features,
)
from touchline.streamer.fields import parse_fields
from touchline.streamer.settings import Settings
from touchline.streamer.times import NEVER, now

_CONTENT_ID_LENGTH = 32
_UNREADABLE = Event(-1, IMPRESSION, "")


class Other(NamedTuple):
    """Spend, a link or an erasure, which matters beyond its own row."""

    line: int
    user: str
    event: Event
    timestamp: Timestamp  # as written
    currency: str | None


@dataclass
class Observed:
    """What some rows show about their file."""

    usable: int = 0
    unusable: int = 0
    skipped: int = 0
    problem: tuple[int, str] | None = None  # the first line that cannot be used, and why
    unread_flag: str | None = None
    features: set[str] = field(default_factory=set)
    channels: set[str] = field(default_factory=set)
    has_conversions: bool = False
    first_time: int = NEVER  # of touches and conversions
    last_time: int = -1
    others: list[Other] = field(default_factory=list)


@dataclass(frozen=True)
class Ranker:
    settings: Settings
    until: int
    file: int
    layout: str

    def rank(self, given: Records | SpilledRecords) -> tuple[pl.DataFrame, Observed]:
        """A row keeps its event if its record is in the spill, and else its record."""
        part = given.read() if isinstance(given, SpilledRecords) else given
        found = Observed(skipped=part.skipped, unread_flag=part.unread_flag)
        users, decoded = Decoder(self.settings).decode_all(part.records)
        events, is_usable = self._with_stand_ins(part, users, decoded, found)
        frame = self._frame(users, events, part.lines)
        frame = frame.with_columns(idless=self._idless(part.records, events) & is_usable)
        if isinstance(given, SpilledRecords):
            edges = pl.Series(given.edges, dtype=pl.Int64)
            packed = pl.Series(list(map(pack_event, decoded)), dtype=pl.Binary)
            sizes = edges.diff()[1:].cast(pl.Int32)
            frame = frame.with_columns(event=packed, start=edges[:-1], size=sizes)
        else:
            frame = frame.with_columns(record=pl.Series(part.records, dtype=pl.Binary))

        time, kind = frame["rank"].to_numpy() // 2, frame["kind"].to_numpy()
        self._note_touches(
            list(compress(events, (is_usable & (kind < CONVERSION)).tolist())), found
        )
        found.has_conversions = bool((is_usable & (kind == CONVERSION)).any())
        counts = is_usable & (time <= min(self.until, now() + FUTURE_TOLERANCE))
        if len(times := time[counts & (kind <= CONVERSION)]):
            found.first_time, found.last_time = int(times.min()), int(times.max())
        for at in np.flatnonzero(counts & (kind > CONVERSION) & (kind != REFUND)).tolist():
            fields = parse_fields(part.records[at])
            written = fields.timestamp, fields.currency
            found.others.append(Other(part.lines[at], users[at], events[at], *written))
        return frame.filter((time <= self.until) & ~(counts & (kind == SPEND))), found

    def rank_unchecked(self, part: Records) -> pl.DataFrame:
        lenient = featureless(self.settings)
        users, events = zip(*(_unchecked(each, lenient) for each in part.records), strict=True)
        frame = self._frame(list(users), list(events), part.lines)
        return frame.with_columns(record=pl.Series(part.records, dtype=pl.Binary))

    def _with_stand_ins(
        self, part: Records, users: list[str], decoded: list[Event | None], found: Observed
    ) -> tuple[list[Event], Flags]:
        """An event to order each row by, and whether the row is usable. Completes `users`."""
        unusable = [at for at, event in enumerate(decoded) if event is None]
        found.usable, found.unusable = len(decoded) - len(unusable), len(unusable)
        events, is_usable = cast(list[Event], decoded.copy()), np.ones(len(decoded), np.bool_)
        if unusable:
            found.problem = self._problem(part, min(unusable, key=part.lines.__getitem__))
            is_usable[unusable], lenient = False, featureless(self.settings)
            for at in unusable:
                users[at], events[at] = _unchecked(part.records[at], lenient)
        return events, is_usable

    def _note_touches(self, touches: list[Event], found: Observed) -> None:
        found.channels = {event.channel for event in touches}
        if self.settings.features:
            packs = {event.features for event in touches}
            found.features = {name for packed in packs for name in unpack_features(packed)}

    def _frame(self, users: list[str], events: list[Event], lines: list[int]) -> pl.DataFrame:
        time = np.array([event.time for event in events], np.int64)
        kind = np.array([event.kind for event in events], np.int8)
        return frame_of(
            rank=np.maximum(2 * time + (kind >= CONVERSION), UNUSABLE),
            place=np.array(lines, np.int64) + self.file * LINES_PER_FILE,
            user=users,
            kind=kind,
            idless=False,
            flat=self.layout != "jsonl" and bool(self.settings.features),
        )

    def _idless(self, records: list[bytes], events: list[Event]) -> Flags:
        idless = np.zeros(len(events), np.bool_)
        # In a recording, equal id-less records are resends, as they were live.
        if self.layout != "recording":
            maybe = [at for at, event in enumerate(events) if len(event.id) == _CONTENT_ID_LENGTH]
            idless[maybe] = [is_idless(parse_fields(records[at])) for at in maybe]
        return idless

    def _problem(self, part: Records, index: int) -> tuple[int, str] | None:
        try:
            Decoder(self.settings).decode(part.records[index])
        except Rejected as rejected:
            return (line := part.lines[index]), part.problems.get(line, rejected.message)
        return None


def _unchecked(record: bytes, lenient: Decoder) -> tuple[str, Event]:
    """A worker with other settings may accept what these reject, so it must keep its place."""
    try:
        fields = parse_fields(record)
        fields.currency = None
        return lenient.check(fields)
    except Rejected:
        return "", _UNREADABLE
