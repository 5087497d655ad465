"""The rows of a CSV, xlsx or Parquet file as JSON records."""

import io
from collections.abc import Iterator

import msgspec
import polars as pl

from touchline.offline.readers.conversion_flags import FLAG, NO, UNTYPED, YES
from touchline.offline.readers.criteo import read_criteo
from touchline.offline.readers.event_columns import FEATURE, event_columns, has_flag
from touchline.offline.readers.records import Records
from touchline.offline.tables.columns import LINE
from touchline.offline.tables.opening import InputFile
from touchline.offline.tables.reading import read_table
from touchline.streamer.events.event import Rejected
from touchline.streamer.settings import Settings


def table_records(source: InputFile, settings: Settings) -> Iterator[Records]:
    if settings.format == "criteo":
        chunks, flagged = read_criteo(source, settings), False
    else:
        columns = event_columns(settings)
        chunks, flagged = read_table(source, columns, settings), has_flag(columns)
    features_matter, flag = bool(settings.features), pl.col(FLAG).str.to_lowercase()
    for chunk in chunks:
        frame, rest = chunk.frame, Records([], [])
        if flagged:
            kind = pl.col("type").fill_null(UNTYPED) if "type" in frame else pl.lit(UNTYPED)
            others, marked = (
                frame.filter(flag.fill_null("").is_in(NO)),
                frame.filter(~flag.is_in(NO)),
            )
            frame = others.with_columns(type=kind)
            rows = map(msgspec.json.decode, _as_json(marked, features_matter))
            for row, said, line in zip(rows, marked[FLAG], marked[LINE], strict=True):
                rest.add_flagged(row, said, line)
        elif FLAG in frame and frame.select(flag.is_in(YES).any()).item():
            rest.unread_flag = chunk.headers[FLAG]
        yield Records(_as_json(frame, features_matter), frame[LINE].to_list())
        for line, problem in chunk.broken.items():
            rest.add_refused(b"", Rejected("malformed", problem), line)
        if rest.records or rest.unread_flag:
            yield rest


def _as_json(frame: pl.DataFrame, features_matter: bool) -> list[bytes]:
    flat = [name for name in frame.columns if name.startswith(FEATURE)]
    nested = frame.get_column("features", default=None)
    events = frame.drop(LINE, FLAG, "features", *flat, strict=False)
    if flat:
        named = {name.removeprefix(FEATURE): frame[name] for name in flat}
        events = events.with_columns(pl.DataFrame(named).to_struct("features"))
    buffer = io.BytesIO()
    events.write_ndjson(buffer)
    records = buffer.getvalue().split(b"\n")[:-1]
    if nested is None:
        return records
    return [
        _with_features(record, cell, features_matter) if cell else record
        for record, cell in zip(records, nested.to_list(), strict=True)
    ]


def _with_features(record: bytes, cell: str, features_matter: bool) -> bytes:
    """Adds a cell of JSON to the record's features. A feature's own column has the last word."""
    event = msgspec.json.decode(record)
    try:
        features = msgspec.json.decode(cell, type=dict)
    except (msgspec.DecodeError, RecursionError):
        return msgspec.json.encode(event | {"features": cell}) if features_matter else record
    features.update(pair for pair in event.get("features", {}).items() if pair[1] is not None)
    return msgspec.json.encode(event | {"features": features})
