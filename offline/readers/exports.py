"""Files from Segment, Snowplow and GA4 as records in Touchline's format."""

import pickle
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import msgspec

from touchline.models.errors import TouchlineError
from touchline.offline.readers.records import Lines, Part, Records
from touchline.offline.readers.unloads import Unload
from touchline.offline.tables.opening import InputFile
from touchline.streamer.events.event import Rejected
from touchline.streamer.events.fields import Fields, parse_all
from touchline.streamer.events.refusals import refusal
from touchline.streamer.formats.campaigns import Campaign
from touchline.streamer.formats.converter import Converter
from touchline.streamer.settings import Settings

_encode = msgspec.json.Encoder().encode


def exported_parts(
    source: InputFile, lines: Iterable[Part], settings: Settings, campaigns: Iterable[Campaign] = ()
) -> Iterator[Part]:
    """An export's rows. `lines` are the source's, and are read only if it is text."""
    if source.layout == "xlsx":
        raise TouchlineError(f"{source.path} is a workbook; give the export as it was written")
    setup, unload = pickle.dumps((settings, tuple(campaigns))), Unload(source, settings)
    parts, are_rows = iter(lines), False
    if source.layout == "parquet":
        yield from (_Exported(*each, setup) for each in unload.parquet_rows())
        return
    if source.layout == "csv" and (first := next(parts, None)) is not None:
        parts = chain([first], parts)
        if are_rows := unload.has_header(first):
            parts = unload.delimited_rows(first, parts)
    for part in _with_last_line(parts):
        yield _Exported(part, are_rows, setup)


def _with_last_line(parts: Iterator[Part]) -> Iterator[Part]:
    """A last line with no line end comes by itself, where its repeats would go unnoticed."""
    held = next(parts, None)
    for part in parts:
        if isinstance(held, Lines) and isinstance(part, Lines) and b"\n" not in part.text:
            held = Lines(held.text + part.text, held.first)
        else:
            yield held  # type: ignore[misc]
            held = part
    yield from filter(None, [held])


class _Exported(NamedTuple):
    part: Part
    are_rows: bool  # of a table, with its names for the fields
    setup: bytes  # the arguments of a Converter

    def read(self) -> Records:
        converter, given, are_rows = _converter(self.setup), self.part.read(), self.are_rows
        converter.forget()  # the result must not depend on which process had which parts
        convert = converter.convert
        written, lines, ours = list[Fields](), list[int](), dict[int, bytes]()
        for record, line in zip(given.records, given.lines, strict=True):
            if line not in given.converted:
                try:
                    for event in convert(record, are_rows):
                        written.append(event)
                        lines.append(line)
                    continue
                except Rejected as problem:
                    record = refusal(record, problem)
            ours[len(written)] = record
            written += parse_all([record])
            lines.append(line)
        records = list(map(_encode, written))
        for at, record in ours.items():
            records[at] = record
        return Records(records, lines, skipped=Counter(converter.skipped), written=written)


@lru_cache(maxsize=1)
def _converter(setup: bytes) -> Converter:
    """Each process makes one, whose caches last from part to part."""
    return Converter(*pickle.loads(setup))
