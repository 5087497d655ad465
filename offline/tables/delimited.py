"""CSV and its kin as chunks of text cells.

The standard library's parser is used because polars pads a short row without a word, and cannot
say on which line a row began.
"""

import csv
import io
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import polars as pl

from touchline.models.errors import TouchlineError
from touchline.offline.tables.columns import LINE, TITLE_LINES, Chunk, Column, best_header, locate
from touchline.offline.tables.opening import InputFile

_DELIMITERS = ",;\t|"
_LONGEST_HEADER = 100_000
_LONGEST_LINE = 16 * 1024 * 1024
_CHUNK_ROWS = 32_768


def read_delimited(source: InputFile, columns: Sequence[Column], encoding: str) -> Iterator[Chunk]:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_LINE))
    lines = chain.from_iterable(_line_blocks(source, encoding))
    top = list(islice(lines, TITLE_LINES))
    header_line, delimiter, headers = _find_header(top, columns)
    places = locate(source.path, headers, columns)
    width = len(headers)
    written = {name: headers[place] for name, place in places.items()}
    title = [text.replace('"', "").strip(f"{delimiter} \r\n") for text in top[: header_line - 1]]

    rows = csv.reader(
        chain(top[header_line:], lines), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    line = header_line + 1
    while True:
        cells: list[str] = []
        numbers: list[int] = []
        broken: dict[int, str] = {}
        first_line = line
        try:
            for row in islice(rows, _CHUNK_ROWS):
                next_line = header_line + rows.line_num + 1
                if not (row and row[0].strip()) and not "".join(row).strip():
                    pass
                elif len(row) == width:
                    cells += row
                    numbers.append(line)
                elif next_line > line + 1:  # it may have swallowed the rows below it
                    raise csv.Error(f"a quoted cell runs on to line {next_line - 1}")
                else:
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
        yield Chunk(frame, broken, delimiter, written, title)


def _line_blocks(source: InputFile, encoding: str) -> Iterator[list[str]]:
    count = 0
    for block in source.text(_LONGEST_LINE, encoding, "strict"):
        lines = io.StringIO(block, newline="").readlines()
        if len(lines[0]) > _LONGEST_LINE:  # only a block's first line can be this long
            raise TouchlineError(f"{source.path}, line {count + 1} is over 16 MiB; remove it")
        count += len(lines)
        yield lines


def _find_header(top: list[str], columns: Sequence[Column]) -> tuple[int, str, list[str]]:
    """The line, delimiter and cells of the header row."""
    tried = [(line, mark) for line in range(len(top)) for mark in _DELIMITERS]
    if not tried:
        return 0, ",", []
    line, mark = tried[best_header((_cells(top[line], mark) for line, mark in tried), columns)]
    return line + 1, mark, _cells(top[line], mark)


def _cells(line: str, delimiter: str) -> list[str]:
    rows = csv.reader([line[:_LONGEST_HEADER]], delimiter=delimiter, skipinitialspace=True)
    return next(rows, [])


def _bad_quote(path: Path, line: int, error: csv.Error) -> TouchlineError:
    fix = 'close the quote, and write a quote inside a cell as ""'
    return TouchlineError(f"{path}, line {line}: a quote is out of place ({error}); {fix}")
