"""State of format 1, as format 2.

A partition's position is rewritten in one commit. Its users are rewritten when they next change.
"""

from typing import Any

import msgspec
from msgspec.structs import replace

from touchline.models.journeys import DAY
from touchline.streamer.events.cutting import Credit
from touchline.streamer.events.event import CONVERSION, Event
from touchline.streamer.events.orders import Amount, Verdict, refunded
from touchline.streamer.events.user_ids import Link, UserKey, hop_of
from touchline.streamer.state.packing import Packer
from touchline.streamer.state.position import Position
from touchline.streamer.state.users import Booking, RareState, User, encode


class _Rare(msgspec.Struct, array_like=True):
    refunds: list[Event]
    spares: list[Event]
    erased_at: int
    devices: dict[UserKey, tuple[int, int, bool]]  # a partition, a serial, and whether revoked
    link: Link | None
    own_id: str
    renewed_at: int
    serial: int
    claims: list[int]


_decode_user = msgspec.msgpack.Decoder(
    tuple[str, bytes, str, int, int, tuple[int | str, ...], int | None, bytes, _Rare | None]
).decode
_decode_credits = msgspec.msgpack.Decoder(dict[str, Credit]).decode


def upgraded_position(
    old: Position, state: str, first_day: int, timeout: int, lateness: int, refund_window: int
) -> Position:
    """The durations are those that it ran under. `first_day` is that of its oldest event."""
    new = replace(old, state=state, format_1_refund_window=refund_window)
    # It let go of whatever had ended before these times.
    first, gone = (first_day - 1) * DAY, old.stream_time - lateness - 1
    new.forget(
        touches=gone if first + min(timeout, refund_window) <= gone else -1,
        orders=gone - refund_window if first <= gone - refund_window else -1,
    )
    return new


def upgraded_user(stored: bytes, packer: Packer, refund_window: int) -> User:
    fields: list[Any]
    *fields, packed_credits, old = _decode_user(stored)
    user = User(*fields)
    if not (packed_credits or old):
        return user
    events, refunds = packer.events(user), list[Event]()
    if old is not None:
        hops = {key: hop_of(key, partition) for key, (partition, _, _) in old.devices.items()}

        def with_hops(held: list[Event]) -> list[Event]:
            return [replace(each, via=hops.get(each.via or b"")) for each in held]

        events, refunds = with_hops(events), with_hops(old.refunds)
        user.packed_events, user.count = b"", 0
        if events:
            packer.append(user, events)
        user.rare = RareState(
            refunds=refunds,
            spares=with_hops(old.spares),
            erasing_at=old.erased_at,
            erased_at=old.erased_at,
            devices=[
                hops[key] for key, (_, _, is_revoked) in old.devices.items() if not is_revoked
            ],
            link=old.link,
            own_id=old.own_id,
            renewed_at=old.renewed_at,
            claims=old.claims,
        )
    if packed_credits:
        credits, bookings = _decode_credits(packed_credits), {}
        for order in (each for each in events if each.kind == CONVERSION):
            own = {r.id: Amount(r.time, r.amount) for r in refunds if r.refers_to == order.id}
            back = refunded(Verdict(order.amount, own), order.time, refund_window)
            bookings[order.id] = Booking(credits[order.id], order.amount, back)
        user.packed_bookings = encode(bookings)
    return user
