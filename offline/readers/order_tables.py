"""A shop's export of orders or refunds, which often has a row for each line item."""

from collections import Counter
from pathlib import Path

import polars as pl

from touchline.offline.tables.columns import LINE
from touchline.offline.tables.described import kept
from touchline.offline.tables.strict import refuse
from touchline.streamer.settings import Source

ORDER_TYPES = ("conversion", "refund")
_OF_THE_SHOP = "1"  # the priority of its figure over a tracker's

_order, _amount = pl.col("order_id"), pl.col("value").cast(pl.Decimal(38, 6), strict=False)
_is_named = _order.is_not_null()


def one_row_each(
    path: Path, rows: pl.DataFrame, source: Source, skipped: Counter[str]
) -> pl.DataFrame:
    """Reduce a whole table to a row for each order or refund. `skipped` counts the others."""

    def without(rows: pl.DataFrame, is_extra: pl.Expr, why: str) -> pl.DataFrame:
        rest = rows.filter(~is_extra.fill_null(False))
        skipped[why] += rows.height - rest.height
        return rest

    has_value, are_refunds = "value" in rows, source.constants["type"] == "refund"
    if has_value and are_refunds:  # with no value, it would be a refund of the whole order
        rows = without(rows, pl.col("value").is_null() | (_amount == 0), "(nothing refunded)")
    elif has_value and "order_id" in rows:
        # Further items leave the order's own cells empty, and so must not be tested by `keep`.
        is_item = _is_named & pl.col("value").is_null() & ~_order.is_first_distinct()
        rows = without(rows, is_item, "(line item)")
    skipped["(not kept)"] += rows.height - (rows := kept(rows)).height
    if not are_refunds and "priority" not in rows:
        rows = rows.with_columns(priority=pl.lit(_OF_THE_SHOP))
    if "order_id" not in rows or not has_value or (are_refunds and not source.line_items):
        return rows
    place = f"{path}, line"
    if source.line_items == "add":
        unreadable = pl.col("value").is_not_null() & _amount.is_null()
        refuse(place, rows, unreadable, "value", "write a number")
        total = _amount.sum().over(_order).cast(pl.String)
        rows = rows.with_columns(value=pl.when(_is_named).then(total).otherwise("value"))
    elif source.line_items is None:
        differs = _is_named & (_amount != _amount.first().over(_order))
        fix = (
            "an earlier row of this order has another value. If each row is one item, set "
            f'line_items = "add" in sources.{source.name}; to take the first, set it to "first"'
        )
        refuse(place, rows, differs.fill_null(False), "value", fix)
    return without(rows, _is_named & ~_order.is_first_distinct(), "(line item)").sort(LINE)
