"""Lump spend: what the last `spend` event of each day, channel and campaign has set."""

import msgspec

from touchline.streamer.stores.fencing import FencingToken
from touchline.streamer.totals.keys import SPEND, Totals

DAILY_SPEND = "spend"  # the table

DailySpend = dict[tuple[int, str, str], int]


def replace_daily_spend(
    daily_spend: DailySpend, fence: FencingToken, totals: Totals
) -> dict[str, bytes]:
    """Count each in the place of the one before it. Returns them as they are stored."""
    fields = {msgspec.json.encode(of).decode(): b"%d" % cost for of, cost in daily_spend.items()}
    for (of, cost), old in zip(
        daily_spend.items(), fence.get(DAILY_SPEND, list(fields)), strict=True
    ):
        totals[SPEND, *of] += cost - int(old or 0)
    return fields
