"""Where release 0.1.0 put a file's money, if it knew less of the file's columns.

A namespace may still hold that. Sending 0 to the same places keeps it from counting twice.
"""

from datetime import UTC, datetime

import polars as pl

from touchline.offline.spend.report import Report
from touchline.offline.tables.columns import CURRENCY_IN_HEADER
from touchline.streamer.formats.reading import plain

_KNEW = {
    "cost": "cost spend amountspent costmicros metricscostmicros",
    "campaign": "campaign campaignname",
    "day": "day date timestamp segmentsdate",
    "first_day": "reportingstarts datestart",
}


def format_1_rows(rows: pl.DataFrame, report: Report) -> pl.DataFrame:
    """`rows` are the file's own, by day."""

    def knew(name: str) -> bool:
        header = plain(CURRENCY_IN_HEADER.sub("", report.headers.get(name, "")))
        return name in report.used_map or header in _KNEW[name].split()

    lost_campaigns = "campaign" in report.headers and not knew("campaign")
    spread = None if knew("day") or knew("first_day") else report.range
    if not knew("cost") or not (lost_campaigns or spread) or rows["day"].has_nulls():
        return rows.clear()
    empty = rows.with_columns(cost=pl.lit(0, pl.Int64))
    if lost_campaigns:
        empty = empty.with_columns(campaign=pl.lit(""))
    if spread:
        days = pl.date_range(*spread, eager=True).to_frame("day")
        days = days.filter(pl.col("day") <= datetime.now(UTC).date())
        empty = empty.drop("day").unique().join(days, how="cross")
    return empty.select(rows.columns).unique()
