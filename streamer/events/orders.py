"""One order from its copies: whose it is, what it is worth, and what was refunded."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import msgspec

from touchline.models.journeys import DAY
from touchline.streamer.events.event import WHOLE_ORDER, Event

_SAME_PURCHASE = DAY  # a later copy is a receipt that was opened again


class Amount(NamedTuple):
    time: int
    amount: int


class Value(NamedTuple):
    """What a copy says that its order is worth. The least of these decides."""

    rank: int
    time: int
    amount: int

    @classmethod
    def of(cls, copy: Event) -> Value:
        return cls(-copy.priority, copy.time, copy.amount)


Refunds = dict[str, Amount]  # by event id


class Claim(msgspec.Struct, array_like=True, gc=False):
    """All that one user holds of an order."""

    time: int | None  # of their earliest copy; None if they have only refunds
    has_touches: bool  # in the `timeout` before that copy
    value: Value | None  # the deciding one among their copies
    refunds: Refunds


class Verdict(msgspec.Struct, array_like=True, gc=False):
    """What the user to whom an order belongs should count for it."""

    amount: int
    refunds: Refunds


def owner(claims: Mapping[bytes, Claim]) -> bytes | None:
    """The key of the user whose copy counts: the earliest, but one with touches before one without.

    So a browser's copy gets the credit, though the server's came a moment sooner.
    """
    times = {key: claim.time for key, claim in claims.items() if claim.time is not None}
    latest = min(times.values(), default=0) + _SAME_PURCHASE
    ranks = ((not claims[key].has_touches, at, key) for key, at in times.items() if at <= latest)
    return min(ranks)[2] if times else None


def first_value(claims: Iterable[Claim]) -> Value | None:
    return min((claim.value for claim in claims if claim.value), default=None)


def verdict_on(*claims: Claim) -> Verdict:
    refunds: Refunds = {}
    for claim in claims:
        refunds |= {id_: min(new, refunds.get(id_, new)) for id_, new in claim.refunds.items()}
    value = first_value(claims)
    return Verdict(value.amount if value else 0, refunds)


def refunded(verdict: Verdict, order_time: int, window: int) -> int:
    amounts = (
        verdict.amount if refund.amount == WHOLE_ORDER else refund.amount
        for refund in verdict.refunds.values()
        if abs(refund.time - order_time) <= window
    )
    return min(sum(amounts), verdict.amount)
