"""An event's fields as they were written, and the checks that need no settings."""

import re
from collections.abc import Sequence
from contextlib import suppress
from math import floor
from typing import Any

import msgspec

from touchline.streamer.events.event import MILLIONTHS, Rejected
from touchline.streamer.settings import conversion_name

MAX_RECORD_BYTES = 512 * 1024
MAX_TEXT = 256
MAX_AMOUNT = 10**12
ORDINARY_AMOUNT = 1e9  # below it, a float holds the millionths too
NO_FEATURES = msgspec.Raw(b"null")
_PRIORITIES: dict[object, int] = {
    written: n for n in range(10) for written in (n, f"{n}", f"{n}.0")
}
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


class Fields(msgspec.Struct, omit_defaults=True, gc=False):
    """The fields of an event as they were written, before any check."""

    event_id: str | int | None = None
    user_id: str | int | None = None
    type: str | None = None
    timestamp: str | int | float | None = None
    channel: str | int | None = None
    campaign: str | int | None = None
    cost: str | int | float | None = None
    value: str | int | float | None = None
    currency: str | None = None
    impression_id: str | int | None = None
    visit_id: str | int | None = None
    anonymous_id: str | int | None = None
    conversion_id: str | int | None = None
    order_id: str | int | None = None
    conversion_name: str | int | None = None
    priority: Any = None
    # Only spend reads these. Any other event may hold anything under the same names.
    platform: Any = None
    account: Any = None
    exported_at: Any = None
    report: Any = None
    features: msgspec.Raw = NO_FEATURES  # parsed separately, since the same few values recur


SPEND_FIELDS = ("platform", "account", "exported_at", "report")

_parse_json = msgspec.json.Decoder(Fields).decode
_parse_features = msgspec.json.Decoder(dict[str, Any] | None).decode


def parse_fields(record: bytes | None) -> Fields:
    """The fields of one JSON record. Raises Rejected."""
    if not record:
        raise Rejected("malformed", "the record is empty; send one JSON object per record")
    if len(record) > MAX_RECORD_BYTES:
        raise Rejected("too_large", "the record is over 512 KiB; send one event per record")
    try:
        return _parse_json(record)
    except _UNREADABLE as error:
        raise _explain(record, error) from None


def parse_all(records: Sequence[bytes | None]) -> list[Fields]:
    """As `parse_fields`, with blank fields for a record that it rejects."""
    with suppress(TypeError, *_UNREADABLE):
        if max(map(len, records), default=0) <= MAX_RECORD_BYTES:  # type: ignore[arg-type]
            return list(map(_parse_json, records))  # type: ignore[arg-type]
    parsed = []
    for record in records:
        try:
            fits = record and len(record) <= MAX_RECORD_BYTES
            parsed.append(_parse_json(record) if fits else Fields())  # type: ignore[arg-type]
        except _UNREADABLE:
            parsed.append(Fields())
    return parsed


def _explain(record: bytes, error: Exception) -> Rejected:
    if field := re.fullmatch(r"(.*) - at `\$\.(.*)`", str(error)):
        return Rejected("invalid", f"{field[2]} cannot be used: {field[1]}")
    if number := re.search(rb'"(\w{1,64})"\s*:\s*(NaN|-?Infinity)\b', record):
        name, written = number[1].decode(), number[2].decode()
        return Rejected("invalid", f"{name} is {written}; send a finite number or leave it out")
    return Rejected("malformed", f"the record is not one JSON object in UTF-8: {error}")


def given_features(written: bytes) -> dict[str, Any]:
    try:
        return _parse_features(written) or {}
    except _UNREADABLE as error:
        raise Rejected("invalid", f"features cannot be used: {error}") from None


def feature_text(value: object, name: str) -> str:
    """One spelling for 3, 3.0 and "3", so that every file format gives the same model input."""
    if isinstance(value, list | dict):
        raise Rejected("invalid", "features are nested; send text, numbers or booleans")
    if not isinstance(value, str | None):
        value = str(int(value) if type(value) is float and value.is_integer() else value).lower()
    return checked_text(value, name)


def checked_text(written: str | int | None, field: str) -> str:
    text = written.strip() if type(written) is str else "" if written is None else str(written)
    if len(text) > MAX_TEXT:
        raise Rejected("invalid", f"{field} is over {MAX_TEXT} characters; shorten it")
    return text


def needed_text(written: str | int | None, field: str) -> str:
    if text := checked_text(written, field):
        return text
    raise missing(field)


def checked_name(written: str | int | None) -> str:
    return conversion_name(checked_text(written, "conversion_name"))


def priority_of(written: object) -> int:
    """Events may have a field of this name for another purpose, so any other value is ignored."""
    return _PRIORITIES.get(written, 0) if isinstance(written, str | int | float) else 0


def checked_amount(written: str | float, field: str) -> int:
    """Return an amount in millionths. Raises Rejected."""
    try:
        number = written if type(written) is float else float(str(written).strip() or 0)
        if 0.0 <= number < ORDINARY_AMOUNT:
            return floor(number * 1e6 + 0.5)  # round() takes several times as long
        if 0 <= number <= MAX_AMOUNT:
            whole = int(number)  # on its own, so that a large amount keeps its last digits
            return whole * MILLIONTHS + round((number - whole) * MILLIONTHS)
    except ValueError:
        pass
    raise unusable(field, written, "write a finite number from 0 to 1e12")


def missing(field: str) -> Rejected:
    return Rejected("invalid", f"{field} is missing or empty; add it to the event")


def unusable(field: str, written: object, fix: str) -> Rejected:
    return Rejected("invalid", f"{field} is {str(written)[:80]!r}; {fix}")
