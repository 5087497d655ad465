"""A summary's counts of conversions: by name, and by new and returning customers."""

from typing import Any

from touchline.models.errors import UsageError, some
from touchline.streamer.events.event import MILLIONTHS
from touchline.streamer.totals.columns import CUSTOMER_KINDS, Columns
from touchline.streamer.totals.keys import CONVERTED
from touchline.streamer.totals.rows import DAY
from touchline.streamer.totals.view import View


def require_conversion(totals: Columns, view: View) -> None:
    if view.conversion not in (None, *(others := totals.other_conversions())):
        known = some([view.default_conversion, *others], most=51)
        raise UsageError(f"no conversion is named {view.conversion!r}; --conversion may be {known}")


def conversions_by_name(totals: Columns, view: View) -> dict[str, int]:
    """In the view's days. The default name and the chosen one are listed even with none."""
    totals = totals.only(CONVERTED[0]).within(view.days)
    return {
        name or view.default_conversion: count
        for name in dict.fromkeys((None, *totals.other_conversions(), view.conversion))
        if (count := _sum(totals.select(name), CONVERTED[0])) or name in (None, view.conversion)
    }


def by_customer(totals: Columns, view: View, spend: float) -> dict[str, Any]:
    """A new customer's `cpa` is all the spend over all of them, whatever brought them."""
    totals, figures = totals.only(*CONVERTED).within(view.days), dict[str, Any]()
    for customer in CUSTOMER_KINDS:
        count, value = (_sum(totals.select(view.conversion, customer), kind) for kind in CONVERTED)
        cost = spend / count if customer == "new" and count else None
        figures[customer] = {"conversions": count, "value": value / MILLIONTHS, "cpa": cost}
    return figures


def _sum(totals: Columns, kind: str) -> int:
    return sum(totals.sums(kind, DAY).values())
