"""The rows of a CSV, xlsx or Parquet file as JSON records."""

from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple

import msgspec
import polars as pl

from touchline.offline.readers.conversion_flags import FLAG, NO, UNTYPED, YES
from touchline.offline.readers.criteo import read_criteo
from touchline.offline.readers.event_columns import FEATURE, event_columns, has_flag
from touchline.offline.readers.records import Part, Records
from touchline.offline.tables.columns import LINE
from touchline.offline.tables.opening import InputFile
from touchline.offline.tables.reading import read_table
from touchline.streamer.events.event import Rejected
from touchline.streamer.events.fields import NO_FEATURES, Fields
from touchline.streamer.settings import Settings

_PART_ROWS = 16_384
_encode = msgspec.json.Encoder().encode


def table_parts(source: InputFile, settings: Settings) -> Iterator[Part]:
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


class _Rows(NamedTuple):
    frame: pl.DataFrame
    features_matter: bool

    def read(self) -> Records:
        frame = self.frame
        names = (name for name in Fields.__struct_fields__ if name != "features")
        columns = [frame[name].to_list() if name in frame else repeat(None) for name in names]
        written = list(map(Fields, *columns, self._features(), strict=False))
        return Records(list(map(_encode, written)), frame[LINE].to_list(), written=written)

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
