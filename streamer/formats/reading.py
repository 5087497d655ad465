"""Reading another tool's fields. A bad one raises Rejected, under that tool's name for it."""

import re
from collections.abc import Callable, Mapping
from datetime import tzinfo
from functools import lru_cache
from typing import Any

import msgspec

from touchline.streamer.events.event import Rejected
from touchline.streamer.events.fields import MAX_AMOUNT, MAX_TEXT
from touchline.streamer.events.times import parse_time

Scalar = str | int | float | None

# What scripts write for a missing id. Taken as one, it would make all those visitors one person.
_NO_ID = frozenset(("", "null", "undefined", "none", "nan", "(not set)", "anonymous", "guest"))
_NO_DEVICE = _NO_ID | {"false", "unknown", "[object object]"}
NO_USER = _NO_DEVICE | {"0", "-1"}  # which shops give to guests
_LONGEST_WORD = max(map(len, NO_USER))
_NIL = "00000000-0000-0000-0000-000000000000"  # the id of a device that may not be tracked
_PUNCTUATION = re.compile(r"[\W_]")


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """One spelling for `Order Completed` and `order_completed`."""
    return _PUNCTUATION.sub("", name.casefold()) or name.strip()


def parsed[Parsed](decode: Callable[[Any], Parsed], text: Any, name: str = "the record") -> Parsed:
    try:
        return decode(text)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$.")
        raise Rejected("invalid", f"{path[:-1] or name} cannot be used: {problem}") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Rejected("malformed", f"{name} is not one JSON object in UTF-8: {error}") from None


def identifier(written: object, field: str) -> str:
    """An id as text, or "" if there is none."""
    if written is None:
        return ""
    if type(written) is str:
        text = written.strip()
    elif type(written) is int or (type(written) is float and written.is_integer()):
        text = str(int(written))
    else:
        raise unusable(field, written, "send text or a whole number")
    if len(text) > MAX_TEXT:
        raise unusable(field, written, f"shorten it to {MAX_TEXT} characters")
    return "" if text.lower() in _NO_ID else text


def visitor(written: object, field: str, no_id: frozenset[str] = _NO_DEVICE) -> str:
    """A user's or a device's id, or "" if there is none."""
    if written is None:
        return ""
    if type(written) is not str or len(text := written.strip()) > MAX_TEXT:
        text = identifier(written, field)
    if len(text) > _LONGEST_WORD:
        return "" if text == _NIL else text
    return "" if text.lower() in no_id else text


def moment(written: Scalar, field: str, zone: tzinfo) -> int:
    """Parse a time. With no offset it is in `zone`."""
    try:
        return parse_time(written, zone)  # type: ignore[arg-type]
    except ValueError, OverflowError:
        if written is None or written == "":
            raise missing(field) from None
        if type(written) is str and written.endswith(" UTC"):  # as BigQuery writes it
            return moment(written.removesuffix(" UTC") + "Z", field, zone)
        raise unusable(field, written, "write ISO 8601 or a Unix number, from 1970 on") from None


def amount(given: Mapping[str, Any], *fields: str) -> float | None:
    """Return the amount in the first of `fields` that is present."""
    for field in fields:
        if (written := given.get(field)) not in (None, ""):
            try:
                if type(written) is not bool and 0 <= (number := float(written)) <= MAX_AMOUNT:
                    return number
            except TypeError, ValueError, OverflowError:
                pass
            raise unusable(field, written, "write a finite number from 0 to 1e12")
    return None


def missing(field: str) -> Rejected:
    return Rejected("invalid", f"{field} is missing or empty; add it, or check --format")


def unusable(field: str, written: object, fix: str) -> Rejected:
    return Rejected("invalid", f"{field} is {str(written)[:80]!r}; {fix}")


def worth(products: object, field: str) -> float:
    """Add up the products that a refund lists, since it may cover only part of the order."""
    total = 0.0
    for product in products if isinstance(products, list) else [None]:
        if isinstance(product, dict) and (refund := amount(product, "item_refund")) is not None:
            total += refund
        elif isinstance(product, dict) and (price := amount(product, "price")) is not None:
            quantity = amount(product, "quantity")
            total += price * (1 if quantity is None else quantity)
        else:
            raise unusable(field, products, "give each a price, or add a total")
    return total
