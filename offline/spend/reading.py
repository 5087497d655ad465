"""Spend files: a plain table, or a Google Ads or Meta export as downloaded."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

import polars as pl

from touchline.models.errors import TouchlineError, some
from touchline.offline.spend.days import with_days
from touchline.offline.spend.layouts import platform_of, spend_columns, spend_rows
from touchline.offline.spend.spent import SpendFile, Spent
from touchline.offline.tables.columns import CURRENCY_IN_HEADER, Chunk, plain
from touchline.offline.tables.described import kept
from touchline.offline.tables.project import readings
from touchline.offline.tables.strict import read_whole, refuse
from touchline.streamer.events.event import BASELINE, MILLIONTHS, UNATTRIBUTED, UNSCORED
from touchline.streamer.events.fields import MAX_AMOUNT, MAX_TEXT
from touchline.streamer.formats.campaigns import Campaign
from touchline.streamer.settings import Settings

log = logging.getLogger(__name__)

_KEY = ("day", "channel", "campaign")
_SCHEMA = pl.Schema({"day": pl.Date, "channel": pl.String, "campaign": pl.String, "cost": pl.Int64})
_MOST_DAYS = 10_000_000


def read_spend(paths: Iterable[Path | tuple[str, Path]], settings: Settings) -> Spent:
    """One row for each `day`, `channel` and `campaign`, with its `cost` in millionths.

    A pair names the channel of all its file's rows. A file with no days gives null days. Rows of
    one file are summed; between files, the later one stands. Raises TouchlineError.
    """
    none = pl.DataFrame(schema=_SCHEMA).with_columns(platform=pl.lit(""), file=0)
    tables, files = [none], list[SpendFile]()
    for given in paths:
        channel, path = given if isinstance(given, tuple) else (None, given)
        for own in readings(Path(path), settings, "spend"):
            table, file = _read_file(Path(path), channel, own)
            tables.append(table.with_columns(platform=pl.lit(file.platform), file=len(files)))
            files.append(file)
    read = pl.concat(tables).with_columns(account=pl.lit(""))
    rows = read.unique(_KEY, keep="last").sort(_KEY)
    for at, file in enumerate(files):
        before, after = (int(each.filter(file=at)["cost"].sum()) for each in (read, rows))
        files[at] = replace(file, replaced=before - after)
    named = rows.filter(pl.col("campaign") != "").select("platform", "campaign", "channel")
    campaigns = [Campaign(platform, "", *names) for platform, *names in sorted(set(named.rows()))]
    return Spent(rows, files, campaigns)


def matched_channels(
    spent: Iterable[str], touched: Collection[str], respell: bool
) -> dict[str, str]:
    """The channel that each name of spend counts for. Warns of those that have no touches.

    With `respell`, `Paid Search` is `paid_search` if that is the only channel like it.
    """
    alike = defaultdict(list)
    for name in touched:
        alike[plain(name)].append(name)
    matched = {}
    for name in sorted(spent):
        twins = alike[plain(name)]
        matched[name] = twins[0] if respell and len(twins) == 1 else name
    if strays := [name for name in matched.values() if touched and name not in touched]:
        log.warning(
            "spend matches no touch's channel: %s. That is right for TV or radio; otherwise, "
            "--spend CHANNEL=FILE renames it",
            some(map(repr, strays)),
        )
    return matched


def _read_file(
    path: Path, channel: str | None, settings: Settings
) -> tuple[pl.DataFrame, SpendFile]:
    table = read_whole(path, spend_columns(settings.column_map), settings)
    place, rows = f"{path}, line", spend_rows(path, table, channel)
    read, parts, rows = table.frame.height, rows.height, kept(rows)
    platform = platform_of(table) or ""
    file = SpendFile(path, settings.source.name, platform, read, read - parts, parts - rows.height)
    name = pl.col("channel")
    refuse(place, rows, name.is_null(), "channel", "name it, or delete the row if it is a total")
    reserved = name.is_in([UNATTRIBUTED, BASELINE, UNSCORED])
    refuse(place, rows, reserved, "channel", "Touchline reserves that name; choose another")
    for text in ("channel", "campaign"):
        too_long = pl.col(text).str.len_chars() > MAX_TEXT
        refuse(place, rows, too_long, text, f"shorten it to {MAX_TEXT} characters")
    rows = with_days(place, rows, table.title, settings)
    rows = rows.with_columns(cost=_millionths(place, rows, table, settings))
    if rows["days"].sum() > _MOST_DAYS:
        raise TouchlineError(
            f"{path} spreads over more than {_MOST_DAYS:,} rows of a day; split it"
        )
    totals = _spread(rows).group_by(_KEY).agg(pl.col("cost").cast(pl.Int128).sum())
    if (totals["cost"] > MAX_AMOUNT * MILLIONTHS).any():
        raise TouchlineError(f"{path}: a campaign's cost for one day is over 1e12; check its unit")
    return totals.cast(_SCHEMA), file


def _millionths(place: str, rows: pl.DataFrame, table: Chunk, settings: Settings) -> pl.Expr:
    header = table.headers["cost"]
    in_header = CURRENCY_IN_HEADER.search(header)
    usual = pl.lit(in_header[1] if in_header else settings.currency)
    currency = pl.col("currency").fill_null(usual).str.to_uppercase()
    rates = {**settings.rates, settings.currency: 1.0}
    rate = currency.replace_strict(rates, default=None, return_dtype=pl.Float64)
    unit = MILLIONTHS if "micros" in header.casefold() else 1
    written = pl.col("cost").fill_null("0").cast(pl.Float64, strict=False)
    amount = written * rate.fill_null(1) / unit

    wrong = ~amount.is_between(0, MAX_AMOUNT).fill_null(False)
    refuse(place, rows, wrong, "cost", "write a finite number from 0 to 1e12")
    fix = f"totals are in {settings.currency}; change `currency`, or add it to `rates`"
    refuse(place, rows.with_columns(currency), rate.is_null() & (written > 0), "currency", fix)
    whole = amount.floor()  # converted separately, so that a large amount keeps its last digits
    return whole.cast(pl.Int64) * MILLIONTHS + ((amount - whole) * MILLIONTHS + 0.5).cast(pl.Int64)


def _spread(rows: pl.DataFrame) -> pl.DataFrame:
    """Split rows into one for each day. Leftover millionths go to the first days, one each."""
    cost, days, offset = pl.col("cost"), pl.col("days"), pl.col("offset")
    return (
        rows.select(*_KEY, cost, days, offset=pl.int_ranges(days))
        .explode("offset")
        .select(
            (pl.col("day").cast(pl.Int64) + offset).cast(pl.Date),
            "channel",
            pl.col("campaign").fill_null(""),
            cost // days + (offset < cost % days),
        )
    )
