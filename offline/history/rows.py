"""A history's rows as a frame, which is what gets sorted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import msgspec
import polars as pl

from touchline.offline.history.spill import Spill
from touchline.streamer.events.event import Event

UNUSABLE = -1  # the rank of an unreadable row
LINES_PER_FILE = 2**40

COLUMNS = pl.Schema(
    {
        "rank": pl.Int64,  # twice its time, plus one if it is not a touch
        "place": pl.Int64,  # its file's number times LINES_PER_FILE, plus its line
        "user": pl.String,
        "kind": pl.Int8,
        "idless": pl.Boolean,  # it has no event_id, so it counts even if another row equals it
        "event": pl.Binary,  # packed; null or None if the record must be decoded
        "record": pl.Binary,  # null if it lies in the spill
        "start": pl.Int64,
        "size": pl.Int32,
    }
)

pack_event = msgspec.msgpack.Encoder().encode
_unpack_event = msgspec.msgpack.Decoder(Event | None).decode


def frame_of(**columns: Any) -> pl.DataFrame:
    """Build a frame of rows. Give each column as a list, or as one value for all rows."""
    return pl.DataFrame({name: columns.get(name) for name in COLUMNS}, COLUMNS)


def sparse_records(records: Mapping[int, bytes], count: int) -> pl.Series:
    """A column that is null except at the indexes of `records`."""
    return pl.Series(list(map(records.get, range(count))), dtype=pl.Binary)


@dataclass(frozen=True)
class HistoryRows:
    """Consecutive rows of a cohort. An unreadable row has the user "" and the time 0.

    Indexing gives a row's record.
    """

    frame: pl.DataFrame
    spill: Spill
    paths: Sequence[Path]

    def __len__(self) -> int:
        return self.frame.height

    def __getitem__(self, index: int) -> bytes:
        record, start, size = self._extents[index]
        return self.spill.read(start, size) if record is None else record

    @cached_property
    def _extents(self) -> list[tuple[bytes | None, int, int]]:
        return self.frame.select("record", "start", "size").rows()

    @property
    def records(self) -> list[bytes]:
        held = self.frame["record"]
        return [self[index] for index in range(len(self))] if held.has_nulls() else held.to_list()

    @property
    def users(self) -> list[str]:
        return self.frame["user"].to_list()

    @property
    def times(self) -> list[int]:
        return (self.frame["rank"].clip(0) // 2).to_list()

    @property
    def last_time(self) -> int:
        return int(self.frame["rank"][-1]) // 2

    def events(self) -> list[Event | None]:
        """Return the events as they were decoded when the file was read."""
        return list(map(_unpack_event, self.frame["event"].fill_null(pack_event(None)).to_list()))

    def position(self, index: int) -> dict[str, str | int]:
        """Where a row came from. In Parquet, `line` counts rows from 1."""
        file, line = divmod(self.frame["place"][index], LINES_PER_FILE)
        return {"file": str(self.paths[file]), "line": line}

    def part(self, start: int, stop: int) -> Self:
        return replace(self, frame=self.frame[start:stop])

    def given_to(self, users: list[str]) -> Self:
        return replace(self, frame=self.frame.with_columns(user=pl.Series(users, dtype=pl.String)))

    def rewritten(self, records: Mapping[int, bytes], keeps_events: bool = False) -> Self:
        """Replace the records at some indexes. Unless `keeps_events`, they are decoded again."""
        if not records:
            return self
        new = sparse_records(records, len(self))
        event = pl.when(new.is_null() | keeps_events).then("event")
        return replace(
            self, frame=self.frame.with_columns(event, record=pl.coalesce(new, "record"))
        )
