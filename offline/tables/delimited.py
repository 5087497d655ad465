"""CSV and its kin as chunks of text cells.

The standard library's parser is used because polars pads a short row without a word, and cannot
say on which line a row began. Arrow's, which is several times as fast, takes the start of the file
for as long as no cell is quoted and every row is whole.
"""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import polars as pl

from touchline.models.errors import TouchlineError
from touchline.offline.tables.columns import LINE, Choice, Chunk, Column, down_to_header, locate
from touchline.offline.tables.opening import InputFile

_DELIMITERS = ",;\t|"
_LONGEST_HEADER = 100_000
_LONGEST_LINE = 16 * 1024 * 1024
_CHUNK_ROWS = 32_768
_SHORT_TEXT = 100_000  # is not worth importing Arrow for


def read_delimited(
    source: InputFile, columns: Sequence[Column], encoding: str, choose: Choice | None = None
) -> Iterator[Chunk]:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_LINE))
    blocks, top = source.text(_LONGEST_LINE, encoding, "strict"), list[str]()

    def kept_lines() -> Iterator[str]:
        for some in _line_blocks(source.path, blocks, 1):
            top.extend(some)
            yield from some

    _, above, way = down_to_header(kept_lines(), _splits, columns)
    delimiter, headers = _DELIMITERS[way], _splits(top[above] if top else "")[way]
    title = [text.replace('"', "").strip(f"{delimiter} \r\n") for text in top[:above]]
    places = locate(source.path, headers, choose(headers, title) if choose else columns)
    width = len(headers)
    written = {name: headers[place] for name, place in places.items()}

    line, blocks = above + 2, chain(["".join(top[above + 1 :])], blocks)
    while text := "".join(taken := _enough(blocks)):
        if (frame := _plain_rows(text, delimiter, width, places)) is None:
            blocks = chain(taken, blocks)
            break
        lines = pl.int_range(line, line := line + frame.height, eager=True).alias(LINE)
        yield Chunk(frame.with_columns(lines), {}, delimiter, written, title)

    rest, before = chain.from_iterable(_line_blocks(source.path, blocks, line)), line - 1
    rows = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        cells: list[str] = []
        numbers: list[int] = []
        broken: dict[int, str] = {}
        broken_cells: dict[int, list[str]] = {}
        first_line = line
        try:
            for row in islice(rows, _CHUNK_ROWS):
                next_line = before + rows.line_num + 1
                if not (row and row[0].strip()) and not "".join(row).strip():
                    pass
                elif len(row) == width:
                    cells += row
                    numbers.append(line)
                elif next_line > line + 1:  # it may have swallowed the rows below it
                    raise csv.Error(f"a quoted cell runs on to line {next_line - 1}")
                else:
                    broken_cells[line] = row
                    broken[line] = (
                        f"the row has {len(row)} fields but the header has {width}; add the "
                        f"missing ones or quote those holding {delimiter!r}: "
                        + delimiter.join(row)[:200]
                    )
                line = next_line
        except csv.Error as error:
            raise _bad_quote(source.path, line, error) from None
        if line == first_line:
            return
        found = [pl.Series(name, cells[at::width], pl.String) for name, at in places.items()]
        frame = pl.DataFrame([*found, pl.Series(LINE, numbers, pl.Int64)])
        yield Chunk(frame, broken, delimiter, written, title, broken_cells)


def _enough(blocks: Iterator[str]) -> list[str]:
    """A chunk's worth. Its rows are the evidence for how its dates and amounts are spelled."""
    taken, lines = [], 0
    for block in blocks:
        taken.append(block)
        if (lines := lines + (block.count("\n") or block.count("\r"))) >= _CHUNK_ROWS:
            break
    return taken


def _plain_rows(
    text: str, delimiter: str, width: int, places: dict[str, int]
) -> pl.DataFrame | None:
    """None unless each line is a row of `width` unquoted cells, and none is blank."""
    if len(text) < _SHORT_TEXT or '"' in text or text[0] == "\ufeff":
        return None
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    names = list(map(str, range(width)))
    wanted = dict.fromkeys((names[at] for at in places.values()), pa.string())
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(text.encode()),
            arrow_csv.ReadOptions(column_names=names, use_threads=False),
            arrow_csv.ParseOptions(delimiter=delimiter, quote_char=False, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(column_types=wanted, include_columns=list(wanted)),
        )
    except pa.ArrowInvalid:
        return None
    frame = pl.DataFrame(table).select(pl.col(names[at]).alias(name) for name, at in places.items())
    blank = frame
    for name in places:
        blank = blank.filter(pl.col(name).str.strip_chars() == "")
    return None if blank.height else frame.rechunk()


def _line_blocks(path: Path, blocks: Iterable[str], line: int) -> Iterator[list[str]]:
    for block in filter(None, blocks):
        lines = io.StringIO(block, newline="").readlines()
        if len(lines[0]) > _LONGEST_LINE:  # only a block's first line can be this long
            raise TouchlineError(f"{path}, line {line} is over 16 MiB; remove it")
        line += len(lines)
        yield lines


def _splits(line: str) -> list[list[str]]:
    start = [line[:_LONGEST_HEADER]]
    readers = (csv.reader(start, delimiter=mark, skipinitialspace=True) for mark in _DELIMITERS)
    return [next(rows, []) for rows in readers]


def _bad_quote(path: Path, line: int, error: csv.Error) -> TouchlineError:
    fix = 'close the quote, and write a quote inside a cell as ""'
    return TouchlineError(f"{path}, line {line}: a quote is out of place ({error}); {fix}")
