"""A user's stored state: their events that may still change, and a header about them.

State and timers are stored under a hash of the id, so erasing a user leaves the id nowhere.
"""

import msgspec
from xxhash import xxh3_128_digest

from touchline.streamer.engine.cutting import Credit
from touchline.streamer.events import Event

Key = bytes

encode = msgspec.msgpack.Encoder().encode
_decode_credits = msgspec.msgpack.Decoder(dict[str, Credit]).decode


def key_of(user_id: str) -> Key:
    return xxh3_128_digest(user_id.encode())


def keys_of(user_ids: list[str]) -> list[Key]:
    return list(map(xxh3_128_digest, map(str.encode, user_ids)))


class Link(msgspec.Struct, array_like=True, order=True, gc=False):
    """Of two links for one anonymous id, the smaller stands."""

    time: int
    user_id: str


class Device(msgspec.Struct, array_like=True, gc=False):
    """An anonymous id, as its user knows it."""

    partition: int
    serial: int = 0  # of the newest link that was heard of
    is_revoked: bool = False


class Ties(msgspec.Struct, array_like=True, gc=False):
    """What few users have. All but the events are kept for good."""

    refunds: list[Event] = []
    spares: list[Event] = []  # duplicates that came from another id than the standing copy
    erased_at: int = -1
    devices: dict[Key, Device] = {}
    # As an anonymous id:
    link: Link | None = None
    own_id: str = ""  # kept while it has a link
    renewed_at: int = -1  # when the link's user last named it
    serial: int = 0  # counts the times that the link has changed hands
    claims: list[int] = []  # hashes of the users who have named it


class User(msgspec.Struct, array_like=True, gc=False):
    """The header lets most touches and timers be handled without decoding the events."""

    id: str = ""  # stored only beside events
    packed_events: bytes = b""  # end to end and in order, so that a touch can be appended
    features: str = ""  # those of the first event, which most of the others share
    count: int = 0
    last_time: int = -1
    # While the last journey is open: the day that it began, then its Markov state. Else empty.
    tail: tuple[int | str, ...] = ()
    expires_at: int | None = None  # when the first closed journey, or a lone refund, is final
    packed_credits: bytes = b""  # by conversion id; empty only if there is no conversion
    ties: Ties | None = None

    def credits(self) -> dict[str, Credit]:
        return _decode_credits(self.packed_credits) if self.packed_credits else {}


decode_user = msgspec.msgpack.Decoder(User).decode
