"""The first and last day of a day, week, month, quarter or year, as a cell spells it."""

import re
from calendar import monthrange
from datetime import date, timedelta
from zoneinfo import ZoneInfo

from touchline.offline.tables.months import MONTHS, date_words
from touchline.streamer.events.times import parse_time, to_datetime

Period = tuple[date, date]

_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_NUMBERS = {name: number for number, name in enumerate(dict.fromkeys(MONTHS.values()), 1)}
_SIX_DAYS = timedelta(6)


def named_period(text: str, unit: str) -> Period | None:
    """One that is not written as a date: `March 2026`, `2026-03`, `Q1 2026` or `2026-W10`."""
    words = re.findall(r"\d+|[^\W\d]+", " ".join(date_words(text)))
    if unit in ("month", "week") and re.fullmatch(r"\d{6}", text):
        words = [text[:4], text[4:]]
    elif len(words) == 2 and words[0] in _NUMBERS and unit == "month" and len(words[1]) == 2:
        words[1] = "20" + words[1]  # Mar-26, as a spreadsheet shortens it
    years = [word for word in words if re.fullmatch(r"(19|20)\d\d", word)]
    if len(years) != 1:
        return None
    year, rest = int(years[0]), [word for word in words if word != years[0]]
    try:
        match rest:
            case [] if unit == "year":
                return _months(year, 1, 12)
            case ["q" | "t" | "quarter", number] | [number, "quarter"]:
                return _months(year, 3 * int(number) - 2, 3)
            case [number] if unit == "quarter":
                return _months(year, 3 * int(number) - 2, 3)
            case ["w" | "kw" | "week", number]:
                return _week(year, int(number))
            case [number] if unit == "week":
                return _week(year, int(number))
            case [month]:
                return _months(year, _NUMBERS.get(month) or int(month), 1)
    except ValueError, OverflowError:
        pass
    return None


def period_from(day: date, unit: str) -> Period:
    """The period that a date stands for in a column of this unit."""
    if count := _MONTHS_IN.get(unit):
        return _months(day.year, day.month - (day.month - 1) % count, count)
    if unit == "week":
        return day, min(day, date.max - _SIX_DAYS) + _SIX_DAYS
    return (day - _SIX_DAYS if unit == "week_ending" else day), day


def date_of(text: str, zone: ZoneInfo) -> date | None:
    """From ISO 8601 or a Unix time."""
    try:
        if re.fullmatch(r"\d{1,8}(\.\d+)?", text):  # 20260301, and never a Unix time in 1970
            return date.fromisoformat(text)
        return to_datetime(parse_time(text, zone)).astimezone(zone).date()
    except ValueError, OverflowError:
        return None


def _months(year: int, first: int, count: int) -> Period:
    last = first + count - 1
    return date(year, first, 1), date(year, last, monthrange(year, last)[1])


def _week(year: int, number: int) -> Period:
    return date.fromisocalendar(year, number, 1), date.fromisocalendar(year, number, 7)
