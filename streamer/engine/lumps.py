"""Lump spend: what the last `spend` event of each day, channel and campaign has set."""

import msgspec

from touchline.streamer.engine.hold import Hold
from touchline.streamer.totals import SPEND, Totals

LUMPS = "spend"  # the table

Lumps = dict[tuple[int, str, str], int]


def replace_lumps(lumps: Lumps, hold: Hold, totals: Totals) -> dict[str, bytes]:
    """Count each in the place of the one before it. Returns them as they are stored."""
    fields = {msgspec.json.encode(of).decode(): b"%d" % cost for of, cost in lumps.items()}
    for (of, cost), old in zip(lumps.items(), hold.get(LUMPS, list(fields)), strict=True):
        totals[SPEND, *of] += cost - int(old or 0)
    return fields
