"""The rows of a CSV, xlsx or Parquet file as JSON records."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import repeat
from typing import NamedTuple
from zoneinfo import ZoneInfo

import msgspec
import polars as pl

from touchline.offline.readers.conversion_flags import FLAG, NO, UNTYPED, YES, Turns
from touchline.offline.readers.criteo import read_criteo
from touchline.offline.readers.event_columns import FEATURE, event_columns, has_flag
from touchline.offline.readers.order_tables import one_row_each, order_type
from touchline.offline.readers.records import Part, Records
from touchline.offline.tables.columns import CURRENCY_IN_HEADER, LINE, Chunk, Column
from touchline.offline.tables.currencies import SYMBOLS
from touchline.offline.tables.described import kept
from touchline.offline.tables.opening import InputFile
from touchline.offline.tables.reading import read_table
from touchline.streamer.events.decoding import KINDS
from touchline.streamer.events.event import Rejected
from touchline.streamer.events.fields import MAX_RECORD_BYTES, NO_FEATURES, SPEND_FIELDS, Fields
from touchline.streamer.events.times import format_time, time_or_none
from touchline.streamer.formats.meanings import SKIP, Meaning, meanings_of
from touchline.streamer.formats.reading import plain
from touchline.streamer.settings import Settings

_PART_ROWS = 16_384
_encode = msgspec.json.Encoder().encode


def table_parts(source: InputFile, settings: Settings) -> Iterator[Part]:
    skipped, turns = Counter[str](), Turns(settings.timezone)
    if settings.format == "criteo":
        chunks, flagged = read_criteo(source, settings), False
    else:
        columns = event_columns(settings)
        chunks, flagged = chosen_rows(source, columns, settings, skipped), has_flag(columns)
    features_matter, flag = bool(settings.features), pl.col(FLAG).str.to_lowercase()
    for chunk in chunks:
        frame, rest = chunk.frame, Records([], [])
        if flagged:
            frame = _in_turn(frame, turns)
            kind = pl.col("type").fill_null(UNTYPED) if "type" in frame else pl.lit(UNTYPED)
            others, marked = (
                frame.filter(flag.fill_null("").is_in(NO)),
                frame.filter(~flag.is_in(NO)),
            )
            frame = others.with_columns(type=kind)
            rows = map(msgspec.json.decode, _Rows(marked, features_matter).read().records)
            for row, said, line in zip(rows, marked[FLAG], marked[LINE], strict=True):
                rest.add_flagged(row, said, line)
        elif FLAG in frame and frame.select(flag.is_in(YES).any()).item():
            rest.unread_flag = chunk.headers[FLAG]
        yield from (_Rows(each, features_matter) for each in frame.iter_slices(_PART_ROWS))
        for line, problem in chunk.broken.items():
            rest.add_refused(b"", Rejected("malformed", problem), line)
        if rest.records or rest.unread_flag:
            yield rest
    if skipped := +skipped:
        yield Records([], [], skipped=skipped)


def chosen_rows(
    file: InputFile, columns: list[Column], settings: Settings, skipped: Counter[str]
) -> Iterator[Chunk]:
    """The rows that the source keeps, in its time zone. `skipped` counts the others."""
    source, chunks = settings.source, read_table(file, columns, settings)
    if order_type(source) and (parts := list(chunks)):
        rows = one_row_each(file.path, pl.concat(each.frame for each in parts), source, skipped)
        stated = CURRENCY_IN_HEADER.search(parts[0].headers.get("value", ""))
        if stated and stated[1].upper() in SYMBOLS and "currency" not in rows:
            rows = rows.with_columns(currency=pl.lit(stated[1].upper()))
        broken = {line: problem for each in parts for line, problem in each.broken.items()}
        chunks = iter([replace(parts[0], frame=rows, broken=broken)])
    for chunk in chunks:
        frame = kept(chunk.frame)
        skipped["(not kept)"] += chunk.frame.height - frame.height
        if source.events and "type" in frame:
            frame = _by_meaning(frame, settings, skipped)
        if source.timezone:
            zone, written = ZoneInfo(source.timezone), frame["timestamp"].drop_nulls().unique()
            times = ((text, time_or_none(text, zone)) for text in written)
            in_utc = {text: format_time(time) for text, time in times if time is not None}
            frame = frame.with_columns(pl.col("timestamp").replace(in_utc))
        yield replace(chunk, frame=frame)


def _by_meaning(frame: pl.DataFrame, settings: Settings, skipped: Counter[str]) -> pl.DataFrame:
    """Give each event's name its type. Names that have none are skipped."""
    known = {kind: Meaning(kind) for kind in KINDS} | meanings_of(settings, {}, has_orders=False)
    meanings = {
        name: known.get(plain(name), Meaning(SKIP)) for name in frame["type"].drop_nulls().unique()
    }
    type_ = pl.col("type").replace({name: each.type for name, each in meanings.items()})
    skipped.update(dict(frame.filter(type_ == SKIP)["type"].value_counts().rows()))
    names = {name: each.conversion_name for name, each in meanings.items()}
    named = pl.col("type").replace_strict(names, default=None, return_dtype=pl.String)
    name = pl.coalesce(pl.col("^conversion_name$"), named).alias("conversion_name")
    return frame.filter(type_.ne_missing(SKIP)).with_columns(type_, name)


def _in_turn(frame: pl.DataFrame, turns: Turns) -> pl.DataFrame:
    if "user_id" not in frame:
        return frame
    buyers = turns.users.intersection(frame["user_id"].unique())
    buyers.update(frame.filter(pl.col(FLAG).str.to_lowercase().is_in(YES))["user_id"])
    rows = frame.with_row_index().filter(pl.col("user_id").is_in(buyers))
    given = rows.select("user_id", "timestamp", FLAG).iter_rows()
    times = pl.Series([turns.timestamp(*row) for row in given], dtype=pl.String)
    return frame.with_columns(frame["timestamp"].clone().scatter(rows["index"], times))


class _Rows(NamedTuple):
    frame: pl.DataFrame
    features_matter: bool

    def read(self) -> Records:
        # On a touch, an `account` is a person's, and must not be passed on.
        is_spend = "type" in self.frame and pl.col("type").str.to_lowercase() == "spend"
        frame = self.frame.with_columns(
            pl.when(is_spend).then(name).alias(name) for name in SPEND_FIELDS if name in self.frame
        )
        names = (name for name in Fields.__struct_fields__ if name != "features")
        columns = [frame[name].to_list() if name in frame else repeat(None) for name in names]
        written = list(map(Fields, *columns, self._features(), strict=False))
        records = list(map(_encode, written))
        fit = max(map(len, records), default=0) <= MAX_RECORD_BYTES
        return Records(records, frame[LINE].to_list(), written=written if fit else None)

    def _features(self) -> list[msgspec.Raw]:
        """Each row's, from their own columns and from a cell of JSON."""
        frame = self.frame
        names = [name for name in frame.columns if name.startswith(FEATURE) or name == "features"]
        if not names:
            return [NO_FEATURES] * frame.height
        rows = frame.select(names).rows()
        merged = {row: self._merged(dict(zip(names, row, strict=True))) for row in set(rows)}
        return list(map(merged.__getitem__, rows))

    def _merged(self, cells: dict[str, str | None]) -> msgspec.Raw:
        """A feature's own column has the last word."""
        nested = cells.pop("features", None)
        features = {name.removeprefix(FEATURE): cell for name, cell in cells.items()}
        try:
            if nested:
                own = {name: cell for name, cell in features.items() if cell is not None}
                features = msgspec.json.decode(nested, type=dict) | own
        except msgspec.DecodeError, RecursionError:
            if self.features_matter:
                return msgspec.Raw(_encode(nested))  # for the decoder to refuse
        return msgspec.Raw(_encode(features)) if features else NO_FEATURES
