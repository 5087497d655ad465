"""Checking a part of an event file, and giving each row its place in time."""

from dataclasses import dataclass
from typing import cast

import numpy as np
import polars as pl

from touchline.offline.history.numbering import featureless, idless_fields, name_flat_rows
from touchline.offline.history.observed import Checked, Observed, observe
from touchline.offline.history.rows import (
    LINES_PER_FILE,
    UNUSABLE,
    frame_of,
    pack_event,
    sparse_records,
)
from touchline.offline.history.spill import SpilledRecords
from touchline.offline.readers.records import Records
from touchline.streamer.engine.admission import FUTURE_TOLERANCE
from touchline.streamer.events.decoding import Decoder
from touchline.streamer.events.event import CONVERSION, IMPRESSION, SPEND, Event, Rejected
from touchline.streamer.events.fields import parse_fields
from touchline.streamer.events.refusals import read_refusal
from touchline.streamer.events.times import now
from touchline.streamer.settings import Settings

_UNREADABLE = Event(-1, IMPRESSION, "")


@dataclass(frozen=True)
class Ranker:
    settings: Settings
    until: int
    file: int
    layout: str

    def rank(self, given: Records | SpilledRecords) -> tuple[pl.DataFrame, Observed]:
        """Decode rows and give each its sort key. Returns them, and what they show of their file.

        A row holds its decoded event if its record is in the spill, and otherwise the record.
        """
        part = given.read() if isinstance(given, SpilledRecords) else given
        users, decoded = Decoder(self.settings).decode_all(part.records)
        rows = self._checked(part, users, decoded)
        frame = self._with_idless(self._frame(rows), rows)
        if isinstance(given, SpilledRecords):
            packed = pl.Series(list(map(pack_event, decoded)), dtype=pl.Binary)
            sizes = pl.Series(given.sizes, dtype=pl.Int64)
            starts = given.start + sizes.cum_sum() - sizes
            frame = frame.with_columns(event=packed, start=starts, size=sizes.cast(pl.Int32))
        else:
            frame = _with_records(frame, part)
        counts = rows.is_usable & (rows.time <= min(self.until, now() + FUTURE_TOLERANCE))
        found = observe(rows, counts)
        found.problem = self._first_problem(rows)
        return frame.filter((rows.time <= self.until) & ~(counts & (rows.kind == SPEND))), found

    def rank_unchecked(self, part: Records) -> pl.DataFrame:
        """Make rows of records without decoding them. The engine will check them."""
        count = len(part.records)
        return _with_records(self._frame(self._checked(part, [""] * count, [None] * count)), part)

    def _checked(self, part: Records, users: list[str], decoded: list[Event | None]) -> Checked:
        events, is_usable = cast(list[Event], decoded.copy()), np.ones(len(decoded), np.bool_)
        lenient = featureless(self.settings)
        for at in [at for at, event in enumerate(decoded) if event is None]:
            users[at], events[at] = _stand_in(part.records[at], lenient)
            is_usable[at] = False
        time = np.array([event.time for event in events], np.int64)
        kind = np.array([event.kind for event in events], np.int64)
        return Checked(part, users, events, time, kind, is_usable)

    def _frame(self, rows: Checked) -> pl.DataFrame:
        return frame_of(
            rank=np.maximum(2 * rows.time + (rows.kind >= CONVERSION), UNUSABLE),
            place=np.array(rows.part.lines, np.int64) + self.file * LINES_PER_FILE,
            user=rows.users,
            kind=rows.kind,
            idless=False,
        )

    def _with_idless(self, frame: pl.DataFrame, rows: Checked) -> pl.DataFrame:
        # In a recording, equal id-less records are resends, as they were live.
        if self.layout == "recording" or not (idless := idless_fields(rows)):
            return frame
        frame = frame.with_columns(frame["idless"].scatter(list(idless), True))
        if self.layout == "jsonl" or not self.settings.features:
            return frame
        named = name_flat_rows(idless, rows.events, featureless(self.settings))
        return frame.with_columns(record=sparse_records(named, frame.height))

    def _first_problem(self, rows: Checked) -> tuple[int, str] | None:
        part, unusable = rows.part, np.flatnonzero(~rows.is_usable).tolist()
        if unusable:
            line, at = min((part.lines[at], at) for at in unusable)
            try:
                Decoder(self.settings).decode(part.records[at])
            except Rejected as rejected:
                return line, (read_refusal(part.records[at]) or rejected).message
        return None


def _with_records(frame: pl.DataFrame, part: Records) -> pl.DataFrame:
    return frame.with_columns(pl.col("record").fill_null(pl.Series(part.records, dtype=pl.Binary)))


def _stand_in(record: bytes, lenient: Decoder) -> tuple[str, Event]:
    """Find a rejected row's user and time, since a worker with other settings may accept it."""
    try:
        fields = parse_fields(record)
        fields.currency = None
        return lenient.check(fields)
    except Rejected:
        return "", _UNREADABLE
