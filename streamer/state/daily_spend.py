"""Daily spend: the cost that the last `spend` event set for each day, channel and campaign."""

import msgspec

from touchline.streamer.stores.fencing import FencingToken
from touchline.streamer.totals.keys import SPEND, Totals

DAILY_SPEND = "spend"  # the table

DailySpend = dict[tuple[int, str, str], int]


def replace_daily_spend(
    daily_spend: DailySpend, fence: FencingToken, totals: Totals
) -> dict[str, bytes]:
    """Replace the earlier costs in `totals` with these. Returns the fields to store."""
    fields = {msgspec.json.encode(of).decode(): b"%d" % cost for of, cost in daily_spend.items()}
    for (of, cost), old in zip(
        daily_spend.items(), fence.get(DAILY_SPEND, list(fields)), strict=True
    ):
        totals[SPEND, *of] += cost - int(old or 0)
    return fields
