"""Ids for a user's id-less rows that share a timestamp, so that each counts, in file order."""

from collections.abc import Iterable, Iterator

import msgspec
import polars as pl

from touchline.offline.files.rows import rewritten
from touchline.streamer.decoding import Decoder
from touchline.streamer.fields import NO_FEATURES, parse_fields

_TIE = ("rank", "file", "user")


def number_ties(frames: Iterable[pl.DataFrame], decoder: Decoder) -> Iterator[pl.DataFrame]:
    """The same ordered rows, with an id written into each id-less record but a tie's first."""
    earlier: pl.DataFrame | None = None  # a tie may run on from one frame into the next
    for frame in frames:
        if frame["idless"].any():
            rows = frame.with_row_index().filter("idless")
            rows = rows.with_columns(number=pl.int_range(pl.len()).over(_TIE))
            counts = rows.group_by(_TIE).agg(count=pl.len().cast(pl.Int64))
            if earlier is not None:
                rows = rows.join(earlier, on=_TIE, how="left", maintain_order="left")
                rows = rows.with_columns(pl.col("number") + pl.col("count").fill_null(0))
                counts = pl.concat([earlier, counts])
            earlier = counts.filter(rank=frame["rank"][-1]).group_by(_TIE).sum()

            later = rows.filter((pl.col("number") > 0) | pl.col("flat"))
            if later.height:
                records = frame["record"].to_list()
                for index, number, flat in later.select("index", "number", "flat").iter_rows():
                    records[index] = _numbered(records[index], number, flat, decoder)
                frame = rewritten(frame, records)
        yield frame


def _numbered(record: bytes, number: int, flat: bool, decoder: Decoder) -> bytes:
    fields = parse_fields(record)
    # A flat row has only the features that were asked for, so they must not shape its id.
    id_ = decoder.content_id(
        msgspec.structs.replace(fields, features=NO_FEATURES) if flat else fields
    )
    fields.event_id = f"~{number:09d}-{id_}" if number else id_  # "~" sorts after a hex id
    return msgspec.json.encode(fields)
