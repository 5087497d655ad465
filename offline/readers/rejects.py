"""A file of rejects, read as the records that they hold, so that mended ones can be sent again."""

from base64 import b64decode
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec
from xxhash import xxh3_128_digest

from touchline.offline.readers.records import Lines, Part, Records
from touchline.streamer.events.decoding import KINDS
from touchline.streamer.events.event import SPEND, Rejected
from touchline.streamer.events.fields import parse_all

_PART_OF_A_DAY = Rejected(
    "invalid",
    "spend replaces its day's spend, of which this may be only a part; mend the file that it "
    "came from, and send that again",
)


class _Reject(msgspec.Struct, gc=False):
    reason: str
    original: str | dict[str, Any]
    original_base64: str = ""

    @property
    def record(self) -> bytes:
        """`original` as it has been edited. If it has not, the exact bytes."""
        if isinstance(self.original, dict):
            return msgspec.json.encode(self.original)
        with suppress(ValueError):
            if (exact := b64decode(self.original_base64)).decode(errors="replace") == self.original:
                return exact
        return self.original.encode()


_decode = msgspec.json.Decoder(_Reject).decode


def unwrapped(parts: Iterable[Lines]) -> Iterator[Part]:
    """Other lines pass as they are. A reject that was published twice is taken once."""
    seen = set[bytes]()
    for lines in parts:
        if b'"original"' not in lines.text:
            yield lines
            continue
        part, kept = lines.read(), Records([], [])
        for line, text in zip(part.lines, part.records, strict=True):
            try:
                reject = _decode(text)
            except msgspec.DecodeError, UnicodeDecodeError, RecursionError:
                kept.add(text, line)
                continue
            name = xxh3_128_digest(text)
            if reject.record and name not in seen:  # an erased user's has no record
                _add(kept, reject.record, line)
            seen.add(name)
        yield kept


def _add(kept: Records, record: bytes, line: int) -> None:
    (fields,) = parse_all([record])
    kind = KINDS.get((fields.type or "").strip().lower())
    if kind == SPEND:
        kept.add_refused(record, _PART_OF_A_DAY, line)
        return
    kept.add(record, line)
    if kind is not None and fields.event_id is not None:
        kept.converted.add(line)
