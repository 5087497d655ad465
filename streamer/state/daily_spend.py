"""Daily spend: the cost that the last `spend` event set for each day, channel and campaign."""

import msgspec

from touchline.streamer.stores.fencing import FencingToken
from touchline.streamer.totals.keys import SPEND, Totals

DAILY_SPEND = "spend"  # the table

# The cost, and when the broker got it. A forwarded record may be read after a newer one.
DailySpend = dict[tuple[int, str, str], tuple[int, int]]


def replace_daily_spend(
    daily_spend: DailySpend, fence: FencingToken, totals: Totals
) -> dict[str, bytes]:
    """Replace the earlier costs in `totals` with these. Returns the fields to store."""
    names, fields = [msgspec.json.encode(of).decode() for of in daily_spend], {}
    for name, (of, (cost, received_at)), old in zip(
        names, daily_spend.items(), fence.get(DAILY_SPEND, names), strict=True
    ):
        old_cost, _, old_received_at = (old or b"0").partition(b" ")
        if received_at >= int(old_received_at or 0):
            totals[SPEND, *of] += cost - int(old_cost)
            fields[name] = b"%d %d" % (cost, received_at)
    return fields
