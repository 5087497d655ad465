"""The least and the most that each channel may get."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

from touchline.models.errors import UsageError
from touchline.offline.budget.proportional import allocate, check_floors
from touchline.offline.budget.request import Request, money


@dataclass(frozen=True)
class Limits:
    kept: dict[str, int]  # the total at the past shares
    usual: dict[str, tuple[int, int]]  # from holds and the most change alone
    low: dict[str, int]
    high: dict[str, int]
    is_stretched: bool  # floors or caps left no plan within the usual limits

    @classmethod
    def of(
        cls, request: Request, spend: Mapping[str, float], held: Collection[str], flat: set[str]
    ) -> Self:
        """`spend` has every channel. `held` stay where they are, and `flat` have a flat fee."""
        kept, usual, low, high = _past_shares(request, spend, flat), {}, {}, {}
        for name, amount in kept.items():
            middle = request.past[name] if name in flat else amount
            change = 0 if name in held else int(amount * request.max_change)
            usual[name] = max(middle - change, 0), middle + change
            floor, cap = request.floors.get(name, 0), request.caps.get(name)
            low[name], high[name] = (
                max(floor, end if cap is None else min(end, cap)) for end in usual[name]
            )
        fits = sum(low.values()) <= request.total <= sum(high.values())
        if request.target or fits:
            return cls(kept, usual, low, high, is_stretched=False)
        yielding = set(request.past) - flat - set(request.hold)
        only = _stretched(request, low, high, yielding)
        return cls(kept, usual, only, only, is_stretched=True)


def _past_shares(request: Request, spend: Mapping[str, float], flat: set[str]) -> dict[str, int]:
    """A flat fee does not grow with the budget, so the others share what it leaves."""
    if request.total == sum(request.past.values()):
        return dict.fromkeys(spend, 0) | dict(request.past)
    fees = {name: request.past[name] for name in flat}
    if sum(fees.values()) > request.total or len(fees) == len(request.past):
        fees = {}
    return allocate(request.total, {**spend, **dict.fromkeys(fees, 0)}, floors=fees)


def _stretched(
    request: Request, low: dict[str, int], high: dict[str, int], yielding: set[str]
) -> dict[str, int]:
    """The `yielding` channels all pass their limits by one factor, as little as they can."""
    total, is_short = request.total, sum(low.values()) > request.total
    if is_short:
        floors = low | {name: request.floors.get(name, 0) for name in yielding}
        caps = low
        check_floors(total, request.floors)
        if (needed := sum(floors.values())) > total:
            raise UsageError(
                f"flat fees, holds and floors take {money(needed)}, more than the total of "
                f"{money(total)}; raise the total, plan for fewer --days, or --cap such a channel"
            )
    else:
        floors = high
        caps = high | {name: request.caps.get(name, total) for name in yielding}
        if (room := sum(caps.values())) < total:
            raise UsageError(
                f"flat fees, holds and caps leave {money(total - room)} of the total unspent; "
                "lower the total, raise a cap, or give a channel a --floor"
            )
    weights = {name: amount or 0.5 for name, amount in (low if is_short else high).items()}
    return allocate(total, weights, floors, caps)
