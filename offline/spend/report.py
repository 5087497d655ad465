"""One spend file as checked rows, each with its days, owner, channel and cost."""

import re
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache
from pathlib import Path

import polars as pl

from touchline.models.errors import TouchlineError
from touchline.offline.spend.cells import Cells
from touchline.offline.spend.costs import currencies, millionths
from touchline.offline.spend.days import FIRST, LAST, Days
from touchline.offline.spend.layouts import LAYOUTS, PLAIN, platform_in, platform_named
from touchline.offline.spend.periods import Period
from touchline.offline.spend.preamble import Preamble, read_preamble
from touchline.offline.spend.spent import SpendFile
from touchline.offline.spend.total_rows import AMOUNT, WHEN, without_totals
from touchline.offline.tables.columns import CURRENCY_IN_HEADER, LINE, Holds
from touchline.offline.tables.currencies import WHOLE
from touchline.offline.tables.described import kept
from touchline.offline.tables.reading import mend
from touchline.offline.tables.strict import refuse
from touchline.streamer.events.event import NOT_CHANNELS
from touchline.streamer.events.fields import MAX_TEXT
from touchline.streamer.formats.channels import Channels
from touchline.streamer.formats.platforms import channel_of_type
from touchline.streamer.settings import Settings

_TEXTS = ("platform", "account", "account_id", "channel", "campaign", "campaign_id")
_NO_ROWS = pl.DataFrame(
    schema=dict.fromkeys((*_TEXTS, "usual_channel"), pl.String)
    | {LINE: pl.Int64, "first": pl.Date, "last": pl.Date, "cost": pl.Int64}
)
_THOUSANDS = r"^\D*(0|[1-9]\d{0,2}([.,]\d{3})*)\D*$"
_TIKTOK_TOTAL = r"^Total of \d+ results?$"


@dataclass(frozen=True)
class Report:
    """`rows` has _TEXTS ("" if unknown), `usual_channel`, `first`, `last`, `cost` and LINE."""

    file: SpendFile
    rows: pl.DataFrame
    range: Period | None
    made: date | None
    headers: dict[str, str]  # as written, by our names
    used_map: set[str]
    unused_map: set[str]
    currency: str = ""  # that of its account, if it is a download that states one


def read_report(path: Path, channel: str | None, settings: Settings) -> Report:
    """`channel` is that of all its rows. Raises TouchlineError."""
    cells, place = Cells(path, settings), f"{path}, line"
    preamble, headers = read_preamble(cells.table.title), cells.table.headers
    if cells.is_empty:
        totals = cells.table.frame.height
        file = SpendFile(path, settings.source.name, cells.layout.platform, totals, totals, 0)
        return Report(file, _NO_ROWS, None, None, headers, set(), cells.unused)
    days = Days(cells, preamble, settings)
    read = days.added_to(_mended(cells, preamble, settings))
    platform = _platform(cells, read)
    amount = pl.col("cost").fill_null("0").cast(pl.Float64, strict=False)
    amount = pl.when(amount.is_finite()).then(amount).otherwise(-1)  # which is refused below
    when = pl.col(FIRST).cast(pl.String) + pl.col(LAST).cast(pl.String)
    parts = without_totals(
        read.with_columns(amount.alias(AMOUNT), when.alias(WHEN)), bool(platform), place
    )
    rows = days.checked(kept(parts))

    named = platform or platform_in(path)
    if channel and channel.strip():
        rows = rows.with_columns(channel=pl.lit(channel.strip()))
    is_social = any(each.is_social and each.platform == named for each in LAYOUTS)
    if "channel" in rows:
        _check_channels(place, rows)
    elif not (platform or is_social or "platform" in rows):
        raise TouchlineError(
            f"{path} names no channel; give it as --spend CHANNEL={path}, or name its column with "
            "--map spend.channel=COLUMN"
        )
    if cells.layout is not PLAIN and "platform" in headers and "platform" not in cells.map:
        rows = rows.drop("platform")  # where an ad was shown, as Instagram is for Meta
    rows = _with_channels(_with_owners(rows, named, preamble, settings), settings)
    for text in _TEXTS:
        too_long = pl.col(text).str.len_chars() > MAX_TEXT
        refuse(place, rows, too_long, text, f"shorten it to {MAX_TEXT} characters")
    cost = millionths(place, rows, headers.get("cost", ""), settings)
    platforms = rows["platform"].unique()
    states_currency = "currency" in headers or CURRENCY_IN_HEADER.search(headers.get("cost", ""))
    counts = read.height, read.height - parts.height, parts.height - rows.height
    return Report(
        SpendFile(path, settings.source.name, platforms[0] if len(platforms) == 1 else "", *counts),
        rows.select(*_TEXTS, "usual_channel", LINE, first=FIRST, last=LAST, cost=cost),
        days.range,
        days.made,
        headers,
        set(cells.map) - cells.unused,
        cells.unused,
        rows["currency"][0]
        if platform and states_currency and rows["currency"].n_unique() == 1
        else "",
    )


def _mended(cells: Cells, preamble: Preamble, settings: Settings) -> pl.DataFrame:
    """With plain amounts, and each row's currency. Dates stay as they are written."""
    currency = currencies(cells.table, preamble.currency, settings)
    if currency.n_unique() == 1 and re.fullmatch("[A-Z]{3}", currency[0]):  # its symbol may show
        settings = settings.model_copy(update={"currency": currency[0]})
    columns = [replace(c, holds=Holds.TEXT) if c.holds is Holds.TIME else c for c in cells.columns]
    table, is_text = cells.table, cells.layout is not PLAIN and cells.table.delimiter
    if (
        is_text
        and settings.currency in WHOLE
        and table.frame["cost"].str.contains(_THOUSANDS).all()
    ):
        cost = pl.col("cost").str.replace_all(r"[.,](\d{3})", "$1")
        table = replace(table, frame=table.frame.with_columns(cost))
    table = next(mend([table], f"{cells.path}, line", columns, settings))
    return table.frame.with_columns(currency=currency)


def _platform(cells: Cells, rows: pl.DataFrame) -> str:
    """That which the file's own form proves."""
    if cells.layout is not PLAIN or "channel" in rows:
        return cells.layout.platform
    return "tiktok" if any(re.match(_TIKTOK_TOTAL, str(cell)) for cell in rows.row(-1)) else ""


def _check_channels(place: str, rows: pl.DataFrame) -> None:
    name = pl.col("channel")
    refuse(place, rows, name.is_null(), "channel", "name it, or delete the row if it is a total")
    fix = "Touchline reserves that name; choose another"
    refuse(place, rows, name.is_in(NOT_CHANNELS), "channel", fix)


def _with_owners(
    rows: pl.DataFrame, platform: str, preamble: Preamble, settings: Settings
) -> pl.DataFrame:
    usual = dict.fromkeys((*_TEXTS, "campaign_type"), "") | {"platform": platform}
    if "account" in settings.source.constants:
        rows = rows.drop("account_id", strict=False)
    elif "account" not in rows:
        usual["account_id"] = preamble.account_id
    rows = rows.with_columns(
        (pl.col(name).fill_null(text) if name in rows else pl.lit(text)).alias(name)
        for name, text in usual.items()
    )
    ids = pl.col("account_id", "campaign_id").str.replace(r"^(\d+)\.0$", "$1")
    ids = ids.str.replace(r"(?i)^[\d.,]+e\+\d+$", "")  # rounded by a spreadsheet, so many are alike
    return rows.with_columns(ids).with_columns(
        pl.col("platform").replace({name: platform_named(name) for name in set(rows["platform"])}),
        pl.col("account_id").str.replace_all("^act_|-", ""),  # 123-456-7890 is 1234567890
    )


def _with_channels(rows: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """`usual_channel` is that of the platform and type alone, or "" where the user named one."""
    names, channels = ["platform", "campaign", "campaign_type"], Channels(settings)
    guesses = [
        (*row, channels.of_spend(*row), _usual_channel(row[0], row[2]))
        for row in rows.filter(channel="").select(names).unique().rows()
    ]
    schema = dict.fromkeys([*names, "guess", "usual_channel"], pl.String)
    rows = rows.join(
        pl.DataFrame(guesses, schema, orient="row"), names, "left", maintain_order="left"
    )
    return rows.with_columns(
        pl.coalesce("guess", "channel").alias("channel"), pl.col("usual_channel").fill_null("")
    )


@lru_cache(maxsize=256)
def _usual_channel(platform: str, campaign_type: str) -> str:
    if platform == "google" and campaign_type:
        return channel_of_type(campaign_type) or "Paid Other"
    return Channels(Settings()).of_spend(platform, "", "")
