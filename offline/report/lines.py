"""What the explorer needs to withhold `incremental`'s returns where a summary does.

A summary judges a campaign by the spend of its line, and a channel by that of all its ads' lines.
"""

import numpy as np
import polars as pl

from touchline.streamer.totals.credits import NO_CAMPAIGN
from touchline.streamer.totals.unseen import Unseen

NO_LINE = -1  # for what is unpaid, or new to the model


def estimated(unseen: Unseen | None) -> list[str]:
    """The channels to which `incremental` gives a return even with no touch or credit."""
    if not unseen:
        return []
    effects = unseen.effects
    return [name for name, own in effects.lines.of_channel.items() if effects.ads_among(own)]


def with_lines(table: pl.DataFrame, unseen: Unseen | None) -> pl.DataFrame:
    """Adds the `line` of each `channel` and `campaign`."""
    if not unseen:
        return table.with_columns(line=NO_LINE)
    pairs = table.select("channel", "campaign").unique()
    places = [
        _as_ad(unseen, unseen.effects.lines.find(channel, "" if name == NO_CAMPAIGN else name))
        for channel, name in pairs.rows()
    ]
    return table.join(pairs.with_columns(line=pl.Series(places, dtype=pl.Int32)), on=pairs.columns)


def line_activity(unseen: Unseen | None) -> pl.DataFrame:
    """By line and day. `missing` is the spend that the model recalls and the data lacks."""
    if not unseen:
        return pl.DataFrame()
    lines = unseen.effects.lines
    own = lines.daily(unseen.activity, unseen.days)
    missing = unseen.daily.spend - own.spend
    at, day = np.nonzero((own.touches != 0) | (own.spend != 0) | (missing != 0))
    places = [_as_ad(unseen, place) for place in range(len(lines))]
    columns = {
        "day": pl.Series(unseen.days.start + day, dtype=pl.Int32),
        "channel": pl.Series([line.channel for line in lines], dtype=pl.String).gather(at),
        "line": pl.Series(places, dtype=pl.Int32).gather(at),
        "touches": own.touches[at, day],
        "spend": own.spend[at, day],
        "missing": missing[at, day],
    }
    return pl.DataFrame(columns).with_columns(block=pl.lit("lines"))


def _as_ad(unseen: Unseen, place: int) -> int:
    return place if unseen.effects.ads_among([place]) else NO_LINE
