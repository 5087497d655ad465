"""A user's stored state: their events that may still change, and a header about them."""

import msgspec

from touchline.streamer.events.cutting import Credit
from touchline.streamer.events.event import Event
from touchline.streamer.events.user_ids import Link, UserKey

encode = msgspec.msgpack.Encoder().encode
_decode_credits = msgspec.msgpack.Decoder(dict[str, Credit]).decode


class Device(msgspec.Struct, array_like=True, gc=False):
    """What a user's state records about one of their anonymous ids."""

    partition: int
    serial: int = 0  # the serial number of the newest link received from it
    is_revoked: bool = False


class RareState(msgspec.Struct, array_like=True, gc=False):
    """State that few users have: refunds, links and erasure. Only its events ever expire."""

    refunds: list[Event] = []
    spares: list[Event] = []  # duplicates from another id, needed again if a link ends
    erased_at: int = -1
    devices: dict[UserKey, Device] = {}
    # The rest is set only where this id is an anonymous one.
    link: Link | None = None
    own_id: str = ""  # kept while it has a link
    renewed_at: int = -1  # when the link's user last named it
    serial: int = 0  # counts the times that the link has changed hands
    claims: list[int] = []  # hashes of the users who have named it


class User(msgspec.Struct, array_like=True, gc=False):
    """A stored user. The other fields let most touches and timers leave the events packed."""

    id: str = ""  # stored only beside events
    packed_events: bytes = b""  # end to end and in order, so that a touch can be appended
    features: str = ""  # those of the first event, which most of the others share
    count: int = 0
    last_time: int = -1
    # While the last journey is open: the day that it began, then its Markov state. Else empty.
    tail: tuple[int | str, ...] = ()
    expires_at: int | None = None  # when the first closed journey or waiting refund is final
    packed_credits: bytes = b""  # by conversion id; empty only if there is no conversion
    rare: RareState | None = None

    def credits(self) -> dict[str, Credit]:
        return _decode_credits(self.packed_credits) if self.packed_credits else {}


decode_user = msgspec.msgpack.Decoder(User).decode
