"""Daily spend: what each account's last `spend` event set for a day, channel and campaign."""

from typing import NamedTuple

import msgspec

from touchline.streamer.events.spend import Payer, payer_name
from touchline.streamer.stores.fencing import FencingToken
from touchline.streamer.totals.keys import EXPORTED, OUTDATED, SPEND, Totals

DAILY_SPEND = "spend"  # the table


class Lump(NamedTuple):
    payer: Payer
    cost: int
    received_at: int  # by the broker. A forwarded record may be read after a newer one


Key = tuple[int, str, str]
DailySpend = dict[Key, list[Lump]]  # each list is in the order that it was read in

_decode = msgspec.json.Decoder(list[Lump]).decode


def replace_daily_spend(
    daily_spend: DailySpend, fence: FencingToken, totals: Totals
) -> dict[str, bytes]:
    """Replace the earlier costs in `totals` with these. Returns the fields to store."""
    names, fields = [msgspec.json.encode(of).decode() for of in daily_spend], {}
    for name, (of, given), stored in zip(
        names, daily_spend.items(), fence.get(DAILY_SPEND, names), strict=True
    ):
        held = _stored(stored)
        _count(of, held, -1, totals)
        for new in given:
            for old in held:
                _mark_outdated(of[0], old.payer, new.payer, totals)
            held = _with(held, new)
        _count(of, held, 1, totals)
        fields[name] = msgspec.json.encode(held)
    return fields


def _stored(field: bytes | None) -> list[Lump]:
    if not field or field.startswith(b"["):
        return _decode(field or b"[]")
    cost, _, received_at = field.partition(b" ")  # format 1
    return [Lump(Payer(), int(cost), int(received_at or 0))]


def _replaces(one: Lump, other: Lump, is_read_later: bool) -> bool:
    own, theirs = one.payer, other.payer
    if own != theirs and own.exported_at and theirs.exported_at:
        return own.exported_at > theirs.exported_at and own.may_share_owner(theirs)
    is_newer = (one.received_at, is_read_later) > (other.received_at, False)
    return is_newer and own.may_share_owner(theirs)


def _with(held: list[Lump], new: Lump) -> list[Lump]:
    """Each owner's newest is kept even if it does not count, to replace any that comes late."""
    own = [old for old in held if old.payer[:2] == new.payer[:2]]
    if any(_replaces(old, new, False) for old in own):
        return held
    return [*(old for old in held if not (old in own and _replaces(new, old, True))), new]


def _count(of: Key, held: list[Lump], sign: int, totals: Totals) -> None:
    for at, lump in enumerate(held):
        if not any(_replaces(other, lump, place > at) for place, other in enumerate(held)):
            totals[SPEND, *of] += sign * lump.cost
            if lump.payer.is_export:
                totals[EXPORTED, *of, payer_name(lump.payer)] += sign * (lump.cost + 1)


def _mark_outdated(day: int, one: Payer, other: Payer, totals: Totals) -> None:
    """Two exports that share a campaign are of one account, even if they name none."""
    are_exports = one.is_export and other.is_export and one.exported_at != other.exported_at
    if are_exports and one.may_share_owner(other):
        totals[OUTDATED, day, payer_name(min(one, other, key=lambda each: each.exported_at))] += 1
