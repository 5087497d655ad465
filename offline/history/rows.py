"""A history's rows as a frame, which is what gets sorted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from touchline.offline.history.spill import Spill
from touchline.streamer.events.decoded import UNREAD, Decoded

UNUSABLE = -1  # the rank of an unreadable row
LINES_PER_FILE = 2**40

COLUMNS = pl.Schema(
    {
        "rank": pl.Int64,  # twice its time, plus one if it is not a touch
        "place": pl.Int64,  # its file's number times LINES_PER_FILE, plus its line
        "user": pl.String,
        "kind": pl.Int8,
        "idless": pl.Boolean,  # it has no event_id, so it counts even if another row equals it
        "id": pl.String,  # with the next six, the event. Null if the record must be decoded
        "amount": pl.Int64,
        "label": pl.String,  # the channel and the campaign, in JSON
        "features": pl.String,
        "refers_to": pl.String,
        "order_id": pl.String,
        "priority": pl.Int8,
        "record": pl.Binary,  # null if it lies in the spill
        "start": pl.Int64,
        "size": pl.Int32,
    }
)

_NULLS = pl.Series([None])

_decode_label = msgspec.json.Decoder(tuple[str, str] | None).decode


def frame_of(**columns: Any) -> pl.DataFrame:
    """Build a frame of rows. A column that is not given has the type Null, and takes no room."""
    nulls = _NULLS.new_from_index(0, len(columns["rank"]))
    return pl.DataFrame(
        [
            nulls.alias(name)
            if columns.get(name) is None
            else pl.Series(name, columns[name], type_)
            for name, type_ in COLUMNS.items()
        ]
    )


def event_columns(decoded: Decoded) -> dict[str, Any]:
    def texts(values: list[str]) -> pl.Series | None:
        return pl.Series(values, dtype=pl.String) if any(values) else None

    labels = pl.Series([msgspec.json.encode(label).decode() for label in decoded.labels])
    packs, ids = texts(decoded.packs), pl.Series(decoded.ids, dtype=pl.String)
    unread = np.flatnonzero(decoded.kind == UNREAD)
    return {
        "id": ids.scatter(unread, None) if len(unread) else ids,
        "amount": decoded.amount,
        "label": labels.gather(decoded.label),
        "features": None if packs is None else packs.gather(decoded.features),
        "refers_to": texts(decoded.refers_to),
        "order_id": texts(decoded.order_ids),
        "priority": decoded.priority if decoded.priority.any() else None,
    }


def _coded(column: pl.Series, absent: str) -> tuple[NDArray[np.int32], list[str]]:
    names = (column := column.fill_null(absent)).unique(maintain_order=True)
    return column.cast(pl.Enum(names)).to_physical().to_numpy().astype(np.int32), names.to_list()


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

    def decoded(self) -> Decoded:
        """Return the events as they were decoded when the file was read."""
        frame, is_read = self.frame, self.frame["id"].is_not_null().to_numpy()

        def texts(name: str) -> list[str]:
            is_empty = frame[name].null_count() == len(self)
            return [""] * len(self) if is_empty else frame[name].fill_null("").to_list()

        label, labels = _coded(frame["label"], "null")
        return Decoded(
            self.users,
            texts("id"),
            np.where(is_read, frame["rank"].to_numpy() // 2, UNREAD),
            np.where(is_read, frame["kind"].to_numpy().astype(np.int64), UNREAD),
            frame["amount"].fill_null(0).to_numpy(writable=True),
            label,
            list(map(_decode_label, labels)),
            *_coded(frame["features"], ""),
            texts("refers_to"),
            texts("order_id"),
            frame["priority"].cast(pl.Int64).fill_null(0).to_numpy(writable=True),
        )

    def position(self, index: int) -> dict[str, str | int]:
        """Where a row came from. In Parquet, `line` counts rows from 1."""
        file, line = divmod(self.frame["place"][index], LINES_PER_FILE)
        return {"file": str(self.paths[file]), "line": line}

    def part(self, start: int, stop: int) -> Self:
        return replace(self, frame=self.frame[start:stop])

    def given_to(self, users: list[str]) -> Self:
        return replace(self, frame=self.frame.with_columns(user=pl.Series(users, dtype=pl.String)))

    def rewritten(self, records: Mapping[int, bytes]) -> Self:
        """Replace the records at some indexes. They are decoded again."""
        if not records:
            return self
        new = sparse_records(records, len(self))
        id_ = pl.when(new.is_null()).then("id")
        return replace(self, frame=self.frame.with_columns(id_, record=pl.coalesce(new, "record")))
