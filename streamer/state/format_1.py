"""State of format 1, as format 2.

A partition's position is rewritten in one commit. Its users are rewritten when they next change.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from touchline.models.journeys import DAY
from touchline.streamer.columnar.journeys import PROBABILITY_UNITS
from touchline.streamer.columnar.labels import Scheme
from touchline.streamer.events.event import CONVERSION, Event
from touchline.streamer.events.orders import Amount, Verdict, refunded
from touchline.streamer.events.user_ids import Link, UserKey, hop_of
from touchline.streamer.state.position import Position
from touchline.streamer.state.users import RareState

_ARRAY_32 = b"\xdd"


class UpgradedUser(NamedTuple):
    id: str
    events: list[Event]
    is_open: bool  # whether their last journey is
    rare: RareState | None
    # For each conversion: its value and what was refunded, its scheme, and its credit's numbers.
    money: list[tuple[int, int]]
    schemes: list[Scheme]
    credits: list[list[int]]


class _Row(msgspec.Struct, array_like=True):
    time: int
    kind: int
    id: str
    amount: int
    label: int | tuple[str, str]
    features: str | None = None  # where they are not the user's usual ones
    refers_to: str = ""
    via: bytes | None = None


class _Credit(msgspec.Struct, array_like=True):
    shares: dict[str, list[int]]
    rest: dict[str, int]
    model_version: str | None
    probability: float | None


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
_decode_credits = msgspec.msgpack.Decoder(dict[str, _Credit]).decode
_decode_rows = msgspec.msgpack.Decoder(list[_Row]).decode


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


def upgraded_user(stored: bytes, labels: Sequence[Any], refund_window: int) -> UpgradedUser:
    id_, rows, usual_features, count, _, tail, _, packed_credits, old = _decode_user(stored)
    hops = (
        {key: hop_of(key, partition) for key, (partition, _, _) in old.devices.items()}
        if old
        else {}
    )
    events = [
        Event(  # type: ignore[call-arg]
            *(row.time, row.kind, row.id, row.amount),
            *(labels[row.label] if isinstance(row.label, int) else row.label),
            usual_features if row.features is None else row.features,
            row.refers_to,
            hops.get(row.via or b""),
        )
        for row in _decode_rows(_ARRAY_32 + count.to_bytes(4) + rows)
    ]
    user = UpgradedUser(
        id_, events, bool(tail), _upgraded_rare(old, hops) if old else None, [], [], []
    )
    credits = _decode_credits(packed_credits) if packed_credits else {}
    for order in (each for each in events if each.kind == CONVERSION):
        refunds, credit = old.refunds if old else (), credits[order.id]
        own = {r.id: Amount(r.time, r.amount) for r in refunds if r.refers_to == order.id}
        back = refunded(Verdict(order.amount, own), order.time, refund_window)
        user.money.append((order.amount, back))
        user.schemes.append(Scheme(tuple(credit.shares), credit.model_version))
        chance = credit.probability
        numbers = [0 if chance is None else 1 + round(chance * PROBABILITY_UNITS)]
        for model, shares in credit.shares.items():
            numbers += *shares, credit.rest.get(model, 0)
        user.credits.append(numbers)
    return user


def _upgraded_rare(old: _Rare, hops: dict[UserKey, bytes]) -> RareState:
    def with_hops(held: list[Event]) -> list[Event]:
        return [replace(each, via=hops.get(each.via or b"")) for each in held]

    return RareState(
        refunds=with_hops(old.refunds),
        spares=with_hops(old.spares),
        erasing_at=old.erased_at,
        erased_at=old.erased_at,
        devices=[hops[key] for key, (_, _, is_revoked) in old.devices.items() if not is_revoked],
        link=old.link,
        own_id=old.own_id,
        renewed_at=old.renewed_at,
        claims=old.claims,
    )
