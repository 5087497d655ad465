"""What is learned about a file while its rows are checked: counts, channels, links and spend."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from touchline.models.journeys import Flags, Ints
from touchline.offline.history.daily_spend import Timestamp
from touchline.offline.readers.records import Records
from touchline.streamer.events.decoded import Decoded
from touchline.streamer.events.event import CONVERSION, REFUND, SPEND, Event, unpack_features
from touchline.streamer.events.fields import Fields
from touchline.streamer.events.times import NEVER, Calendar

# Conversions and refunds. Copies of one order have the same key: its order id, if it has one.
PAYMENTS = pl.Schema(
    {"key": pl.String, "has_id": pl.Boolean, "user": pl.String}
    | dict.fromkeys(("kind", "time", "amount", "priority"), pl.Int64)
)


class Other(NamedTuple):
    """Spend, a link or an erasure, which matters beyond its own row."""

    line: int
    user: str
    event: Event
    timestamp: Timestamp  # as written
    currency: str | None


class Checked(NamedTuple):
    """Decoded rows. One that is not usable may still have a time and a kind, to be ordered by."""

    part: Records
    written: list[Fields]
    decoded: Decoded
    time: Ints
    kind: Ints
    is_usable: Flags


@dataclass
class Observed:
    usable: int = 0
    unusable: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    read: int = 0  # the file's own rows, each of which may give several events or none
    touches: int = 0
    spend: int = 0
    days: list[int] = field(default_factory=list)
    channels_of_conversions: int = 0
    problem: tuple[int, str] | None = None  # the first line that cannot be used, and why
    unread_flag: str | None = None
    features: set[str] = field(default_factory=set)
    channels: set[str] = field(default_factory=set)
    labels: set[tuple[str, str]] = field(default_factory=set)  # touches' channels and campaigns
    has_conversions: bool = False
    first_time: int = NEVER  # of touches and conversions
    last_time: int = -1
    others: list[Other] = field(default_factory=list)
    payments: pl.DataFrame = field(default_factory=pl.DataFrame)
    first_touch: int = NEVER
    first_order: int = NEVER  # of conversions and refunds


def observe(rows: Checked, counts: Flags, calendar: Calendar) -> Observed:
    """Describe rows. `counts` marks the usable ones that are not past `until` or in the future."""
    part, written, decoded, time, kind, is_usable = rows
    usable = int(is_usable.sum())
    found = Observed(usable, len(written) - usable, part.skipped, unread_flag=part.unread_flag)
    is_touch, users = is_usable & (kind < CONVERSION), decoded.users
    labels, packs = (
        np.unique(codes[is_touch]).tolist() for codes in (decoded.label, decoded.features)
    )
    found.labels = {label for code in labels if (label := decoded.labels[code])}
    found.channels = {channel for channel, _ in found.labels}
    found.features = {name for code in packs for name in unpack_features(decoded.packs[code])}
    found.has_conversions = bool((is_usable & (kind == CONVERSION)).any())
    if len(times := time[counts & (kind <= CONVERSION)]):
        found.first_time, found.last_time = int(times.min()), int(times.max())
    is_order = counts & ((kind == CONVERSION) | (kind == REFUND))
    found.first_touch = int(time[counts & (kind < CONVERSION)].min(initial=NEVER))
    found.first_order = int(time[is_order].min(initial=NEVER))
    found.read = len(set(part.lines)) + part.skipped.total()
    found.touches = int((counts & is_touch).sum())
    found.spend = sum(decoded.amount[counts & (is_touch | (kind == SPEND))].tolist())
    found.days = np.unique(calendar.days(time[counts])).tolist()
    found.payments = _payments(rows, np.flatnonzero(is_order))
    conversions = np.flatnonzero(counts & (kind == CONVERSION)).tolist()
    found.channels_of_conversions = sum(bool(written[at].channel) for at in conversions)
    for at in np.flatnonzero(counts & (kind > CONVERSION) & (kind != REFUND)).tolist():
        fields = written[at]
        other = Other(
            part.lines[at], users[at], decoded.event(at), fields.timestamp, fields.currency
        )
        found.others.append(other)
    return found


def _payments(rows: Checked, chosen: Ints) -> pl.DataFrame:
    decoded, places = rows.decoded, chosen.tolist()
    users, order_ids = (
        [decoded.users[at] for at in places],
        [decoded.order_ids[at] for at in places],
    )
    keys = [
        order_id or f"{user} {decoded.ids[at]} {rows.written[at].event_id or rows.part.lines[at]}"
        for at, user, order_id in zip(places, users, order_ids, strict=True)
    ]
    numbers = (each[chosen] for each in (rows.kind, rows.time, decoded.amount, decoded.priority))
    return pl.DataFrame([keys, list(map(bool, order_ids)), users, *numbers], PAYMENTS, orient="col")
