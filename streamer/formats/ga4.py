"""Rows of GA4's BigQuery export.

`traffic_source` is never read: it is the user's first source ever, not this visit's.
"""

from typing import Any

import msgspec

from touchline.streamer.events.fields import Fields
from touchline.streamer.formats.channels import Page
from touchline.streamer.formats.event_builder import (
    REFUND,
    EventBuilder,
    Order,
    Seen,
    login,
    payment,
)
from touchline.streamer.formats.reading import (
    Scalar,
    amount,
    identifier,
    missing,
    parsed,
    utc_time,
    worth,
)

CONVERSION_EVENT, REFUND_EVENT = "purchase", "refund"
_ARRIVALS = ("page_view", "session_start", "campaign_details", "firebase_campaign")


class _Value(msgspec.Struct, gc=False):
    string_value: str | None = None
    int_value: Scalar = None
    double_value: Scalar = None
    float_value: Scalar = None


class _Parameter(msgspec.Struct, gc=False):
    key: str = ""
    value: _Value | None = None


class _Collected(msgspec.Struct, gc=False):
    manual_source: str | None = None
    manual_medium: str | None = None
    manual_campaign_name: str | None = None
    gclid: str | None = None
    dclid: str | None = None


class _Row(msgspec.Struct, gc=False):
    event_name: str | None = None
    event_timestamp: Scalar = None
    user_id: Scalar = None
    user_pseudo_id: str | int | None = None  # as a float, it would have lost digits
    event_params: list[_Parameter] | None = None
    collected_traffic_source: _Collected | None = None
    ecommerce: dict[str, Any] | None = None
    items: msgspec.Raw = msgspec.Raw(b"null")  # needed only for a refund with no value


_items = msgspec.json.Decoder(list[Any] | None).decode
_row = msgspec.json.Decoder(_Row).decode


def convert(record: bytes, builder: EventBuilder) -> list[Fields]:
    row = parsed(_row, record)
    if not row.event_name:
        raise missing("event_name")
    seen = Seen(
        identifier(row.user_id, "user_id"),
        identifier(row.user_pseudo_id, "user_pseudo_id"),
        utc_time(row.event_timestamp, "event_timestamp"),
    )
    events = login(seen)
    if row.event_name in _ARRIVALS:
        given = _parameters(row)
        page, session = _viewed(row, given), identifier(given.get("ga_session_id"), "ga_session_id")
        if given.get("ignore_referrer") != "true":
            events += builder.visit(seen, page, session, row.event_name == "page_view")
    if kind := builder.type_of(row.event_name):
        given, sale = _parameters(row), row.ecommerce or {}
        ids = (identifier(each.get("transaction_id"), "transaction_id") for each in (sale, given))
        order = Order(
            next(filter(None, ids), ""),
            amount(given | sale, "refund_value" if kind == REFUND else "purchase_revenue", "value"),
            identifier(given.get("currency"), "currency"),
        )
        if kind == REFUND and order.value is None and (items := parsed(_items, row.items, "items")):
            order = order._replace(value=worth(items, "items"))
        events.append(payment(kind, seen, order, "", "ecommerce.transaction_id"))
    return events


def _parameters(row: _Row) -> dict[str, Any]:
    return {each.key: _filled(each.value) for each in row.event_params or () if each.value}


def _filled(value: _Value) -> Scalar:
    if value.string_value is not None:
        return value.string_value
    if value.int_value is not None:
        return value.int_value
    return value.float_value if value.double_value is None else value.double_value


def _viewed(row: _Row, given: dict[str, Any]) -> Page:
    def text(name: str) -> str:
        return str(given.get(name) or "")

    # Exports from before 2023 have the tags only among the parameters.
    tags = row.collected_traffic_source or _Collected(
        text("source"), text("medium"), text("campaign"), text("gclid"), text("dclid")
    )
    return Page(
        text("page_location"),
        text("page_referrer"),
        tags.manual_source,
        tags.manual_medium,
        tags.manual_campaign_name,
        "gclid" if tags.gclid else "dclid" if tags.dclid else "",
    )
