"""What a plan is asked for, with all money in whole cents."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real

from touchline.models.errors import UsageError

CENTS = 100
MOST_MONEY = 10**12  # below it, a float holds any number of cents exactly

Money = float | Decimal


@dataclass(frozen=True)
class Request:
    past: Mapping[str, int]  # each paid channel's spend at its past rate, over the plan's days
    scale: float  # the plan's days over the summary's
    total: int  # with a target, the sum of `past`
    target: float | None  # a marginal return
    max_change: float
    hold: Collection[str]
    floors: Mapping[str, int]
    caps: Mapping[str, int]
    margin: float

    def limit_at(self, name: str, amount: int) -> str | None:
        return {self.caps.get(name): "cap", self.floors.get(name): "floor"}.get(amount)


def cents(amount: Money, what: str) -> int:
    if not isinstance(amount, Real | Decimal) or not 0 <= float(amount) < MOST_MONEY:
        raise UsageError(f"{what} is {amount!r}; use a number from 0 to below a trillion")
    return round(float(amount) * CENTS)


def money(amount: int) -> str:
    return f"{amount / CENTS:,.2f}"
