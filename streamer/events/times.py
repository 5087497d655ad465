"""Timestamps in and out, and the calendar days that totals are kept by."""

from datetime import UTC, date, datetime, timedelta, tzinfo
from decimal import Decimal, InvalidOperation
from functools import lru_cache, partial
from itertools import repeat
from operator import itemgetter, sub
from typing import Any
from zoneinfo import ZoneInfo

from touchline.models.errors import UsageError
from touchline.models.journeys import HOUR

NEVER = 2**63 - 1
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_YEAR_9000 = (datetime(9000, 1, 1, tzinfo=UTC) - _EPOCH) // _MICROSECOND
_QUARTER_HOUR = HOUR // 4
_CACHED_QUARTERS = 200_000


def parse_time(value: str | float, zone: tzinfo) -> int:
    """Microseconds since 1970 from ISO 8601 or a Unix number. Raises ValueError."""
    time = _from_unix(value) if type(value) is int else _from_text(str(value).strip(), zone)
    if not 0 <= time < _YEAR_9000:
        raise ValueError("out of range")
    return time


def parse_times(values: list[Any], zone: tzinfo) -> list[int | None]:
    """As `parse_time`, with None for what it refuses, and faster if all have an offset."""
    given = [value for value in values if value is not None]
    times: list[Any] = _with_offsets(given) or [time_or_none(value, zone) for value in given]
    if len(given) < len(values):
        rest = iter(times)
        return [None if value is None else next(rest) for value in values]
    return times


def _with_offsets(texts: list[str]) -> list[int] | None:
    try:
        if set(map(itemgetter(4), texts)) != {"-"}:  # it may be a number
            return None
        times = [
            (since.days * 86_400 + since.seconds) * 1_000_000 + since.microseconds
            for since in map(sub, map(datetime.fromisoformat, texts), repeat(_EPOCH))
        ]
    except (TypeError, ValueError, IndexError):
        return None
    return times if min(times) >= 0 and max(times) < _YEAR_9000 else None


def time_or_none(value: Any, zone: tzinfo) -> int | None:
    try:
        return parse_time(value, zone)
    except (ValueError, OverflowError):
        return None


def given_time(text: str | None, name: str, timezone: str) -> int | None:
    """A time that a user typed for the option `name`."""
    try:
        if text and text.strip().isdecimal() and len(text.strip()) == 8:
            raise ValueError("a date, or seconds?")
        return None if text is None else parse_time(text, ZoneInfo(timezone))
    except (ValueError, OverflowError):
        raise UsageError(f"{name} is {text!r}; write a time such as 2026-03-01T00:00:00Z") from None


def _from_text(text: str, zone: tzinfo) -> int:
    if text.isdecimal():
        return _from_unix(int(text))
    if text[4:5] != "-":
        try:
            number = Decimal(text)  # not float, which would move the last microsecond
        except InvalidOperation:
            pass
        else:
            if not (number.is_finite() and 0 <= number < 10**21):
                raise ValueError("out of range")
            return int(_from_unix(number))
    moment = datetime.fromisoformat(text.upper())
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=zone)
    return (moment - _EPOCH) // _MICROSECOND


def _from_unix(number: int | Decimal) -> int:
    if number < 100_000_000_000:
        return int(number * 1_000_000)
    if number < 100_000_000_000_000:
        return int(number * 1000)
    return int(number if number < 100_000_000_000_000_000 else number // 1000)


def to_datetime(time: int) -> datetime:
    return _EPOCH + _MICROSECOND * time


def format_time(time: int) -> str:
    return to_datetime(time).isoformat().replace("+00:00", "Z")


def day_number(day: date) -> int:
    """Days since 1970."""
    return (day - _EPOCH.date()).days


def day_name(day: int) -> str:
    return (_EPOCH.date() + timedelta(days=day)).isoformat()


def now() -> int:
    return (datetime.now(UTC) - _EPOCH) // _MICROSECOND


class Calendar:
    """Finds a time's day in one time zone."""

    def __init__(self, timezone: str) -> None:
        self._days = lru_cache(_CACHED_QUARTERS)(partial(_day_of_quarter, ZoneInfo(timezone)))

    def day(self, time: int) -> int:
        return self._days(time // _QUARTER_HOUR)  # every zone's midnight falls on one


def _day_of_quarter(zone: tzinfo, quarter: int) -> int:
    return day_number(to_datetime(quarter * _QUARTER_HOUR).astimezone(zone).date())
