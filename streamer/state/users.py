"""A user's stored state: their events that may still change, and a header about them."""

from typing import NamedTuple

import msgspec

from touchline.streamer.events.cutting import Credit
from touchline.streamer.events.event import Event
from touchline.streamer.events.orders import Claim, Verdict
from touchline.streamer.events.user_ids import Hop, Link

FORMAT = 2


class Booking(NamedTuple):
    """A conversion as it stands in the totals."""

    credit: Credit
    amount: int
    refunded: int


class Order(msgspec.Struct, array_like=True, gc=False):
    """An order's own state, which is stored under its id as a user's is."""

    claims: dict[Hop, Claim] = {}
    latest: int = -1  # the time of its newest copy or refund
    is_shared: bool = False  # whether more than one user has ever had a part of it
    is_erased: bool = False  # whether it stays in the totals as an erased user's


class RareState(msgspec.Struct, omit_defaults=True, gc=False):
    """State that few users have. Links and erasures never expire."""

    refunds: list[Event] = []
    spares: list[Event] = []  # duplicates that give a value, or are needed again if a link ends
    copies: list[Event] = []  # conversions whose order counts under another event or user
    verdicts: dict[str, Verdict | None] = {}  # by order id, where another user has a part of it
    order: Order | None = None
    shed_until: int = -1  # journeys up to here were let go early, to keep within the limit
    erasing_at: int = -1  # the latest erasure that was asked for
    erased_at: int = -1  # the latest that was carried out
    devices: list[Hop] = []
    # The rest is set only where this id is an anonymous one.
    link: Link | None = None
    own_id: str = ""  # kept while it has a link
    renewed_at: int = -1  # when the link's user last named it
    claims: list[int] = []  # hashes of the users who have named it


class User(msgspec.Struct, array_like=True, tag=FORMAT, gc=False):
    """A stored user. The other fields let most touches and timers leave the events packed."""

    id: str = ""  # stored only beside events
    packed_events: bytes = b""  # end to end and in order, so that a touch can be appended
    features: str = ""  # those of the first event, which most of the others share
    count: int = 0
    last_time: int = -1
    # While the last journey is open: the day that it began, then its Markov state. Else empty.
    tail: tuple[int | str, ...] = ()
    expires_at: int | None = None  # when the first of all that is not open may be forgotten
    packed_bookings: bytes = b""  # by conversion id; empty only if there is no conversion
    rare: RareState | None = None

    def bookings(self) -> dict[str, Booking]:
        return _decode_bookings(self.packed_bookings) if self.packed_bookings else {}


encode = msgspec.msgpack.Encoder().encode
decode_user = msgspec.msgpack.Decoder(User).decode
_decode_bookings = msgspec.msgpack.Decoder(dict[str, Booking]).decode
