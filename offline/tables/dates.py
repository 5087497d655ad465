"""Dates and times as people spell them, rewritten as ISO 8601."""

import re
from contextlib import suppress
from datetime import datetime
from functools import lru_cache

import polars as pl

from touchline.offline.tables.conventions import Convention
from touchline.offline.tables.months import date_words
from touchline.streamer.settings import Settings

SERIAL_DATES = (25_569, 73_051)  # 1970 to 2100, in a spreadsheet's days
LOST_FORMAT = "looks like a date that lost its format; format that column as dates"
_STANDARD = r"^(\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?|\d+(\.\d+)?)$"
_PARTS = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?(?<day>[^:]{6,30}?)"
    r"(?:(?:,?\s+(?:at\s+)?|T)(?<hour>\d\d?)(?<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?)\s*(?<half>[ap]m)?"
    r"\s*(?<utc>Z|UTC|GMT)?\s*(?<offset>[+-]\d\d(?::?\d\d)?)?)?$"
)
_EITHER_ORDER = ("%d %b %Y", "%b %d %Y", "%d %b %y", "%Y %m %d")
_FORMATS = {
    "dmy": (*_EITHER_ORDER, "%d %m %Y", "%d %m %y"),
    "mdy": (*_EITHER_ORDER, "%m %d %Y", "%m %d %y"),
}


class Dates:
    """Reads one file's times. Any other text is left as it is, for the caller to refuse."""

    def __init__(self, settings: Settings, usual_order: str | None = None) -> None:
        self._usual_order = usual_order
        self._order = Convention(
            settings.date_order,
            "the day or the month may come first; say which with --date-order dmy or "
            "--date-order mdy",
        )

    def iso(self, cells: pl.Series) -> pl.Series:
        """Rewrite times as ISO 8601. Raises Unclear if the date order is in doubt."""
        standard = cells.str.contains(_STANDARD)
        if standard.all():
            return cells
        parts = cells.str.extract_groups(_PARTS).struct.unnest()
        hour, half = pl.col("hour").cast(pl.Int8, strict=False), pl.col("half").str.to_lowercase()
        hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
        zone = pl.coalesce("offset", pl.when(pl.col("utc").is_not_null()).then(pl.lit("Z")))
        clock = pl.format("T{}{}{}", hour.cast(pl.String).str.zfill(2), "rest", zone.fill_null(""))
        clock = pl.when(pl.col("hour").is_null()).then(pl.lit("")).otherwise(clock)
        rewritten = self._days(parts["day"]) + parts.select(clock).to_series()
        return cells.zip_with(standard.fill_null(True) | rewritten.is_null(), rewritten)

    def _days(self, written: pl.Series) -> pl.Series:
        spellings = written.drop_nulls().unique().to_list()  # few, however many rows
        dmy, mdy = (
            written.replace_strict(
                spellings,
                [_day(text, order) for text in spellings],
                default=None,
                return_dtype=pl.String,
            )
            for order in _FORMATS
        )
        self._order.observe(
            {"dmy": dmy.is_not_null() & mdy.is_null(), "mdy": mdy.is_not_null() & dmy.is_null()}
        )
        dotted = written.str.contains(r"^\d\d?\.")  # those who write dots put the day first
        doubtful = dmy != mdy
        order = self._order.decide(
            doubtful, "dmy" if dotted.filter(doubtful).all() else self._usual_order
        )
        return mdy.fill_null(dmy) if order == "mdy" else dmy.fill_null(mdy)


@lru_cache(maxsize=16_384)
def _day(written: str, order: str) -> str | None:
    if re.fullmatch(r"\d\d-\d\d-\d\d", written):  # the year may be at either end
        return None
    words = " ".join(date_words(written))
    for spelling in _FORMATS[order] if words.count(" ") == 2 else ():
        with suppress(ValueError):
            return datetime.strptime(words, spelling).date().isoformat()
    return None
