"""A budget plan from a summary: the one entry to both rules, and the checks of what is asked."""

from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from numbers import Real
from typing import Any, Literal

from touchline.models.catalog import CAUSAL_MODEL
from touchline.models.errors import TouchlineError, UsageError
from touchline.offline.budget.curves_plan import plan_on_curves
from touchline.offline.budget.proportional import check_caps
from touchline.offline.budget.proportional_plan import plan_in_proportion
from touchline.offline.budget.request import CENTS, MOST_MONEY, Money, Request, cents
from touchline.offline.budget.returns import Returns

Rule = Literal["curves", "proportional"]
MAX_CHANGE = 0.3
BREAK_EVEN = "break-even"


def plan_budget(
    summary: Mapping[str, Any] | Returns,
    total: Money | None = None,
    *,
    rule: Rule = "curves",
    days: int | None = None,
    target_return: float | str | None = None,
    max_change: float | None = None,
    hold: Collection[str] = (),
    floors: Mapping[str, Money] | None = None,
    caps: Mapping[str, Money] | None = None,
    margin: float | None = None,
    model: str | None = None,
) -> dict[str, Any]:
    """What `budget --json` prints. The arguments are its flags; amounts are rounded to cents."""
    summary = summary if isinstance(summary, Returns) else Returns.of(summary)
    hold = [hold] if isinstance(hold, str) else hold
    _check_rule(rule, model, target_return is not None or max_change is not None or bool(hold))
    if total is not None and target_return is not None:
        raise UsageError("--target-return finds the total, so give only one of it and --total")
    _check_channels(summary, [*(floors or ()), *(caps or ()), *hold])

    margin = summary.margin if margin is None else _within(margin, 1e-9, 1, "the margin")
    if target_return is not None:
        wanted = 1 / margin if target_return == BREAK_EVEN else target_return
        target_return = _within(wanted, 1e-9, 1e9, "--target-return")
    scale = _scale(summary, days, is_needed=total is None)
    past = {name: round(spend * scale * CENTS) for name, spend in summary.spend().items()}
    request = Request(
        past,
        scale,
        _total(total, sum(past.values())),
        target_return,
        MAX_CHANGE if max_change is None else _within(max_change, 0, 10, "--max-change"),
        hold,
        {name: cents(each, f"the floor of {name!r}") for name, each in (floors or {}).items()},
        {name: cents(each, f"the cap of {name!r}") for name, each in (caps or {}).items()},
        margin,
    )
    check_caps(request.floors, request.caps)
    if rule == "proportional":
        return plan_in_proportion(summary, request, model)
    return plan_on_curves(summary, request, days or (summary.days.count if summary.days else None))


def _check_rule(rule: str, model: str | None, needs_curves: bool) -> None:
    if rule not in ("curves", "proportional"):
        raise UsageError(f"the rule is {rule!r}; use 'curves' or 'proportional'")
    if rule == "proportional" and needs_curves:
        raise UsageError(
            "--rule proportional takes no --target-return, --max-change or --hold; limit it with "
            "--floor and --cap"
        )
    if rule == "curves" and model not in (None, CAUSAL_MODEL):
        raise UsageError(
            f"only {CAUSAL_MODEL} has response curves; to split by the returns of {model!r}, add "
            "--rule proportional"
        )


def _check_channels(summary: Returns, named: Iterable[str]) -> None:
    if not (channels := summary.real_channels()):
        raise TouchlineError(
            "the summary has no channel in its days: a budget needs touches and their costs"
        )
    if not summary.spend():
        raise TouchlineError(
            "no channel has spend, so none has a return: give `replay` or `send` a file with "
            "--spend, give touches a `cost`, or add `spend` events"
        )
    for name in named:
        if name not in channels:
            nearest = ", ".join(get_close_matches(str(name), channels, n=5, cutoff=0))
            raise UsageError(f"{name!r} is no channel to spend on; the nearest names are {nearest}")


def _within(number: object, least: float, most: float, what: str) -> float:
    if not isinstance(number, Real) or not least <= float(number) <= most:
        raise UsageError(f"{what} is {number!r}; use a number from {least:g} to {most:g}")
    return float(number)


def _scale(summary: Returns, days: int | None, is_needed: bool) -> float:
    if days is None:
        return 1.0
    _within(days, 1, 36_500, "--days")
    if summary.days:
        return days / summary.days.count
    if is_needed or any(each.response for each in summary.credit(CAUSAL_MODEL).values()):
        raise UsageError(
            "the summary does not say how many days it covers, so --days cannot be used; leave it "
            "out, or make the summary again"
        )
    return 1.0


def _total(given: Money | None, past: int) -> int:
    if given is None:
        if not 0 < past < MOST_MONEY * CENTS:
            raise UsageError("the past spend is not from a cent to a trillion; give --total")
        return past
    if not (total := cents(given, "--total")):
        raise UsageError("--total must be above 0")
    return total
