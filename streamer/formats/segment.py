"""Segment's and RudderStack's messages."""

from contextlib import suppress
from typing import Any

import msgspec

from touchline.streamer.events.event import Rejected
from touchline.streamer.events.fields import Fields
from touchline.streamer.formats.channels import Page, stays_on_site
from touchline.streamer.formats.event_builder import (
    PAYMENTS,
    TOUCHES,
    EventBuilder,
    Order,
    Seen,
)
from touchline.streamer.formats.layout import Layout, found_at
from touchline.streamer.formats.meanings import CONVERSION, REFUND, SKIP
from touchline.streamer.formats.reading import (
    NO_USER,
    Scalar,
    amount,
    identifier,
    missing,
    moment,
    parsed,
    unusable,
    visitor,
    worth,
)

MEANINGS = {
    **dict.fromkeys(("Order Completed", "Completed Order"), CONVERSION),
    **dict.fromkeys(("Order Refunded", "Refunded Order"), REFUND),
}
LAYOUT = Layout(
    times="timestamp originalTimestamp receivedAt",
    ids="messageId userId anonymousId previousId context.sessionId properties.order_id "
    "properties.refund_id",
    amounts="properties.revenue properties.total properties.value",
    texts="type event context.page.url context.page.search context.page.referrer "
    "context.campaign.source context.campaign.medium context.campaign.name context.campaign.id "
    "properties.url properties.search properties.referrer properties.currency "
    "context.location.country context.device.type context.userAgent",
    nested="context context.page context.campaign properties properties.products",
    implied="properties",
    aliases={"id": "messageId"},
)
TRAITS = {
    "country": ("context.location.country",),
    "device": ("context.userAgent", "context.device.type"),
}
_TYPES = ("page", "screen", "track", "identify", "alias", "group")


class _Page(msgspec.Struct, gc=False):
    url: str | None = None
    search: str | None = None
    referrer: str | None = None


class _Campaign(msgspec.Struct, gc=False):
    source: Scalar = None
    medium: Scalar = None
    name: Scalar = None
    id: Scalar = None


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


class _Batch(msgspec.Struct, gc=False):
    batch: list[msgspec.Raw]


_batch = msgspec.json.Decoder(_Batch).decode
_NO_CONTEXT, _NO_PAGE = _Context(), _Page()
_message = msgspec.json.Decoder(_Message).decode
_properties = msgspec.json.Decoder(dict[str, Any] | None).decode
_page = msgspec.json.Decoder(_Page | None).decode


def convert(record: bytes, builder: EventBuilder) -> list[Fields]:
    message = parsed(_message, record)
    type_ = message.type if message.type in _TYPES else _type(message.type)
    user_id, device_id = message.user_id, message.anonymous_id
    if not device_id and user_id in (None, "") and device_id in (None, ""):
        raise missing("anonymousId or userId")
    kind = builder.meaning_of((type_ == "track" and message.event) or type_)
    context = message.context or _NO_CONTEXT
    is_view = type_ == "page" or type_ == "screen"
    if is_view and (page := context.page) and page.referrer and not page.search:
        is_view = not stays_on_site(page.url or "", page.referrer)
    if kind == SKIP or not (kind or is_view or user_id):
        return []
    stamp = message.timestamp or message.original_timestamp or message.received_at
    user, device = visitor(user_id, "userId", NO_USER), visitor(device_id, "anonymousId")
    seen = Seen(user, device, moment(stamp, "timestamp", builder.zone))
    events = builder.login(seen)
    if type_ == "alias":
        events += builder.login(
            Seen(user, visitor(message.previous_id, "previousId", NO_USER), seen.time)
        )
    if kind in PAYMENTS:
        events.append(_payment(message, kind, seen, builder))
    if is_view or kind in TOUCHES:
        session = identifier(context.session_id, "context.sessionId")
        events += builder.touch(kind, seen, _viewed(message, context), session, type_ == "page")
    return events


def _type(written: str | None) -> str:
    if not written:
        raise missing("type")
    if written.lower() not in _TYPES:
        raise unusable("type", written, f"use one of {', '.join(_TYPES)}, or check --format")
    return written.lower()


def complete(row: dict[str, Any]) -> None:
    """A warehouse has a table for each type, and no column for it."""
    signs = {
        "track": row.get("event"),
        "alias": row.get("previousId"),
        "page": found_at(row, "properties.url") or found_at(row, "context.page.url"),
        "identify": row.get("userId"),
    }
    row.setdefault("type", next(filter(signs.__getitem__, signs), None))


def unbatched(record: bytes) -> list[bytes]:
    """The messages of a batch; none if the record is anything else."""
    with suppress(Rejected):
        messages = list(map(bytes, parsed(_batch, record).batch))
        return [] if any(map(_is_batch, messages)) else messages
    return []


def _is_batch(message: bytes) -> bool:
    return "batch" in (parsed(_properties, message) or ())


def _viewed(message: _Message, context: _Context) -> Page:
    page = context.page or parsed(_page, message.properties, "properties") or _NO_PAGE
    url = page.url or ""
    if page.search and "?" not in url:  # `url` is the page's canonical one, if it has one
        url += "?" + page.search.removeprefix("?")
    referrer = None if page.referrer == "$direct" else page.referrer  # RudderStack's "none"
    if (tags := context.campaign) is None:
        return Page(url, referrer)
    source, medium, name = str(tags.source or ""), str(tags.medium or ""), str(tags.name or "")
    return Page(url, referrer, source, medium, name, "", str(tags.id or ""))


def _payment(message: _Message, kind: str, seen: Seen, builder: EventBuilder) -> Fields:
    given = parsed(_properties, message.properties, "properties") or {}
    value, products = amount(given, "revenue", "total", "value"), given.get("products")
    if value is None and kind == REFUND and products:
        value = worth(products, "properties.products")
    id_ = identifier(given.get("order_id", given.get("orderId")), "properties.order_id")
    order = Order(id_, value, identifier(given.get("currency"), "properties.currency"))
    record_id = identifier(given.get("refund_id") or message.message_id, "messageId")
    event = builder.payment(seen, order, record_id, "properties.order_id")
    # `total` has tax and shipping in it, and the order's `revenue` has not.
    if kind == REFUND and value and products and amount(given, "revenue") is None:
        with suppress(Rejected):
            event.value = min(value, worth(products, "properties.products") or value)
    return event
