"""The largest channels and campaigns, and the rest as one row, so that totals stay whole."""

from collections.abc import Collection, Sequence
from heapq import nsmallest

import numpy as np

from touchline.streamer.events.event import NOT_CHANNELS
from touchline.streamer.totals.channel_rows import Channels, Figures, rows_at
from touchline.streamer.totals.columns import Columns
from touchline.streamer.totals.credits import CAMPAIGN, CHANNEL, OF_CAMPAIGNS
from touchline.streamer.totals.groups import group_figures
from touchline.streamer.totals.keys import Key

OTHER = "(other)"


def bounded(periods: Sequence[Channels], top: int | None, margin: float) -> list[Channels]:
    """The same `top` channels in each period, and the same `top` campaigns among them."""
    if top is None:
        return list(periods)
    kept = _largest(periods, (), top)
    periods = [_folded(channels, (), kept, margin) for channels in periods]
    kept = _largest(periods, ("campaign",), top)
    return [
        {
            name: row | {"campaigns": _folded(row["campaigns"], (name,), kept, margin)}
            if "campaigns" in row
            else row
            for name, row in channels.items()
        }
        for channels in periods
    ]


def folded_like(totals: Columns, channels: Channels) -> Columns:
    """With the name OTHER for each channel and campaign that is among the rest there."""
    if not any("rest" in row for by in ((), ("campaign",)) for _, row in rows_at(channels, by)):
        return totals
    totals = totals.naming(OTHER)
    code = {name: at for at, name in enumerate(totals.names)}
    names = [code.get(name, -1) for name in channels]
    pairs = [
        code.get(channel, -1) << 32 | code.get(campaign, -1)
        for (channel, campaign), _ in rows_at(channels, ("campaign",))
    ]

    def campaigns(keys: np.ndarray) -> np.ndarray:
        is_kept = np.isin(keys[CHANNEL].astype(np.int64) << 32 | keys[CAMPAIGN], pairs)
        return np.where(is_kept, keys[CAMPAIGN], code[OTHER])

    def own_channels(keys: np.ndarray) -> np.ndarray:
        return np.where(np.isin(keys[CHANNEL], names), keys[CHANNEL], code[OTHER])

    totals = totals.rekeyed(OF_CAMPAIGNS, CHANNEL, own_channels)
    return totals.rekeyed(OF_CAMPAIGNS, CAMPAIGN, campaigns)


def _largest(periods: Sequence[Channels], splits: Sequence[str], top: int) -> set[Key] | None:
    """By their share of the spend or of the touches, whichever is greater. None if all fit."""
    sizes: dict[Key, tuple[float, float]] = {}
    for channels in periods:
        rows = {
            path: row
            for path, row in rows_at(channels, splits)
            if path[0] not in NOT_CHANNELS and "rest" not in row
        }
        spend, touches = (sum(r[name] for r in rows.values()) or 1 for name in ("spend", "touches"))
        for path, row in rows.items():
            size = -max(row["spend"] / spend, row["touches"] / touches), -row["spend"]
            sizes[path] = min(size, sizes.get(path, size))
    if len(sizes) <= top:
        return None
    # One that is really named (other) goes in with the rest.
    return set(nsmallest(top, (p for p in sizes if p[-1] != OTHER), lambda p: (sizes[p], p)))


def _folded(rows: Channels, above: Key, kept: Collection[Key] | None, margin: float) -> Channels:
    if kept is None:
        return rows
    shown, rest = Channels(), list[Figures]()
    for name, row in rows.items():
        path = *above, name
        if path in kept or path[0] in NOT_CHANNELS or "rest" in row:
            shown[name] = row
        else:
            rest.append(row)
    if rest:
        shown[OTHER] = _summed(rest, margin)
        if campaigns := [each for row in rest for each in row.get("campaigns", {}).values()]:
            shown[OTHER]["campaigns"] = {OTHER: _summed(campaigns, margin)}
    return shown


def _summed(rows: list[Figures], margin: float) -> Figures:
    return {
        "touches": sum(row["touches"] for row in rows),
        "spend": round(sum(row["spend"] for row in rows), 6),
        "rest": len(rows),
        "models": group_figures([(row["spend"], row["models"]) for row in rows], margin),
    }
