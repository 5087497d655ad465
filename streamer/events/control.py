"""Control records: what Touchline itself writes to the input topic.

They are read again after Redis is restored or emptied. So each names the state that it is for,
and notes carry stamps by which a repeat is known.
"""

import re
from collections.abc import Iterable, Iterator

import msgspec

from touchline.streamer.events import notes_1
from touchline.streamer.events.notes import Note
from touchline.streamer.events.user_ids import UserKey

PREFIX = b'{"touchline_'
ANY_STATE = ""
_HEARTBEAT = re.compile(rb'\{"touchline_heartbeat":(\d{1,18})\}')
PARCEL_BYTES = 256 * 1024

# The sender's revision at the record that caused a note, and the note's place among that record's.
Stamp = tuple[int, int]


class _Record(msgspec.Struct, tag_field="touchline_note"):
    state: str


class Parcel(_Record, tag="parcel"):
    """The notes of one commit for one partition."""

    sender: int
    notes: list[tuple[Stamp, Note]]


class Settled(_Record, tag="all_read"):
    """Says that nothing is still on its way that was sent before the partition reached `time`.

    Only on this record does a partition forget, or carry out the erasures that were asked for.
    """

    time: int
    erasures: list[tuple[UserKey, int]] = []
    is_sorted: bool = False  # its writer knows that no older history is to come


class Rescore(_Record, tag="rescore"):
    """Asks for these users' conversions to be credited by the model that is active."""

    users: list[UserKey]


class Heartbeat(msgspec.Struct):
    time: int


Control = Parcel | Settled | Rescore | Heartbeat | notes_1.Note

encode_control = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Parcel | Settled | Rescore | notes_1.Note).decode


def heartbeat(time: int) -> bytes:
    return b'{"touchline_heartbeat":%d}' % time


def parse_control(record: bytes | None) -> Control | None:
    """None for any other record."""
    if not (record and record.startswith(PREFIX)):
        return None
    if match := _HEARTBEAT.fullmatch(record):
        return Heartbeat(int(match[1]))
    try:
        control: Control = _decode(record)
    except msgspec.DecodeError, UnicodeDecodeError, RecursionError:
        return None
    return control


def parcels(state: str, sender: int, notes: Iterable[tuple[Stamp, Note]]) -> Iterator[bytes]:
    """The notes in records of a size that any topic takes."""
    head, size = encode_control(Parcel(state, sender, [])).removesuffix(b"]}"), 0
    packed: list[bytes] = []
    for note in map(encode_control, notes):
        if packed and size + len(note) > PARCEL_BYTES:
            yield head + b",".join(packed) + b"]}"
            packed, size = [], 0
        packed.append(note)
        size += len(note)
    yield head + b",".join(packed) + b"]}"
