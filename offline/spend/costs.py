"""The currency of a spend file's rows, and their cost in that of the totals."""

import re

import polars as pl

from touchline.offline.spend.cells import OTHER
from touchline.offline.tables.columns import CURRENCY_IN_HEADER, Chunk
from touchline.offline.tables.currencies import SYMBOLS
from touchline.offline.tables.strict import refuse
from touchline.streamer.events.event import MILLIONTHS
from touchline.streamer.events.fields import MAX_AMOUNT
from touchline.streamer.settings import Settings


def currencies(table: Chunk, stated: str | None, settings: Settings) -> pl.Series:
    """From a column of codes under any header, else the cost's header, else the preamble."""
    rows, header = table.frame, table.headers.get("cost", "")
    codes = {*SYMBOLS, *settings.rates, settings.currency}
    words = re.findall(r"[^\s_()\[\]]+", header)
    in_header = [
        *CURRENCY_IN_HEADER.findall(header),
        *(word for word in words if word.upper() in codes),
        *(code for code in (settings.currency, *SYMBOLS) if {*SYMBOLS.get(code, ())} & {*words}),
    ]
    usual = next(filter(None, (*in_header, stated)), settings.currency).upper()
    candidates = [name for name in rows.columns if name.startswith(OTHER) and not in_header]
    for name in ["currency"] if "currency" in rows else candidates:
        cells = rows[name].str.strip_chars().str.to_uppercase()
        cells = cells.set(cells.is_in(["", "-", "--", "---", "NA", "N/A", "NULL", r"\N"]), None)
        if name == "currency" or set() < set(cells.drop_nulls()) <= codes:
            return cells.fill_null(usual)
    return pl.repeat(usual, rows.height, eager=True)


def millionths(place: str, rows: pl.DataFrame, header: str, settings: Settings) -> pl.Expr:
    """Raises TouchlineError for a cost that cannot be counted."""
    rates = {**settings.rates, settings.currency: 1.0}
    rate = pl.col("currency").replace_strict(rates, default=None, return_dtype=pl.Float64)
    unit = MILLIONTHS if "micros" in header.casefold() else 1
    written = pl.col("cost").fill_null("0").cast(pl.Float64, strict=False)
    amount = written * rate.fill_null(1) / unit

    wrong = ~amount.is_between(0, MAX_AMOUNT).fill_null(False)
    refuse(place, rows, wrong, "cost", "write a finite number from 0 to 1e12")
    fix = f"totals are in {settings.currency}; change `currency`, or add it to `rates`"
    refuse(place, rows, rate.is_null() & (written > 0), "currency", fix)
    whole = amount.floor()  # converted separately, so that a large amount keeps its last digits
    return whole.cast(pl.Int64) * MILLIONTHS + ((amount - whole) * MILLIONTHS + 0.5).cast(pl.Int64)
