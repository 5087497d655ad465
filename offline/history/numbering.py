"""Ids for a user's id-less rows that share a timestamp, so that each counts, in file order."""

from collections.abc import Iterable, Iterator

import msgspec
import numpy as np
import polars as pl

from touchline.offline.history.observed import Checked
from touchline.offline.history.rows import LINES_PER_FILE, HistoryRows
from touchline.streamer.events.decoding import Decoder
from touchline.streamer.events.fields import NO_FEATURES, Fields, parse_fields
from touchline.streamer.settings import Settings

_TIE = ("rank", "file", "user")
_CONTENT_ID_LENGTH = 32


def featureless(settings: Settings) -> Decoder:
    return Decoder(settings.model_copy(update={"features": ()}))


def is_idless(fields: Fields) -> bool:
    return fields.event_id is None or not str(fields.event_id).strip()


def idless_fields(rows: Checked) -> dict[int, Fields]:
    """Return the fields of the usable rows that have no `event_id`, by index."""
    lengths = np.fromiter(map(len, rows.decoded.ids), np.int64, len(rows.written))
    maybe = np.flatnonzero(rows.is_usable & (lengths == _CONTENT_ID_LENGTH)).tolist()
    return {at: rows.written[at] for at in maybe if is_idless(rows.written[at])}


def number_ties(parts: Iterable[HistoryRows], settings: Settings) -> Iterator[HistoryRows]:
    """Where id-less rows share a user, file and time, give all but the first a numbered id."""
    decoder = featureless(settings)
    earlier: pl.DataFrame | None = None  # a tie may run on from one part into the next
    for part in parts:
        if part.frame["idless"].any():
            rows = part.frame.with_row_index().filter("idless")
            rows = rows.select("index", "rank", "user", file=pl.col("place") // LINES_PER_FILE)
            rows = rows.with_columns(number=pl.int_range(pl.len()).over(_TIE))
            counts = rows.group_by(_TIE).agg(count=pl.len().cast(pl.Int64))
            if earlier is not None:
                rows = rows.join(earlier, on=_TIE, how="left", maintain_order="left")
                rows = rows.with_columns(pl.col("number") + pl.col("count").fill_null(0))
                counts = pl.concat([earlier, counts])
            earlier = counts.filter(rank=part.frame["rank"][-1]).group_by(_TIE).sum()

            later = rows.filter(pl.col("number") > 0).select("index", "number").iter_rows()
            part = part.rewritten({at: _numbered(part[at], n, decoder) for at, n in later})
        yield part


def name_flat_rows(idless: dict[int, Fields], ids: list[str], decoder: Decoder) -> dict[int, bytes]:
    """Gives the events at these indexes new ids, and returns records that hold those ids.

    A flat row has only the features that were asked for, so they must not shape its id.
    """
    bare = [msgspec.structs.replace(fields, features=NO_FEATURES) for fields in idless.values()]
    for (at, fields), plain in zip(idless.items(), decoder.check_all(bare).ids, strict=True):
        fields.event_id = ids[at] = plain
    return {at: msgspec.json.encode(fields) for at, fields in idless.items()}


def identified(record: bytes, decoder: Decoder) -> Fields:
    """A record's fields with its id written out, so that it keeps that id if others are changed."""
    fields = parse_fields(record)
    if is_idless(fields):
        fields.event_id = decoder.content_id(fields)
    return fields


def _numbered(record: bytes, number: int, decoder: Decoder) -> bytes:
    fields = identified(record, decoder)
    fields.event_id = f"~{number:09d}-{fields.event_id}"  # "~" sorts after a hex id
    return msgspec.json.encode(fields)
