"""A shop's export of orders or refunds, which often has a row for each line item."""

from collections import Counter
from pathlib import Path

import polars as pl

from touchline.offline.tables.columns import LINE
from touchline.offline.tables.described import kept
from touchline.offline.tables.strict import refuse
from touchline.streamer.formats.reading import NO_USER
from touchline.streamer.settings import Source

_OF_THE_SHOP = "1"  # the priority of its figure over a tracker's

_order, _amount = pl.col("order_id"), pl.col("value").cast(pl.Decimal(38, 6), strict=False)
_is_named = _order.is_not_null()


def order_type(source: Source) -> str:
    """`conversion` or `refund` if all the source's rows are that, and otherwise ""."""
    kind = source.constants.get("type", "").strip().lower()
    return kind if kind in ("conversion", "refund") else ""


def one_row_each(
    path: Path, rows: pl.DataFrame, source: Source, skipped: Counter[str]
) -> pl.DataFrame:
    """Reduce a whole table to a row for each order or refund. `skipped` counts the others."""

    def without(rows: pl.DataFrame, is_extra: pl.Expr, why: str) -> pl.DataFrame:
        rest = rows.filter(~is_extra.fill_null(False))
        skipped[why] += rows.height - rest.height
        return rest

    has_value, are_refunds = "value" in rows, order_type(source) == "refund"
    if has_value and are_refunds:  # with no value, it would be a refund of the whole order
        rows = without(rows, pl.col("value").is_null() | (_amount == 0), "(nothing refunded)")
    elif has_value and "order_id" in rows:
        # Further items leave the order's own cells empty, and so must not be tested by `keep`.
        is_item = _is_named & pl.col("value").is_null() & ~_order.is_first_distinct()
        rows = without(rows, is_item, "(line item)")
    skipped["(not kept)"] += rows.height - (rows := kept(rows)).height
    if not are_refunds and "priority" not in rows:
        rows = rows.with_columns(priority=pl.lit(_OF_THE_SHOP))
    if "order_id" in rows and "user_id" in rows:  # all guests would be one customer
        is_guest = _is_named & pl.col("user_id").str.to_lowercase().is_in(NO_USER)
        rows = rows.with_columns(pl.when(~is_guest).then("user_id").alias("user_id"))
    if "order_id" not in rows or not has_value:
        return rows
    if are_refunds and not rows.select((_amount > 0).any()).item():  # as money going out
        rows = rows.with_columns(pl.col("value").str.strip_prefix("-"))
    # An order may be refunded several times.
    apart_by = ("timestamp", "event_id") if are_refunds else ()
    place, one = f"{path}, line", pl.struct(_order, *(name for name in apart_by if name in rows))
    if source.line_items == "add":
        unreadable = pl.col("value").is_not_null() & _amount.is_null()
        refuse(place, rows, unreadable, "value", "write a number")
        total = _amount.sum().over(one).cast(pl.String)
        rows = rows.with_columns(value=pl.when(_is_named).then(total).otherwise("value"))
    elif source.line_items is None:
        differs = _is_named & (_amount != _amount.first().over(one))
        fix = (
            "an earlier row of this order has another value. If each row is one item, set "
            f'line_items = "add" in sources.{source.name}; to take the first, set it to "first"'
        )
        refuse(place, rows, differs.fill_null(False), "value", fix)
    return without(rows, _is_named & ~one.is_first_distinct(), "(line item)").sort(LINE)
