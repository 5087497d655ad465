"""Segment's and RudderStack's messages."""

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
    unusable,
    utc_time,
    worth,
)

CONVERSION_EVENT, REFUND_EVENT = "Order Completed", "Order Refunded"
_TYPES = ("page", "screen", "track", "identify", "alias", "group")


class _Page(msgspec.Struct, gc=False):
    url: str | None = None
    search: str | None = None
    referrer: str | None = None


class _Campaign(msgspec.Struct, gc=False):
    source: Scalar = None
    medium: Scalar = None
    name: Scalar = None


class _Context(msgspec.Struct, rename="camel", gc=False):
    page: _Page | None = None
    campaign: _Campaign | None = None
    session_id: Scalar = None


class _Message(msgspec.Struct, rename="camel", gc=False):
    type: str | None = None
    event: str | None = None
    message_id: Scalar = None
    user_id: Scalar = None
    anonymous_id: Scalar = None
    previous_id: Scalar = None
    timestamp: Scalar = None
    original_timestamp: Scalar = None
    received_at: Scalar = None
    context: _Context | None = None
    properties: msgspec.Raw = msgspec.Raw(b"null")  # anything at all, and seldom needed


_NO_CONTEXT, _NO_PAGE = _Context(), _Page()
_message = msgspec.json.Decoder(_Message).decode
_properties = msgspec.json.Decoder(dict[str, Any] | None).decode
_page = msgspec.json.Decoder(_Page | None).decode


def convert(record: bytes, builder: EventBuilder) -> list[Fields]:
    message = parsed(_message, record)
    if not message.type:
        raise missing("type")
    if (type_ := message.type.lower()) not in _TYPES:
        raise unusable("type", message.type, f"use one of {', '.join(_TYPES)}, or check --format")
    user = identifier(message.user_id, "userId")
    device = identifier(message.anonymous_id, "anonymousId")
    if not (user or device):
        raise missing("anonymousId or userId")
    stamp = message.timestamp or message.original_timestamp or message.received_at
    seen = Seen(user, device, utc_time(stamp, "timestamp"))
    events = login(seen)
    if type_ in ("page", "screen"):
        context = message.context or _NO_CONTEXT
        session = identifier(context.session_id, "context.sessionId")
        events += builder.visit(seen, _viewed(message, context), session, type_ == "page")
    elif type_ == "alias":
        events += login(Seen(user, identifier(message.previous_id, "previousId"), seen.time))
    elif type_ == "track" and (kind := builder.type_of(message.event)):
        given = parsed(_properties, message.properties, "properties") or {}
        record_id = identifier(given.get("refund_id") or message.message_id, "messageId")
        events.append(payment(kind, seen, _order(given, kind), record_id, "properties.order_id"))
    return events


def _viewed(message: _Message, context: _Context) -> Page:
    page = context.page or parsed(_page, message.properties, "properties") or _NO_PAGE
    url = page.url or ""
    if page.search and "?" not in url:  # `url` is the page's canonical one, if it has one
        url += "?" + page.search.removeprefix("?")
    referrer = None if page.referrer == "$direct" else page.referrer  # RudderStack's "none"
    if (tags := context.campaign) is None:
        return Page(url, referrer)
    source, medium, name = (str(tag or "") for tag in (tags.source, tags.medium, tags.name))
    return Page(url, referrer, source, medium, name)


def _order(given: dict[str, Any], kind: str) -> Order:
    value, products = amount(given, "revenue", "total", "value"), given.get("products")
    if value is None and kind == REFUND and products:
        value = worth(products, "properties.products")
    id_ = identifier(given.get("order_id", given.get("orderId")), "properties.order_id")
    return Order(id_, value, identifier(given.get("currency"), "properties.currency"))
