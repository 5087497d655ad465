"""Ids for a user's id-less rows that share a timestamp, so that each counts, in file order."""

from collections.abc import Iterable, Iterator

import msgspec
import polars as pl

from touchline.offline.files.rows import LINES_PER_FILE, Rows
from touchline.streamer.decoding import Decoder
from touchline.streamer.fields import NO_FEATURES, Fields, parse_fields
from touchline.streamer.settings import Settings

_TIE = ("rank", "file", "user")


def featureless(settings: Settings) -> Decoder:
    return Decoder(settings.model_copy(update={"features": ()}))


def is_idless(fields: Fields) -> bool:
    return fields.event_id is None or not str(fields.event_id).strip()


def number_ties(parts: Iterable[Rows], settings: Settings) -> Iterator[Rows]:
    """The same ordered rows, with an id written into each id-less record but a tie's first."""
    decoder = featureless(settings)
    earlier: pl.DataFrame | None = None  # a tie may run on from one part into the next
    for part in parts:
        if part.frame["idless"].any():
            rows = part.frame.with_row_index().filter("idless")
            rows = rows.select(
                "index", "rank", "user", "flat", file=pl.col("place") // LINES_PER_FILE
            )
            rows = rows.with_columns(number=pl.int_range(pl.len()).over(_TIE))
            counts = rows.group_by(_TIE).agg(count=pl.len().cast(pl.Int64))
            if earlier is not None:
                rows = rows.join(earlier, on=_TIE, how="left", maintain_order="left")
                rows = rows.with_columns(pl.col("number") + pl.col("count").fill_null(0))
                counts = pl.concat([earlier, counts])
            earlier = counts.filter(rank=part.frame["rank"][-1]).group_by(_TIE).sum()

            later = rows.filter((pl.col("number") > 0) | pl.col("flat"))
            part = part.rewritten(
                {
                    index: _numbered(part[index], number, flat, decoder)
                    for index, number, flat in later.select("index", "number", "flat").iter_rows()
                }
            )
        yield part


def _numbered(record: bytes, number: int, flat: bool, decoder: Decoder) -> bytes:
    fields = parse_fields(record)
    # A flat row has only the features that were asked for, so they must not shape its id.
    id_ = decoder.content_id(
        msgspec.structs.replace(fields, features=NO_FEATURES) if flat else fields
    )
    fields.event_id = f"~{number:09d}-{id_}" if number else id_  # "~" sorts after a hex id
    return msgspec.json.encode(fields)
