"""Why a channel is held or moves, in plain words."""

from collections.abc import Mapping

from touchline.offline.budget.limits import Limits
from touchline.offline.budget.request import Request
from touchline.offline.budget.returns import Basis, Credit


def why_unjudged(credit: Credit, basis: Basis) -> str | None:
    """None for a paid channel that can be judged."""
    if credit.roas is None:
        return "the model gives it no return for these days"
    if not has_curve(credit, basis):
        return "it has no response curve"
    return "only a prior speaks for its effect" if credit.evidence == "prior" else None


def has_curve(credit: Credit, basis: Basis) -> bool:
    return bool(credit.response and credit.intervals.get(basis)) and credit.roas is not None


def explain(
    request: Request,
    limits: Limits,
    amounts: Mapping[str, int],
    held: Mapping[str, str],
    marginal: Mapping[str, float],
) -> dict[str, tuple[str | None, str]]:
    """Each channel's limit, if it is at one, and its reason. `marginal` is at the past shares."""
    given = {name: request.limit_at(name, amount) for name, amount in amounts.items()}
    moves = {name: _sign(amount - limits.kept[name]) for name, amount in amounts.items()}
    is_forced = {
        name: not limits.low[name] <= limits.kept[name] <= limits.high[name] for name in amounts
    }
    free_moves = {moves[name] for name in amounts if not is_forced[name]}

    def of(name: str) -> tuple[str | None, str]:
        move, limit = moves[name], given[name]
        if name in held and amounts[name] == limits.usual[name][0]:
            return limit or ("held" if name in request.past else None), held[name]
        verb = ("cut", "unchanged", "raised")[move + 1]
        if limit and (is_forced[name] or name in held):
            is_capped = move < 0 and request.caps.get(name) == amounts[name]  # at its floor too
            return limit, f"{verb} to its {'cap' if is_capped else limit}"
        if limits.is_stretched:
            return limit, f"{verb} to make the floors and caps add up to the total"
        if not move:
            return limit, "unchanged: no move within the limits is expected to gain"
        if request.target:
            than = f"{'more' if move > 0 else 'less'} than the target"
        elif -move in free_moves:
            than = ("less than in the raised channels", "more than in the cut channels")[move > 0]
        else:
            than = "and a cap frees money" if move > 0 else "and a floor needs money"
        reason = f"{verb}: its next unit of spend returns {figure(marginal[name])}, {than}"
        if limit:
            return limit, f"{reason}; its {limit} stops it"
        if amounts[name] in limits.usual[name] and amounts[name]:
            return "max_change", f"{reason}; the {request.max_change * 100:g}% limit stops it"
        return None, reason

    return {name: of(name) for name in amounts}


def figure(marginal: float) -> str:
    """Conversions for each unit of spend are often far below 0.01."""
    return f"{marginal:,.2f}" if marginal >= 0.1 else f"{marginal:.2g}"


def _sign(number: int) -> int:
    return (number > 0) - (number < 0)
