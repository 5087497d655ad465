"""A warehouse's table of Segment, Snowplow or GA4 events, as one JSON object for each row."""

import io
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import polars as pl

from touchline.models.errors import TouchlineError
from touchline.offline.readers.records import Lines, Part, Records
from touchline.offline.tables.columns import LINE, TESTED, TITLE_LINES, Column, Holds
from touchline.offline.tables.delimited import read_delimited
from touchline.offline.tables.mapping import renamed
from touchline.offline.tables.opening import InputFile
from touchline.offline.tables.reading import mend
from touchline.streamer.events.event import Rejected
from touchline.streamer.formats.converter import FORMATS
from touchline.streamer.formats.description import Description
from touchline.streamer.formats.reading import plain
from touchline.streamer.settings import Settings

_CHUNK_ROWS = 8192
_NULLS = ("\\N", "\\\\N", "NULL", "null", "NaN")  # as warehouses and pandas write them


class Unload:
    def __init__(self, source: InputFile, settings: Settings) -> None:
        self._source, self._settings = source, settings
        self._layout = FORMATS[settings.format].LAYOUT
        self._mapped = Description(settings, self._layout).columns

    def has_header(self, first: Part) -> bool:
        """Whether a cell near the top names a time. Snowplow's own TSV has no header."""
        times = {plain(self._mapped.get(path, path)) for path in self._layout.times.split()}
        return not times.isdisjoint(map(plain, _top_cells(first)))

    def delimited_rows(self, first: Part, lines: Iterator[Part]) -> Iterator[Part]:
        """`lines` begin with `first`."""
        source, settings = replace(self._source, blocks=map(_text, lines)), self._settings
        columns = self._columns(_top_cells(first))
        chunks = read_delimited(source, columns, settings.encoding)
        for chunk in mend(chunks, f"{source.path}, line", columns, settings):
            # A column that is read twice, for its field and for `keep`, is written once.
            names = {header: name for name, header in reversed(chunk.headers.items())}
            for frame in chunk.frame.iter_slices(_CHUNK_ROWS):
                cells = pl.DataFrame({header: frame[name] for header, name in names.items()})
                yield Records(_json(cells).split(b"\n")[:-1], frame[LINE].to_list())
            broken = Records([], [], converted=set(chunk.broken))
            for line, problem in chunk.broken.items():
                broken.add_refused(b"", Rejected("malformed", problem), line)
            if broken.records:
                yield broken

    def parquet_rows(self) -> Iterator[tuple[Part, bool]]:
        """Rows, and whether they are flat or have other names than the tool gives them."""
        row = 1
        with _stored_parquet(self._source) as path:
            scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
            for frame in scan.drop(pl.selectors.binary()).collect_batches(chunk_size=_CHUNK_ROWS):
                is_flat = any(
                    self._layout.path_of(name) not in (None, name) for name in frame.schema
                )
                yield Lines(_json(frame), row), is_flat
                row += frame.height

    def _columns(self, cells: list[str]) -> list[Column]:
        layout, source = self._layout, self._settings.source
        kinds = {Holds.TIME: layout.times, Holds.ID: layout.ids, Holds.AMOUNT: layout.amounts}
        holds = {path: kind for kind, paths in kinds.items() for path in paths.split()}
        further = {cell.lower() for cell in cells if cell.lower().startswith(layout.families)}
        columns = []
        for path in (*layout.paths, *sorted(further)):
            others = tuple(layout.short_names(path))
            column = Column(path, holds.get(path, Holds.TEXT), fallbacks=others, absent=_NULLS)
            columns.append(renamed(column, self._mapped[path]) if path in self._mapped else column)
        # The converter applies `keep` and `drop`, also to a field inside a cell of JSON.
        tested = ((name, name.partition(".")[0]) for name in {**source.keep, **source.drop})
        return columns + [
            Column(TESTED + name, required=True, headers=(name,), fallbacks=(outer,))
            for name, outer in tested
        ]


def _text(part: Part) -> bytes:
    return part.text if isinstance(part, Lines) else b"\n".join([*part.read().records, b""])


def _top_cells(first: Part) -> list[str]:
    top = b"\n".join(_text(first)[:1_000_000].splitlines()[:TITLE_LINES]).decode(errors="replace")
    return [cell.strip(' "') for cell in re.split(r"[,;\t|\n]", top)]


def _json(frame: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    frame.write_ndjson(buffer)
    return buffer.getvalue()


@contextmanager
def _stored_parquet(source: InputFile) -> Iterator[Path]:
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
