"""What spend files call their columns, which rows are only totals, and whose spend it is."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import polars as pl

from touchline.models.errors import TouchlineError
from touchline.offline.spend.days import title_range
from touchline.offline.tables.columns import Chunk, Column, Holds, plain
from touchline.offline.tables.mapping import SPEND, SPEND_NAMES, renamed
from touchline.offline.tables.strict import TOTAL

_BLANK = ("--",)  # as Google Ads writes it
_GAPS = (*_BLANK, "NA", "N/A", "n/a", "NULL", "null", r"\N")
_DAYS = ("date", "timestamp", "segments.date", "reporting starts", "date_start")
_COSTS = ("spend", "amount spent", "cost_micros", "metrics.cost_micros")
_CURRENCIES = ("currency code", "customer.currency_code", "account_currency")
_TYPES = ("campaign.advertising_channel_type", "advertising_channel_type")
_COLUMNS = (
    Column("day", Holds.TIME, fallbacks=_DAYS, absent=_BLANK),
    Column("last_day", Holds.TIME, fallbacks=("reporting ends", "date_stop"), absent=_BLANK),
    Column("channel"),
    Column("campaign", fallbacks=("campaign name",), absent=_BLANK),
    Column("cost", Holds.AMOUNT, required=True, fallbacks=_COSTS, absent=_BLANK, priced=True),
    Column("currency", fallbacks=_CURRENCIES, absent=_GAPS),
    Column("campaign_type", fallbacks=_TYPES, absent=_BLANK),
    Column("ad", headers=("ad set name",), fallbacks=("ad name", "ad group"), absent=_BLANK),
    Column("status", headers=("campaign status",)),  # often first, where "Total: …" is written
)
# GA4's default channel groups, by Google Ads campaign type.
_GROUPS = {
    "search": "Paid Search",
    "display": "Display",
    "shopping": "Paid Shopping",
    "video": "Paid Video",
    "performancemax": "Cross-network",
    "demandgen": "Cross-network",
    "discovery": "Cross-network",
    "smart": "Cross-network",
    "local": "Cross-network",
    "app": "Cross-network",
    "multichannel": "Cross-network",
}


def spend_columns(column_map: Mapping[str, str]) -> list[Column]:
    """Return the columns of a spend file, under the user's map.

    `spend.cost=…` is for spend files alone. `cost=…` may be meant for the events beside them.
    """
    theirs = {plain(ours): header for ours, header in column_map.items()}
    columns = []
    for column in _COLUMNS:
        header = theirs.get(column.name) if column.name in SPEND_NAMES else None
        if own := theirs.get(plain(SPEND + column.name), header if column.name == "day" else None):
            column = renamed(column, own)
        elif header:
            column = replace(column, headers=(header,), fallbacks=(column.name, *column.fallbacks))
        columns.append(column)
    return columns


def spend_rows(path: Path, table: Chunk, channel: str | None) -> pl.DataFrame:
    """The rows that are not totals, with `channel`, `campaign` and `currency` columns."""
    platform, rows = platform_of(table), _without_totals(table)
    if platform and (names := [name for name in ("campaign", "ad") if name in rows]):
        named = rows.filter(pl.any_horizontal(pl.col(names).is_not_null()))
        rows = named if named.height else rows  # the others sum these up
    if "last_day" in rows and plain(table.headers.get("day", "")) not in map(plain, _DAYS[3:]):
        rows = rows.drop("last_day") if "day" in rows else rows  # a day's row in a longer report
    absent = [name for name in ("campaign", "currency", "campaign_type") if name not in rows]
    rows = rows.with_columns(pl.lit(None, pl.String).alias(name) for name in absent)
    if channel and channel.strip():
        return rows.with_columns(channel=pl.lit(channel.strip()))
    if "channel" in rows:
        return rows
    if not platform:
        raise TouchlineError(
            f"{path} names no channel; give it as --spend CHANNEL={path}, or name its column with "
            "--map spend.channel=COLUMN"
        )
    kind = pl.col("campaign_type").str.to_lowercase().str.replace_all(r"[\W_]", "")
    groups = kind.fill_null("search").replace_strict(_GROUPS, default="Paid Other")
    return rows.with_columns(channel=groups if platform == "google" else pl.lit("Paid Social"))


def platform_of(table: Chunk) -> str | None:
    headers = {name: plain(header) for name, header in table.headers.items()}
    if "channel" in headers:
        return None
    if headers["cost"].startswith("amountspent") or headers.get("last_day") == "datestop":
        return "meta"
    if "micros" in headers["cost"] or headers.get("currency", "").endswith("currencycode"):
        return "google"
    second = list(table.title[1:2])  # below the report's name
    has_range = title_range(second) is not None or second == ["All time"]
    return "google" if headers["cost"] == "cost" and has_range else None


def _without_totals(table: Chunk) -> pl.DataFrame:
    rows = table.frame
    never = [pl.col(name).str.contains(TOTAL) for name in ("day", "status") if name in rows]
    # A name is a total only at the foot, and a campaign only where no channel is beside it.
    label = next((name for name in ("channel", "campaign", "ad") if name in rows), None)
    is_total = pl.any_horizontal(False, *never).fill_null(False)
    if label:
        name = pl.col(label)
        footer = (is_total | name.str.contains(TOTAL).fill_null(True)).cast(pl.UInt8)
        is_total |= (footer.cum_min(reverse=True) == 1) & name.is_not_null()
    return rows.filter(~is_total)
