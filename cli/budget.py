"""The command that splits a budget over channels."""

import logging
import re
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from touchline.cli import options as flag
from touchline.cli.setting_flags import with_settings
from touchline.cli.tables import figure, print_json, print_table
from touchline.cli.text import printable
from touchline.models.errors import UsageError

if TYPE_CHECKING:
    from touchline.streamer.settings import Settings

log = logging.getLogger(__name__)

_AMOUNT = re.compile(r"[0-9]{1,12}(\.[0-9]{1,2})?")


@with_settings("redis", "namespace")
def budget(
    settings: "Settings",
    total: Annotated[str, Option(metavar="AMOUNT", help="The money to split.")],
    summary: Annotated[
        Path | None, Argument(help="A summary as JSON. Without one, the live totals.")
    ] = None,
    model: Annotated[
        str | None, Option(help="Whose credit to use; by default the most trusted one there.")
    ] = None,
    floor: Annotated[
        list[str] | None, Option(metavar="CHANNEL=AMOUNT", help="The least a channel gets.")
    ] = None,
    cap: Annotated[
        list[str] | None, Option(metavar="CHANNEL=AMOUNT", help="The most a channel gets.")
    ] = None,
    first_day: flag.FirstDay = None,
    last_day: flag.LastDay = None,
    as_json: flag.Json = False,
) -> None:
    """Split a budget over channels in proportion to their return."""
    from touchline.offline.budget.plan import Returns, plan_budget

    cents = _cents(total, "--total")
    floors, caps = _limits(floor, "--floor"), _limits(cap, "--cap")
    if not cents:
        raise UsageError("--total must be above 0")
    if summary and (first_day or last_day):
        raise UsageError(
            "--from and --to narrow the live totals; for a file, give them to `replay`"
        )
    if summary:
        returns = Returns.read(summary)
    else:
        view = flag.view_from(first_day, last_day, "channel")
        returns = Returns.live(settings, view)
    plan = plan_budget(returns, cents, model, floors, caps)
    if as_json:
        print_json(plan)
    else:
        print_plan(plan)
    for note in plan["notes"]:
        log.warning("%s", note)


def _cents(text: str, flag_name: str) -> int:
    if not _AMOUNT.fullmatch(text.strip()):
        raise UsageError(
            f"{flag_name} has the amount {text!r}; write one such as 25000 or 99.50, with no "
            "thousands mark, at most two decimals, and below a trillion"
        )
    return int(Decimal(text) * 100)


def _limits(given: list[str] | None, flag_name: str) -> dict[str, int]:
    limits = {}
    for each in given or ():
        name, _, amount = map(str.strip, each.rpartition("="))
        if not name:
            raise UsageError(f"{flag_name} is {each!r}; write CHANNEL=AMOUNT, such as search=500")
        if name in limits:
            raise UsageError(f"{flag_name} names {name!r} twice")
        limits[name] = _cents(amount, flag_name)
    return limits


def print_plan(plan: dict[str, Any]) -> None:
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
