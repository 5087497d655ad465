"""What the plans of both rules say alike."""

from collections.abc import Mapping
from typing import Any

from touchline.offline.budget.request import CENTS, Request
from touchline.offline.budget.returns import Credit, Returns

Rows = dict[str, dict[str, Any]]


def plan_rows(
    summary: Returns, request: Request, credit: Mapping[str, Credit], amounts: Mapping[str, int]
) -> Rows:
    """The largest budget comes first."""
    total, spent = sum(amounts.values()), sum(summary.spend().values())
    return {
        name: {
            "budget": amount / CENTS,
            "share": amount / (total or 1),
            "spend": (spend := summary.channels[name].spend),
            "spend_share": spend / spent,
            **credit[name].returns(spend, request.margin),
            "limit": request.limit_at(name, amount),
        }
        for name, amount in sorted(amounts.items(), key=lambda each: (-each[1], each[0]))
    }
