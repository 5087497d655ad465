"""Control messages: records that partitions send each other through the input topic."""

import msgspec

from touchline.streamer.events.event import Event
from touchline.streamer.events.user_ids import Link, UserKey, key_of

_PREFIX = b'{"touchline_note":'


class _Message(msgspec.Struct, tag_field="touchline_note", tag=str.lower):
    to: UserKey


class Move(_Message):
    """Tells a user that an anonymous id is linked to them, and brings its events."""

    link: Link
    anonymous_id: str
    partition: int
    serial: int
    events: list[Event]

    @property
    def device(self) -> UserKey:
        return key_of(self.anonymous_id)


class Recall(_Message):
    """Tells a user that an anonymous id is no longer theirs, and asks for its events back."""

    device: UserKey
    partition: int
    serial: int


class Return(_Message):
    """Gives events back to an anonymous id, which passes them to its present user, if any."""

    anonymous_id: str  # "" if the sender does not know it
    events: list[Event]


class Unlink(_Message):
    """Tells an anonymous id that a user who had named it was erased."""

    user: UserKey
    time: int


class Watermark(_Message, tag="settled"):
    """Tells a partition that it has now read every `Move` that was due by this stream time."""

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
