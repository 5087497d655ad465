"""The file format of a recording: JSON Lines with a header, one line a record, and a last line."""

import gzip
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from touchline.models.atomic import replacing
from touchline.models.errors import TouchlineError
from touchline.offline.tables.opening import InputFile

FORMAT = 1
_END = b'{"end":true}'
_LONGEST_LINE = 8 * 1024 * 1024


class Header(msgspec.Struct):
    touchline_recording: int  # the format
    topic: str
    topic_id: str
    first_offsets: list[int]  # where the recording starts, in each partition

    @property
    def partitions(self) -> int:
        return len(self.first_offsets)


class Entry(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    partition: int
    offset: int
    received_at: int
    text: str
    forwarded: bool = False
    binary: bytes = b""  # in place of `text`, for a record that is not UTF-8

    @property
    def record(self) -> bytes:
        return self.binary or self.text.encode()

    @classmethod
    def of(cls, partition: int, offset: int, time: int, record: bytes, forwarded: bool) -> Entry:
        try:
            return cls(partition, offset, time, record.decode(), forwarded)
        except UnicodeDecodeError:
            return cls(partition, offset, time, "", forwarded, record)


_encode_lines = msgspec.json.Encoder().encode_lines
_decode_lines = msgspec.json.Decoder(Entry).decode_lines


def write_recording(path: Path, header: Header, parts: Iterable[list[Entry]]) -> int:
    """Returns the number of records. A file at `path` is replaced only on success."""
    is_zipped, count = path.suffix == ".gz", 0
    try:
        with (
            replacing(path) as unfinished,
            gzip.open(unfinished, "wb", 1) if is_zipped else unfinished.open("wb") as file,
        ):
            file.write(_encode_lines([header]))
            for entries in parts:
                file.write(_encode_lines(entries))
                count += len(entries)
            file.write(_END + b"\n")
    except OSError as error:
        raise TouchlineError(f"{path} cannot be written: {error.strerror}") from None
    return count


def read_recording(source: InputFile) -> tuple[Header, Iterator[list[Entry]]]:
    """Raises TouchlineError, now or while iterating, for a damaged or newer recording."""
    blocks = source.text(_LONGEST_LINE, "utf-8", "strict")
    first_line, _, rest = next(blocks).partition("\n")
    try:
        fields = msgspec.json.decode(first_line)
        if (written := fields["touchline_recording"]) > FORMAT:
            raise TouchlineError(
                f"{source.path} is a recording of format {written}, and this Touchline reads up "
                f"to format {FORMAT}; upgrade Touchline"
            )
        header = msgspec.convert(fields, Header)
    except (msgspec.DecodeError, TypeError) as error:
        raise _damaged(source, str(error)) from None

    def parts(block: str | None) -> Iterator[list[Entry]]:
        while block is not None:
            following = next(blocks, None)
            if following is None:
                if not block.rstrip().endswith(_END.decode()):
                    raise _damaged(source, "it is cut short")
                block = block.rstrip()[: -len(_END)]
            try:
                entries = _decode_lines(block)
            except msgspec.DecodeError as error:
                raise _damaged(source, str(error)) from None
            if not all(0 <= entry.partition < header.partitions for entry in entries):
                raise _damaged(source, "a record is in a partition that the header does not have")
            yield entries
            block = following

    return header, parts(rest)


def _damaged(source: InputFile, cause: str) -> TouchlineError:
    return TouchlineError(
        f"{source.path} is a damaged recording ({cause}); copy or record it again"
    )
