"""From a path to bytes and text, with every failure told in the user's terms."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import webencodings  # type: ignore[import-untyped]

from touchline.models.errors import TouchlineError, UsageError

_BLOCK_BYTES = 4 * 1024 * 1024  # a smaller part is not worth its fixed costs

Layout = Literal["jsonl", "csv", "xlsx", "parquet", "recording"]


@dataclass(frozen=True)
class InputFile:
    """An open file, unzipped. It is read once from start to end, so a pipe will do."""

    path: Path
    layout: Layout
    blocks: Iterator[bytes]
    gzipped: bool

    def text(self, longest_line: int, encoding: str, errors: str) -> Iterator[str]:
        """Blocks of whole lines. A byte order mark overrides `encoding`.

        A line that would grow without bound is cut, but stays over `longest_line`.
        """
        try:
            pieces, _ = webencodings.iter_decode(self.blocks, encoding, errors)
        except LookupError:
            fix = "use a name such as utf-8 or windows-1252"
            raise UsageError(f"setting 'encoding': {encoding!r} is unknown; {fix}") from None
        unfinished = ""
        for piece in pieces:
            end = piece.rfind("\n") + 1
            if not end and self.layout == "csv":  # Excel for Mac ends lines with CR alone
                end = piece.rfind("\r", 0, -1) + 1
            if end:
                yield unfinished + piece[:end]
                unfinished = ""
            unfinished = (unfinished + piece[end:])[: longest_line + 2]
        if unfinished:
            yield unfinished


@contextmanager
def open_file(path: Path) -> Iterator[InputFile]:
    """Opens `path`. A failure to read it, now or inside the block, raises TouchlineError."""
    try:
        with ExitStack() as stack:
            file = stack.enter_context(path.open("rb"))
            gzipped = file.peek(2).startswith(b"\x1f\x8b")
            stream = stack.enter_context(gzip.GzipFile(fileobj=file)) if gzipped else file
            layout = _layout(path, stream.peek(64))
            yield InputFile(path, layout, iter(partial(stream.read, _BLOCK_BYTES), b""), gzipped)
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise TouchlineError(f"{path} is a damaged gzip file ({error}); copy it again") from None
    except IsADirectoryError:
        raise TouchlineError(f"{path} is a folder; name the files in it: {path / '*'}") from None
    except FileNotFoundError:
        raise TouchlineError(f"{path} does not exist; check the path") from None
    except OSError as error:
        raise TouchlineError(f"{path} cannot be read: {error.strerror or error}") from None
    except UnicodeDecodeError as error:
        near = error.object[max(error.start - 20, 0) : error.end + 10]
        raise TouchlineError(
            f"{path} is not {error.encoding.upper()} text (near {near!r}); save it as UTF-8, "
            "or name its encoding, as in --encoding windows-1252"
        ) from None


def _layout(path: Path, head: bytes) -> Layout:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if not head:
        raise TouchlineError(f"{path} is empty")
    if head.startswith(b"PK\x03\x04"):
        return "xlsx"
    if head.startswith(b"\xd0\xcf\x11\xe0"):
        fix = "save it as xlsx with no password, or as CSV"
        raise TouchlineError(f"{path} is an xls workbook, or has a password; {fix}")
    if re.match(rb"\s*\[\s*\{", head):
        fix = f"write one object per line, as `jq -c '.[]' {path}` does"
        raise TouchlineError(f"{path} is one JSON array; {fix}")
    if b'{"touchline_recording"' in head.replace(b"\0", b""):
        return "recording"
    if head.startswith(b"PAR1") or suffix == ".parquet":
        return "parquet"
    if head.lstrip().startswith(b"{") or suffix in (".jsonl", ".ndjson", ".json"):
        return "jsonl"
    return "csv"
