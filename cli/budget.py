"""The command that splits a budget over channels."""

import logging
import re
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from touchline.cli import options as flag
from touchline.cli.setting_flags import with_settings
from touchline.cli.text import printable
from touchline.models.errors import UsageError

if TYPE_CHECKING:
    from touchline.streamer.settings import Settings

log = logging.getLogger(__name__)

_AMOUNT = re.compile(r"[0-9]{1,12}(\.[0-9]{1,2})?")
_NUMBER = re.compile(r"[0-9]*\.?[0-9]+")
_RESTS_ON = {
    "prior": "a prior alone",
    "spend": "how its spend varied",
    "timing": "the timing of its touches",
    "experiment": "an earlier experiment",
}


@with_settings("redis", "namespace", "margin")
def budget(
    settings: Settings,
    summary: Annotated[
        Path | None, Argument(help="A summary as JSON. Without one, the live totals.")
    ] = None,
    total: Annotated[
        str | None, Option(metavar="AMOUNT", help="The money to split; by default the past spend.")
    ] = None,
    days: Annotated[
        int | None, Option(metavar="N", help="The plan's days; by default the summary's.")
    ] = None,
    target_return: Annotated[
        str | None,
        Option(metavar="X", help="Find the spend at this marginal return, or at break-even."),
    ] = None,
    max_change: Annotated[
        str | None, Option(metavar="PERCENT", help="How far a share may move; 30% by default.")
    ] = None,
    hold: Annotated[
        list[str] | None, Option(metavar="CHANNEL", help="Keep a channel at its past share.")
    ] = None,
    floor: Annotated[
        list[str] | None, Option(metavar="CHANNEL=AMOUNT", help="The least a channel gets.")
    ] = None,
    cap: Annotated[
        list[str] | None, Option(metavar="CHANNEL=AMOUNT", help="The most a channel gets.")
    ] = None,
    rule: Annotated[
        Literal["curves", "proportional"],
        Option(help="Follow the response curves, or split in proportion to past returns."),
    ] = "curves",
    model: Annotated[
        str | None, Option(help="For --rule proportional; by default the most trusted one there.")
    ] = None,
    first_day: flag.FirstDay = None,
    last_day: flag.LastDay = None,
    conversion: flag.Conversion = None,
    as_json: flag.Json = False,
) -> None:
    """Split a budget over channels so that it causes the most."""
    from touchline.cli.tables import print_json
    from touchline.offline.budget.plan import BREAK_EVEN, plan_budget
    from touchline.offline.budget.returns import Returns

    amount = None if total is None else _amount(total, "--total")
    floors, caps = _limits(floor, "--floor"), _limits(cap, "--cap")
    target = target_return if target_return in (None, BREAK_EVEN) else _target(str(target_return))
    change = None if max_change is None else _change(max_change)
    if summary and (first_day or last_day or conversion):
        raise UsageError(
            "--from, --to and --conversion choose among the live totals; "
            "for a file, give them to `replay`"
        )
    if summary:
        returns = Returns.read(summary)
    else:
        returns = Returns.live(
            settings, flag.view_from(first_day, last_day, conversion=conversion, top="all")
        )
    plan = plan_budget(
        returns,
        amount,
        rule=rule,
        days=days,
        target_return=target,
        max_change=change,
        hold=[name.strip() for name in hold or ()],
        floors=floors,
        caps=caps,
        margin=settings.margin if "margin" in settings.model_fields_set else None,
        model=model,
    )
    if as_json:
        print_json(plan)
    elif rule == "curves":
        _print_on_curves(plan)
    else:
        _print_in_proportion(plan)
    for note in plan["notes"]:
        log.warning("%s", note)


def _amount(text: str, flag_name: str) -> Decimal:
    if not _AMOUNT.fullmatch(text.strip()):
        raise UsageError(
            f"{flag_name} has the amount {text!r}; write one such as 25000 or 99.50, with no "
            "thousands mark, at most two decimals, and below a trillion"
        )
    return Decimal(text)


def _limits(given: list[str] | None, flag_name: str) -> dict[str, Decimal]:
    limits = {}
    for each in given or ():
        name, _, amount = map(str.strip, each.rpartition("="))
        if not name:
            raise UsageError(f"{flag_name} is {each!r}; write CHANNEL=AMOUNT, such as search=500")
        if name in limits:
            raise UsageError(f"{flag_name} names {name!r} twice")
        limits[name] = _amount(amount, flag_name)
    return limits


def _target(text: str) -> float:
    if not _NUMBER.fullmatch(text.strip()) or not float(text):
        raise UsageError(
            f"--target-return is {text!r}; write the value that the last unit of spend must "
            "cause, such as 1.5, or break-even"
        )
    return float(text)


def _change(text: str) -> float:
    number, is_percent = text.strip().removesuffix("%"), text.strip().endswith("%")
    # A bare 30 is more likely a slip for 30% than a wish for 3,000%.
    if not _NUMBER.fullmatch(number) or float(number) > (1000 if is_percent else 1):
        raise UsageError(f"--max-change is {text!r}; write 30% or 0.3, and at most 1000%")
    return float(number) / (100 if is_percent else 1)


def _print_on_curves(plan: dict[str, Any]) -> None:
    from touchline.cli.tables import print_table
    from touchline.offline.budget.reasons import figure

    rows = {name: row for name, row in plan["channels"].items() if row["spend"] or row["budget"]}

    def cells(row: dict[str, Any]) -> list[str]:
        kept, marginal = row["at_past_share"], (f"marginal_return_{e}" for e in ("before", "after"))
        return [
            row["evidence"] or "-",
            f"{kept:,.2f}",
            f"{row['budget']:,.2f}",
            f"{row['budget'] / kept - 1:+.0%}" if kept and kept != row["budget"] else "",
            f"{row['share']:.1%}",
            *("-" if row[key] is None else figure(row[key]) for key in marginal),
        ]

    before = "at past\nspend" if plan["target_return"] else "at past\nshares"
    marginal = ["marginal\nreturn\nbefore", "marginal\nreturn\nafter"]
    print_table(
        ["channel", "evidence", before, "budget", "change", "share", *marginal],
        ([name, *cells(row)] for name, row in rows.items()),
    )
    print()
    for name, row in rows.items():
        print(printable(f"{name} is {row['reason']}."))
    print()
    print(*_conclusions(plan), sep="\n")


def _conclusions(plan: dict[str, Any]) -> list[str]:
    days, target, gain, test = (plan[key] for key in ("days", "target_return", "gain", "next_test"))
    period = f" for {days:,} day{'s' * (days != 1)}" if days else ""
    aim = f", as near to a marginal return of {target:,.3g} as the limits allow" if target else ""
    lines = [f"The total is {plan['total']:,.2f}{period}{aim}."]
    if plan["basis"] == "value":
        lines.append(
            f"At a margin of {plan['margin'] * 100:g}%, a marginal return of "
            f"{1 / plan['margin']:,.2f} breaks even."
        )
    if gain and any(row["budget"] != row["at_past_share"] for row in plan["channels"].values()):
        low, high = gain["interval"]
        lines.append(
            f"Forecast against the past {'spend' if target else 'shares'}: "
            f"{gain['expected']:+,.2f} in caused {plan['basis']} "
            f"(90% from {low:+,.2f} to {high:+,.2f})."
        )
        if target:
            lines.append(
                f"Spend changes by {gain['spend']:+,.2f}, and profit by {gain['profit']:+,.2f}."
            )
    if test:
        lines.append(
            f"The test most worth running next is a holdout of {printable(test['channel'])}, "
            f"whose figure rests on {_RESTS_ON.get(test['evidence'], 'little')}."
        )
    return lines


def _print_in_proportion(plan: dict[str, Any]) -> None:
    from touchline.cli.tables import figure, print_table

    measure = "roas" if plan["basis"] == "value" else "cpa"
    print_table(
        ["channel", "past\nspend", "past\nshare", measure.upper(), "budget", "share", "held at"],
        (
            [
                name,
                f"{row['spend']:,.2f}",
                f"{row['spend_share']:.1%}",
                figure(row[measure], ",.2f"),
                f"{row['budget']:,.2f}",
                f"{row['share']:.1%}",
                row["limit"] or "",
            ]
            for name, row in plan["channels"].items()
        ),
    )
    print(
        f"\n{plan['total']:,.2f} split by {plan['basis']} per cost under {printable(plan['model'])}"
    )
