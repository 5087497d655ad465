"""The state that few users have, beside their events. `columnar.packing` stores both."""

import msgspec

from touchline.streamer.events.event import Event
from touchline.streamer.events.orders import Claim, Verdict
from touchline.streamer.events.times import NEVER
from touchline.streamer.events.user_ids import Hop, Link


class Order(msgspec.Struct, array_like=True, gc=False):
    """An order's own state, which is stored under its id as a user's is."""

    claims: dict[Hop, Claim] = {}
    latest: int = -1  # the time of its newest copy or refund
    is_shared: bool = False  # whether more than one user has ever had a part of it
    is_erased: bool = False  # whether it stays in the totals as an erased user's


class RareState(msgspec.Struct, omit_defaults=True, gc=False):
    """Links and erasures never expire."""

    refunds: list[Event] = []
    spares: list[Event] = []  # duplicates that give a value, or are needed again if a link ends
    copies: list[Event] = []  # conversions whose order counts under another event or user
    verdicts: dict[str, Verdict | None] = {}  # by order id, where another user has a part of it
    order: Order | None = None
    expires_at: int = NEVER  # when the first of those that wait for an order may be forgotten
    shed_until: int = -1  # journeys up to here were let go early, to keep within the limit
    erasing_at: int = -1  # the latest erasure that was asked for
    erased_at: int = -1  # the latest that was carried out
    devices: list[Hop] = []
    # The rest is set only where this id is an anonymous one.
    link: Link | None = None
    own_id: str = ""  # kept while it has a link
    renewed_at: int = -1  # when the link's user last named it
    claims: list[int] = []  # hashes of the users who have named it


encode = msgspec.msgpack.Encoder().encode
decode_rare = msgspec.msgpack.Decoder(RareState).decode
