"""Checking a part of an event file, and giving each row its place in time."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from msgspec.structs import replace

from touchline.offline.history.numbering import featureless, idless_fields, name_flat_rows
from touchline.offline.history.observed import Checked, Observed, observe
from touchline.offline.history.rows import (
    EVENT,
    LINES_PER_FILE,
    UNUSABLE,
    event_columns,
    frame_of,
    sparse_records,
)
from touchline.offline.history.spill import SpilledRecords
from touchline.offline.readers.records import Records
from touchline.streamer.engine.admission import FUTURE_TOLERANCE
from touchline.streamer.events.decoded import UNREAD, Decoded
from touchline.streamer.events.decoding import Decoder
from touchline.streamer.events.event import CONVERSION, IMPRESSION, SPEND, Rejected
from touchline.streamer.events.fields import Fields, parse_all
from touchline.streamer.events.refusals import read_refusal
from touchline.streamer.events.times import now
from touchline.streamer.settings import Settings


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
        written = parse_all(part.records)
        rows = self._checked(part, written, Decoder(self.settings).check_all(written))
        frame = self._with_idless(self._frame(rows), rows)
        if isinstance(given, SpilledRecords):
            sizes = pl.Series(given.sizes, dtype=pl.Int64)
            starts = given.start + sizes.cum_sum() - sizes
            events = frame_of(**event_columns(rows.decoded)).select(EVENT)
            frame = frame.with_columns(*events, start=starts, size=sizes.cast(pl.Int32))
        else:
            frame = _with_records(frame, part)
        counts = rows.is_usable & (rows.time <= min(self.until, now() + FUTURE_TOLERANCE))
        found = observe(rows, counts)
        found.problem = self._first_problem(rows)
        return frame.filter((rows.time <= self.until) & ~(counts & (rows.kind == SPEND))), found

    def rank_unchecked(self, part: Records) -> pl.DataFrame:
        """Make rows of records without decoding them. The engine will check them."""
        rows = self._checked(part, parse_all(part.records), Decoded.unread(len(part.records)))
        return _with_records(self._frame(rows), part)

    def _checked(self, part: Records, written: list[Fields], decoded: Decoded) -> Checked:
        """Find each rejected row's user and time: a worker with other settings may take it."""
        time, kind, lenient = decoded.time.copy(), decoded.kind.copy(), featureless(self.settings)
        is_usable = kind != UNREAD
        for at in np.flatnonzero(~is_usable).tolist():
            try:
                decoded.users[at], event = lenient.check(replace(written[at], currency=None))
                time[at], kind[at] = event.time, event.kind
            except Rejected:
                kind[at] = IMPRESSION
        return Checked(part, written, decoded, time, kind, is_usable)

    def _frame(self, rows: Checked) -> pl.DataFrame:
        return frame_of(
            rank=np.maximum(2 * rows.time + (rows.kind >= CONVERSION), UNUSABLE),
            place=np.array(rows.part.lines, np.int64) + self.file * LINES_PER_FILE,
            user=rows.decoded.users,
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
        named = name_flat_rows(idless, rows.decoded.ids, featureless(self.settings))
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
