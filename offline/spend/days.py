"""The days that each row of a spend file covers."""

import re
from collections.abc import Sequence
from datetime import date, datetime
from zoneinfo import ZoneInfo

import polars as pl

from touchline.offline.tables.columns import LINE, Chunk, Column, Holds
from touchline.offline.tables.reading import mend
from touchline.offline.tables.strict import refuse
from touchline.streamer.events.times import parse_time, to_datetime
from touchline.streamer.settings import Settings

_DAY = (
    r"(?:[A-Za-z]{3,9}\.? \d\d?,? \d{4}|\d\d? [A-Za-z]{3,9},? \d{4}|\d{1,4}[./-]\d\d?[./-]\d{1,4})"
)
_RANGE = re.compile(rf"({_DAY})(?: ?[-–] ?({_DAY}))?")
_LONGEST_SPAN = 3660


def title_range(title: Sequence[str]) -> tuple[int, str, str] | None:
    """The line, first day and last day of a title line that is a range of dates, or one date."""
    for line, text in enumerate(title, 1):
        if found := _RANGE.fullmatch(" ".join(text.split())):
            return line, found[1], found[2] or found[1]
    return None


def with_days(
    place: str, rows: pl.DataFrame, title: Sequence[str], settings: Settings
) -> pl.DataFrame:
    """Adds `days`, and makes `day` the first of them: a date, or null if the file has none."""
    if "day" in rows:
        return _spans(place, rows, settings)
    if not (found := title_range(title)):
        return rows.with_columns(day=pl.lit(None, pl.Date), days=pl.lit(1, pl.Int64))
    line, *ends = found
    chunk = Chunk(pl.DataFrame({LINE: line, "day": ends}))  # one end may settle the other's order
    first, last = next(mend([chunk], place, [Column("day", Holds.TIME)], settings)).frame["day"]
    span = _spans(place, pl.DataFrame({LINE: line, "day": first, "last_day": last}), settings)
    return rows.join(span.select("day", "days"), how="cross")


def _spans(place: str, rows: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    first = last = dates_in(place, rows, "day", settings)
    if "last_day" in rows:
        last = dates_in(place, rows, "last_day", settings)
    spans = rows.with_columns(days=(last - first).dt.total_days() + 1)
    if "last_day" in rows:
        fix = f"a row covers 1 to {_LONGEST_SPAN:,} days, from its first"
        refuse(place, spans, ~pl.col("days").is_between(1, _LONGEST_SPAN), "last_day", fix)
    # A range may end after the export was made, but nothing was spent then.
    today = datetime.now(ZoneInfo(settings.timezone)).date()
    so_far = ((today - pl.col("day")).dt.total_days() + 1).clip(1)
    return spans.with_columns(day=first).with_columns(days=pl.min_horizontal("days", so_far))


def dates_in(place: str, rows: pl.DataFrame, name: str, settings: Settings) -> pl.Series:
    zone, written = ZoneInfo(settings.timezone), rows[name].drop_nulls().unique()
    days = pl.Series([_date(text, zone) for text in written], dtype=pl.Date)
    dates = rows[name].replace_strict(written, days, default=None, return_dtype=pl.Date)
    refuse(place, rows, pl.lit(dates).is_null(), name, "write a date, such as 2026-03-01")
    return dates


def _date(text: str, zone: ZoneInfo) -> date | None:
    try:
        if re.fullmatch(r"\d{1,8}(\.\d+)?", text):  # 20260301, and never a Unix time in 1970
            return date.fromisoformat(text)
        return to_datetime(parse_time(text, zone)).astimezone(zone).date()
    except ValueError, OverflowError:
        return None
