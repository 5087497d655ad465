"""Notes: records that partitions send each other through the input topic."""

import msgspec

from touchline.streamer.events.event import Event
from touchline.streamer.events.user_ids import Link, UserKey, key_of

_PREFIX = b'{"touchline_note":'


class _Message(msgspec.Struct, tag_field="touchline_note", tag=str.lower):
    to: UserKey


class Move(_Message):
    """To a user: an anonymous id is theirs, and so are these events of it."""

    link: Link
    anonymous_id: str
    partition: int
    serial: int
    events: list[Event]

    @property
    def device(self) -> UserKey:
        return key_of(self.anonymous_id)


class Recall(_Message):
    """To a user: an anonymous id is theirs no longer."""

    device: UserKey
    partition: int
    serial: int


class Return(_Message):
    """To an anonymous id: these events need their rightful user."""

    anonymous_id: str  # "" if the sender does not know it
    events: list[Event]


class Unlink(_Message):
    """To an anonymous id: a user of it was erased."""

    user: UserKey
    time: int


class Watermark(_Message, tag="settled"):
    """To a partition: all moves that were due by this stream time lie earlier in its log."""

    time: int


ControlMessage = Move | Recall | Return | Unlink | Watermark

encode_control = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(ControlMessage).decode


def is_control(record: bytes | None) -> bool:
    return record is not None and record.startswith(_PREFIX)


def parse_control(record: bytes | None) -> ControlMessage | None:
    try:
        return _decode(record) if record and is_control(record) else None
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
