"""Each channel's touches, spend and credit, and the parts that it is split into."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from touchline.streamer.events.event import MILLIONTHS, WHOLE
from touchline.streamer.events.times import day_name
from touchline.streamer.totals import keys as kinds
from touchline.streamer.totals.columns import Columns
from touchline.streamer.totals.credits import CAMPAIGN, CHANNEL, MODEL, OF_CAMPAIGNS
from touchline.streamer.totals.figures import returns
from touchline.streamer.totals.keys import Key
from touchline.streamer.totals.rows import DAY
from touchline.streamer.totals.view import PERIODS

Figures = dict[str, Any]
Channels = dict[str, Figures]

# For each period: what takes days to its first, and how much of that day's name is its label.
_STARTS = {
    "day": (lambda days: days, 10),
    "week": (lambda days: days - (days + 3) % 7, 10),  # day 0 was a Thursday
    "month": (lambda days: days.astype("M8[D]").astype("M8[M]").astype("M8[D]").view(np.int64), 7),
}


def rows_at(channels: Channels, splits: Sequence[str] = ()) -> Iterator[tuple[Key, Figures]]:
    """The rows that lie under these splits, each with its channel's name and its parts' labels."""
    if not splits:
        yield from (((name,), row) for name, row in channels.items())
        return
    for path, row in rows_at(channels, splits[:-1]):
        for label, part in row.get(f"{splits[-1]}s", {}).items():
            yield (*path, label), part


def row_at(channels: Channels, splits: Sequence[str], path: Key, models: Sequence[str]) -> Figures:
    """One that is missing is added, with no figures."""
    if (row := channels.get(path[0])) is None:
        known = next(iter(channels.values()))["models"] if channels else models
        row = channels[path[0]] = without_credit(0, 0, list(known))
    for split, label in zip(splits, path[1:], strict=True):
        parts = row.setdefault(f"{split}s", {})
        row = parts.get(label) or parts.setdefault(label, without_credit(0, 0, models))
    return row


def add_rows(channels: Channels, totals: Columns, models: list[str], splits: Sequence[str]) -> None:
    """Add the rows under the last split; with no split, the channels. `totals` are completed."""
    for path, figures in _figures(totals, models, splits).items():
        if splits:
            parent = row_at(channels, splits[:-1], path[:-1], models)  # its parts may cancel out
            parent.setdefault(f"{splits[-1]}s", {})[path[-1]] = figures
        else:
            channels[path[0]] = figures


def add_customers(
    channels: Channels, totals: Mapping[str, Columns], models: list[str], splits: Sequence[str]
) -> None:
    """Split the rows under `splits` by customer.

    Spend reaches both kinds and cannot be divided, so neither has a return. What a new customer
    costs is the row's whole spend over the new ones that it is credited with.
    """
    for customer, own in totals.items():
        found = _figures(own.only(*kinds.CREDIT), models, splits)
        for path, row in rows_at(channels, splits):
            part = found.get(path) or without_credit(0, 0, models)
            is_costed = customer == "new" and "rest" not in row  # the rest may be partly unpaid
            for model, credit in part["models"].items():
                has_cost = is_costed and row["models"][model]["cpa"] is not None
                count = credit["conversions"]
                credit["cpa"] = row["spend"] / count if has_cost and count else None
            row.setdefault("customers", {})[customer] = part | {"touches": None, "spend": None}


def _figures(totals: Columns, models: list[str], splits: Sequence[str]) -> dict[Key, Figures]:
    """In the order of their keys: a channel, and a label for each split."""
    places = CHANNEL, *(DAY if each in PERIODS else CAMPAIGN for each in splits)
    start, length = _STARTS[splits[-1] if DAY in places else "day"]
    if DAY in places:
        totals = totals.rekeyed(OF_CAMPAIGNS, DAY, lambda keys: start(keys[DAY]))  # type: ignore[no-untyped-call]
    touches, spend = (totals.sums(kind, *places) for kind in (kinds.TOUCHES, kinds.SPEND))
    counts, values = (totals.sums(kind, *places, MODEL) for kind in kinds.CREDIT)
    credited = counts | values
    rows = {
        row: without_credit(touches.get(row, 0), spend.get(row, 0), models)
        for row in sorted({*touches, *spend, *[key[:-1] for key in credited]})
    }
    for key in credited:
        figures = rows[key[:-1]]
        if key[-1] in figures["models"]:
            figures["models"][key[-1]] = returns(
                round(counts.get(key, 0) / WHOLE, 9),
                round(values.get(key, 0) / (WHOLE * MILLIONTHS), 9),
                figures["spend"],
            )
    if DAY not in places:
        return rows
    labels = {day: day_name(day)[:length] for day in {row[-1] for row in rows}}
    return {(*row[:-1], labels[row[-1]]): figures for row, figures in rows.items()}


def without_credit(touches: int, millionths: int, models: Sequence[str]) -> Figures:
    nothing = returns(0.0, 0.0, spend := millionths / MILLIONTHS)
    return {"touches": touches, "spend": spend, "models": {name: nothing.copy() for name in models}}
