"""Files from Segment, Snowplow and GA4 as records in Touchline's format."""

import io
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
import polars as pl

from touchline.models.errors import TouchlineError, UsageError
from touchline.offline.readers.records import Part, Records
from touchline.offline.tables.opening import InputFile
from touchline.streamer.events.event import Rejected
from touchline.streamer.formats.campaigns import Campaign
from touchline.streamer.formats.converter import Converter
from touchline.streamer.settings import Settings

_CHUNK_ROWS = 8192


def exported_parts(
    source: InputFile, lines: Iterable[Part], settings: Settings, campaigns: Iterable[Campaign] = ()
) -> Iterator[Records]:
    """Convert an export's rows. `lines` are the source's, and are read only if it is text."""
    if settings.column_map:
        raise UsageError(f"--map does not apply to --format {settings.format}; leave it out")
    if source.layout == "xlsx":
        raise TouchlineError(f"{source.path} is a workbook; give the export as it was written")
    convert, encode = Converter(settings, campaigns).convert, msgspec.json.Encoder().encode
    for given in _parquet_rows(source) if source.layout == "parquet" else lines:
        rows, part = given.read(), Records([], [])
        for record, line in zip(rows.records, rows.lines, strict=True):
            if line in rows.converted:
                part.add(record, line)
                continue
            try:
                events = convert(record)
            except Rejected as problem:
                part.add_refused(record, problem, line)
                continue
            part.skipped[""] += not events
            for event in events:
                part.add(encode(event), line)
        yield part


def _parquet_rows(source: InputFile) -> Iterator[Records]:
    row = 1
    with stored_parquet(source) as path:
        scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        for frame in scan.collect_batches(chunk_size=_CHUNK_ROWS):
            buffer = io.BytesIO()
            frame.drop(pl.selectors.binary()).write_ndjson(buffer)
            yield Records(buffer.getvalue().split(b"\n")[:-1], list(range(row, row + frame.height)))
            row += frame.height


@contextmanager
def stored_parquet(source: InputFile) -> Iterator[Path]:
    """Give a path that polars can scan. A stream will not do: Parquet's index is at its end."""
    try:
        with tempfile.NamedTemporaryFile(prefix="touchline-") as copy:
            if is_stream := source.gzipped or not source.path.is_file():
                copy.writelines(source.blocks)
                copy.flush()
            yield Path(copy.name) if is_stream else source.path.absolute()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0]
        raise TouchlineError(f"{source.path} cannot be read as Parquet ({cause})") from None
