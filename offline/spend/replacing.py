"""The daily rows that stand, once each export has given way to the finer and the newer."""

from collections import Counter
from collections.abc import Sequence

import polars as pl

from touchline.offline.spend.exports import Export, Overlap
from touchline.streamer.events.event import MILLIONTHS

_DAY, _FIRST, _LAST = (pl.col(name).cast(pl.Int64) for name in ("day", "first", "last"))


def standing(exports: Sequence[Export]) -> dict[Export, pl.DataFrame]:
    """Each export's rows, by `day`. The order given does not matter. Raises TouchlineError."""
    found: dict[Export, pl.DataFrame] = {}
    for low in sorted(exports, key=lambda each: each.rank, reverse=True):
        start, stop = low.days.start, low.days.stop
        near = (high for high in found if high.days.start < stop and start < high.days.stop)
        overlaps = (Overlap(high, low) for high in near if high.file != low.file)
        rows = _spread(low.rows)
        if replacing := [overlap for overlap in overlaps if overlap.replaces()]:
            rows = _remaining(rows, replacing, found) if low.is_dated else rows.clear()
        found[low] = rows
    return found


def _spread(rows: pl.DataFrame) -> pl.DataFrame:
    """Split rows into one for each day. Leftover millionths go to the first days, one each."""
    cost, days, offset = pl.col("cost"), pl.col("days"), pl.col("offset")
    return (
        rows.with_columns(days=(_LAST - _FIRST + 1).fill_null(1))
        .with_columns(offset=pl.int_ranges(days))
        .explode("offset")
        .with_columns(
            day=(_FIRST + offset).cast(pl.Date), cost=cost // days + (offset < cost % days)
        )
        .drop("days", "offset")
    )


def _remaining(
    rows: pl.DataFrame, overlaps: list[Overlap], found: dict[Export, pl.DataFrame]
) -> pl.DataFrame:
    """A row of several days keeps its sum: what the others leave of it falls on its other days."""

    def covered(each: Overlap) -> pl.Expr:
        inside = _DAY.is_between(each.days[0], each.days[-1])
        return inside & pl.col(each.by).is_in(list(each.only)) if each.only else inside

    rows = rows.with_columns(is_gone=pl.any_horizontal(map(covered, overlaps)))
    is_gone, period = pl.col("is_gone"), ("first", "last")
    is_cut = (is_gone.any() & ~is_gone.all()).over(*period, "campaign", "campaign_id")
    parts = [rows.filter(~is_gone & ~is_cut)]
    for _, cut in rows.filter(is_cut).group_by(period):
        first, last = cut.select(_FIRST, _LAST).row(0)
        others = pl.concat(found[each.high].filter(covered(each)) for each in overlaps)
        others = others.filter(_DAY.is_between(first, last))
        if others.filter((first > _FIRST) | (last < _LAST)).height:
            raise overlaps[0].unsettled("their rows cover ranges that cannot be lined up")
        left = int(cut["cost"].sum()) - int(others["cost"].sum())
        if left < -MILLIONTHS:
            raise overlaps[0].unsettled("one has more for a few days than the other for them all")
        parts.append(_shared_out(max(left, 0), cut, others))
    return pl.concat(parts).drop("is_gone")


def _shared_out(money: int, cut: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    """Among the rows that stay, by what is left of each campaign's own sum."""
    stays = cut.filter(~pl.col("is_gone"))
    whole, taken, kept = map(_by_campaign, (cut, others, stays))
    weights = [
        cost * max(whole[name] - taken[name], 0) // max(kept[name], 1)
        for name, cost in stays["campaign", "cost"].rows()
    ]
    weights = weights if any(weights) else [1] * len(weights)
    total = sum(weights)
    costs = [money * weight // total for weight in weights]
    costs[weights.index(max(weights))] += money - sum(costs)
    return stays.with_columns(cost=pl.Series(costs, dtype=pl.Int64))


def _by_campaign(rows: pl.DataFrame) -> Counter[str]:
    return Counter(dict(rows.group_by("campaign").agg(pl.col("cost").sum()).rows()))
