"""Checking a part of an event file, and giving each row its place in time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace

from touchline.offline.history.numbering import featureless, idless_fields, name_flat_rows
from touchline.offline.history.observed import Checked, Observed, observe
from touchline.offline.history.rows import (
    LINES_PER_FILE,
    UNUSABLE,
    event_columns,
    frame_of,
    sparse_records,
)
from touchline.offline.history.spill import Spill, SpilledLines
from touchline.offline.readers.event_keys import unread_flag_in
from touchline.offline.readers.records import Part, Records
from touchline.streamer.engine.admission import FUTURE_TOLERANCE
from touchline.streamer.events.decoded import UNREAD, Decoded
from touchline.streamer.events.decoding import Decoder
from touchline.streamer.events.event import CONVERSION, IMPRESSION, SPEND, Rejected
from touchline.streamer.events.fields import MAX_RECORD_BYTES, Fields, parse_all
from touchline.streamer.events.refusals import read_refusal
from touchline.streamer.events.times import Calendar, now
from touchline.streamer.settings import Settings


@dataclass(frozen=True)
class Ranker:
    settings: Settings
    until: int
    file: int
    layout: str
    spill: Spill | None  # for a replay, which sorts events and rereads few of their records

    def rank(self, given: Part) -> tuple[pl.DataFrame, Observed]:
        """Decode rows and give each its sort key. Returns them, and what they show of their file.

        A row holds its decoded event if its record is in the spill, and otherwise the record.
        """
        part = given.read()
        written = parse_all(part.records) if part.written is None else part.written
        rows = self._checked(part, written, Decoder(self.settings).check_all(written))
        columns = self._columns(rows) | self._idless(rows)
        if self.spill is None:
            columns["record"] = _records(part, columns.get("record"))
        else:
            columns |= event_columns(rows.decoded) | _extents(given, part, self.spill)
        frame = frame_of(**columns)
        counts = rows.is_usable & (rows.time <= min(self.until, now() + FUTURE_TOLERANCE))
        found = observe(rows, counts, Calendar(self.settings.timezone))
        found.problem = self._first_problem(rows)
        if self.layout == "jsonl" and not found.has_conversions and not self.settings.column_map:
            found.unread_flag = unread_flag_in(part.records)
        is_kept = (rows.time <= self.until) & ~(counts & (rows.kind == SPEND))
        return frame if is_kept.all() else frame.filter(is_kept), found

    def rank_unchecked(self, part: Records) -> pl.DataFrame:
        """Make rows of records without decoding them. The engine will check them."""
        rows = self._checked(part, parse_all(part.records), Decoded.unread(len(part.records)))
        return frame_of(**self._columns(rows), record=_records(part, None))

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

    def _columns(self, rows: Checked) -> dict[str, Any]:
        return {
            "rank": np.maximum(2 * rows.time + (rows.kind >= CONVERSION), UNUSABLE),
            "place": np.array(rows.part.lines, np.int64) + self.file * LINES_PER_FILE,
            "user": rows.decoded.users,
            "kind": rows.kind.astype(np.int8),
            "idless": np.zeros(len(rows.kind), np.bool_),
        }

    def _idless(self, rows: Checked) -> dict[str, Any]:
        # In a recording, equal id-less records are resends, as they were live.
        if self.layout == "recording" or not (idless := idless_fields(rows)):
            return {}
        columns: dict[str, Any] = {"idless": np.isin(np.arange(len(rows.kind)), list(idless))}
        if self.layout != "jsonl" and self.settings.features:
            named = name_flat_rows(idless, rows.decoded.ids, featureless(self.settings))
            columns["record"] = sparse_records(named, len(rows.kind))
        return columns

    def _first_problem(self, rows: Checked) -> tuple[int, str] | None:
        part, unusable = rows.part, np.flatnonzero(~rows.is_usable).tolist()
        if unusable:
            line, at = min((part.lines[at], at) for at in unusable)
            try:
                Decoder(self.settings).decode(part.records[at])
            except Rejected as rejected:
                return line, (read_refusal(part.records[at]) or rejected).message
        return None


def _records(part: Records, rewritten: pl.Series | None) -> pl.Series:
    """One that is too large is cut, but stays too large."""
    records = pl.Series([each[: MAX_RECORD_BYTES + 1] for each in part.records], dtype=pl.Binary)
    return records if rewritten is None else rewritten.zip_with(rewritten.is_not_null(), records)


def _extents(given: Part, part: Records, spill: Spill) -> dict[str, Any]:
    """Where each record lies in the spill. They are put there, unless they are lines of it."""
    sizes = np.fromiter(map(len, part.records), np.int64, len(part.records))
    ends = (sizes + 1).cumsum()
    is_there = (
        isinstance(given, SpilledLines)
        and given.size == ends.max(initial=0)
        and part.lines[0] == given.first
    )
    start = given.start if is_there else spill.append(b"\n".join(part.records))  # type: ignore[attr-defined]
    return {
        "start": start + ends - sizes - 1,
        "size": sizes.clip(max=MAX_RECORD_BYTES + 1).astype(np.int32),
    }
