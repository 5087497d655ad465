"""Timestamps in and out, and the calendar days that totals are kept by."""

from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo
from decimal import Decimal, InvalidOperation
from functools import lru_cache, partial
from itertools import compress, repeat
from typing import Any
from zoneinfo import ZoneInfo

import msgspec
import numpy as np

from touchline.models.errors import UsageError
from touchline.models.grouping import numbered
from touchline.models.journeys import DAY, HOUR, Flags, Ints
from touchline.streamer.events.decoded import UNREAD, utf8_of

NEVER = 2**63 - 1
LEAST_MICROSECONDS, LEAST_NANOSECONDS = 10**14, 10**17  # a Unix number's size shows its unit
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NAIVE_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_YEAR_9000 = (datetime(9000, 1, 1, tzinfo=UTC) - _EPOCH) // _MICROSECOND
_QUARTER_HOUR = HOUR // 4
_QUARTERS = DAY // _QUARTER_HOUR
_CACHED_DAYS = 8192
_from_iso = datetime.fromisoformat
_encode = msgspec.json.Encoder().encode
_FEW = 50  # timestamps, which are parsed one by one


def parse_time(value: str | float, zone: tzinfo) -> int:
    """Microseconds since 1970 from ISO 8601 or a Unix number. Raises ValueError."""
    if type(value) is int:
        time = _from_unix(value)
    elif (text := str(value).strip()).isdecimal():
        time = _from_unix(int(text))
    elif text[4:5] != "-" and (number := _decimal(text)) is not None:
        time = _from_unix(number)
    else:
        moment = _from_iso(text.upper())
        if moment.tzinfo is not None:
            time = (moment - _EPOCH) // _MICROSECOND
        elif zone is UTC:  # `replace` would take longer than all the rest
            time = (moment - _NAIVE_EPOCH) // _MICROSECOND
        else:
            time = (moment.replace(tzinfo=zone) - _EPOCH) // _MICROSECOND
    if not 0 <= time < _YEAR_9000:
        raise ValueError("out of range")
    return time


def parse_times(values: list[Any], zone: tzinfo) -> Ints:
    """As `parse_time`, with UNREAD for what it refuses, and faster if all texts have an offset."""
    times, rest = np.full(len(values), UNREAD, np.int64), np.arange(len(values))
    if len(values) > _FEW:
        is_text = np.fromiter(map(isinstance, values, repeat(str)), np.bool_, len(values))
        with suppress(ValueError):
            times[is_text] = _with_offsets(list(compress(values, is_text.tobytes())))
        is_whole = np.fromiter(map(isinstance, values, repeat(int)), np.bool_, len(values))
        with suppress(OverflowError):
            whole = np.array(list(compress(values, is_whole.tobytes())), np.int64)
            times[is_whole] = np.where(_is_microseconds(whole), whole, UNREAD)
        rest = np.flatnonzero((times < 0) | (times >= _YEAR_9000))
    parsed = (time_or_none(values[at], zone) for at in rest.tolist())
    times[rest] = [UNREAD if time is None else time for time in parsed]
    return times


def _is_microseconds(numbers: Ints) -> Flags:
    return (numbers >= LEAST_MICROSECONDS) & (numbers < LEAST_NANOSECONDS)


def _with_offsets(texts: list[str]) -> Ints:
    """Raises ValueError unless all are ISO 8601 with an offset."""
    import pyarrow as pa  # small inputs should not wait for it

    content, sizes = utf8_of(texts)
    ends = np.concatenate([[0], sizes.cumsum()])
    # `pa.array` would import pandas.
    column = pa.LargeStringArray.from_buffers(len(texts), *map(pa.py_buffer, (ends, content)))
    return np.frombuffer(column.cast(pa.timestamp("us", "UTC")).buffers()[1], np.int64, len(texts))


def time_or_none(value: Any, zone: tzinfo) -> int | None:
    try:
        return parse_time(value, zone)
    except ValueError, OverflowError:
        return None


def given_time(text: str | None, name: str, timezone: str) -> int | None:
    """A time that a user typed for the option `name`."""
    try:
        if text and text.strip().isdecimal() and len(text.strip()) == 8:
            raise ValueError("a date, or seconds?")
        return None if text is None else parse_time(text, ZoneInfo(timezone))
    except ValueError, OverflowError:
        raise UsageError(f"{name} is {text!r}; write a time such as 2026-03-01T00:00:00Z") from None


def _decimal(text: str) -> Decimal | None:
    try:
        number = Decimal(text)  # not float, which would move the last microsecond
    except InvalidOperation:
        return None
    if not (number.is_finite() and 0 <= number < 10**21):
        raise ValueError("out of range")
    return number


def _from_unix(number: int | Decimal) -> int:
    if number < 100_000_000_000:
        return int(number * 1_000_000)
    if number < LEAST_MICROSECONDS:
        return int(number * 1000)
    return int(number if number < LEAST_NANOSECONDS else number // 1000)


def to_datetime(time: int) -> datetime:
    return _EPOCH + _MICROSECOND * time


def to_datetimes(times: Ints) -> list[datetime]:
    return list(map(_EPOCH.__add__, times.astype("timedelta64[us]").tolist()))


def format_time(time: int) -> str:
    return _encode(to_datetime(time))[1:-1].decode()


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
        self._days = lru_cache(_CACHED_DAYS)(partial(_days_of_quarters, ZoneInfo(timezone)))

    def day(self, time: int) -> int:
        day: int = self._days(time // DAY).item(time % DAY // _QUARTER_HOUR)
        return day

    def days(self, times: Ints) -> Ints:
        quarters = times // _QUARTER_HOUR
        in_utc = quarters // _QUARTERS
        first = int(in_utc.min(initial=NEVER))
        distinct, places = numbered(in_utc - first)
        days = np.array([self._days(first + day) for day in distinct.tolist()], np.int64)
        return days.take(quarters + (places - in_utc) * _QUARTERS)


def _days_of_quarters(zone: tzinfo, day: int) -> Ints:
    """For each quarter of an hour of a day in UTC. Every zone's midnight falls on one."""
    times = range(day * DAY, (day + 1) * DAY, _QUARTER_HOUR)
    return np.array([day_number(to_datetime(time).astimezone(zone).date()) for time in times])
