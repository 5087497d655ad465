"""The paper's allocation: a budget split in proportion to each channel's return."""

from collections.abc import Mapping

from touchline.models.errors import TouchlineError, UsageError

_PRECISION = 2**80  # Returns become whole numbers up to this, so the split is exact.


def allocate(
    total: int,
    returns: Mapping[str, float],
    floors: Mapping[str, int] | None = None,
    caps: Mapping[str, int] | None = None,
) -> dict[str, int]:
    """Split `total` whole units of money over the channels of `returns`, leaving none over.

    Each channel gets the same multiple of its return, raised to its floor or lowered to its cap.
    """
    floors, caps = floors or {}, caps or {}
    best = max(returns.values(), default=0)
    if not best > 0:
        raise TouchlineError("no channel has a return above 0, so there is nothing to split by")
    weights = {
        name: max(int(earned / best * _PRECISION), 1)
        for name, earned in sorted(returns.items())
        if earned > 0
    }
    amounts = {name: floors.get(name, 0) for name in returns if name not in weights}
    left = total - sum(amounts.values())
    _check_limits(total, left, weights, floors, caps)

    while held := _held_at_limits(left, weights, floors, caps):
        amounts |= held
        left -= sum(held.values())
        weights = {name: weight for name, weight in weights.items() if name not in held}
    amounts |= _by_largest_remainder(left, weights)
    return {name: amounts[name] for name in returns}


def check_caps(floors: Mapping[str, int], caps: Mapping[str, int]) -> None:
    for name, floor in floors.items():
        if floor > caps.get(name, floor):
            raise UsageError(
                f"the floor of {name!r} is above its cap; lower one or raise the other"
            )


def check_floors(total: int, floors: Mapping[str, int]) -> None:
    if sum(floors.values()) > total:
        raise UsageError("the floors add up to more than the total; lower them or raise the total")


def _check_limits(
    total: int,
    left: int,
    weights: Mapping[str, int],
    floors: Mapping[str, int],
    caps: Mapping[str, int],
) -> None:
    check_caps(floors, caps)
    check_floors(total, floors)
    if sum(caps.get(name, left) for name in weights) < left:
        raise UsageError(
            "every channel with a return is capped, and the caps leave part of the total unspent; "
            "raise a cap, lower the total, or give another channel a floor"
        )


def _held_at_limits(
    left: int, weights: Mapping[str, int], floors: Mapping[str, int], caps: Mapping[str, int]
) -> dict[str, int]:
    """Channels that must end at a limit, with that limit.

    Only the side that misses by more is certain: settling it may bring the other side in range.
    """
    whole = sum(weights.values())

    def misses(limits: Mapping[str, int], sign: int) -> dict[str, int]:
        return {
            name: miss
            for name, limit in limits.items()
            if name in weights and (miss := sign * (left * weights[name] - limit * whole)) > 0
        }

    over, under = misses(caps, 1), misses(floors, -1)
    if sum(over.values()) > sum(under.values()):
        return {name: caps[name] for name in over}
    return {name: floors[name] for name in under}


def _by_largest_remainder(total: int, weights: Mapping[str, int]) -> dict[str, int]:
    whole = sum(weights.values())
    parts = {name: divmod(total * weight, whole) for name, weight in weights.items()}
    spare = total - sum(units for units, _ in parts.values())
    rounded_up = set(sorted(parts, key=lambda name: -parts[name][1])[:spare])
    return {name: units + (name in rounded_up) for name, (units, _) in parts.items()}
