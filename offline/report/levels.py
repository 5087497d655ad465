"""The explorer's sums by channel or by campaign, over the shortest periods that fit in the page."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from touchline.offline.report.blocks import packed_columns, packed_json
from touchline.streamer.events.event import MILLIONTHS
from touchline.streamer.events.times import day_name

RECENT = (7, 30, 90)  # days, which the explorer offers as periods
ACTIVITY = ("touches", "spend", "missing")
CREDIT = ("new_conversions", "new_value", "returning_conversions", "returning_value")
_LEAST_BYTES = 2  # that a figure takes, so that a table far too large is not even packed

Level = dict[str, Any]
Grains = dict[str, list[int]]  # the days on which periods start, and the day after the last


def level(
    activity: pl.DataFrame, credit: pl.DataFrame, by: Sequence[str], grains: Grains, room: int
) -> Level | None:
    """Both tables have `block`, `day` and `by`. None if nothing fits.

    A block has a row for each key and period, with those two and then the figures in millionths.
    """
    keys = pl.concat([each.select(by).unique() for each in (activity, credit)]).unique()
    keys = keys.sort(by).with_row_index("key")
    names = packed_json(keys.select(by).rows())
    tables = [
        (activity.join(keys, on=by), ACTIVITY),
        (credit.join(keys, on=by), CREDIT),
    ]
    for grain, edges in grains.items():
        period = pl.lit(pl.Series(edges)).search_sorted(pl.col("day"), side="right") - 1
        sums = [_summed(table.with_columns(period=period), own) for table, own in tables]
        figures = sum(
            (table[name] != 0).sum()
            for table, (_, own) in zip(sums, tables, strict=True)
            for name in own
        )
        if figures * _LEAST_BYTES > room:
            continue
        blocks = {
            str(name): packed_columns(rows.drop("block").sort("key", "period"))
            for table in sums
            for (name,), rows in table.partition_by("block", as_dict=True).items()
        }
        if (size := len(names) + sum(map(len, blocks.values()))) <= room:
            return {"grain": grain, "edges": edges, "keys": names, "blocks": blocks, "size": size}
    return None


def _summed(table: pl.DataFrame, figures: Sequence[str]) -> pl.DataFrame:
    sums = table.group_by("block", "key", "period").agg(
        (pl.col(figures).sum() * MILLIONTHS).round()
    )
    return sums.filter(pl.any_horizontal(pl.col(figures) != 0))


def month_starts(days: range) -> list[int]:
    return [day for day in days if day_name(day).endswith("-01")]


def grains_of(days: range, is_dated: bool) -> Grains:
    """The finest first. Months are also cut where the recent periods begin."""
    recent = [days.stop - times * length for length in RECENT for times in (1, 2)]
    cuts = {*month_starts(days), *(day for day in recent if day in days)}
    finer = {"day": days, "month": cuts} if is_dated else {}
    starts = finer | {"whole": ()}
    return {grain: sorted({days.start, *own, days.stop}) for grain, own in starts.items()}
