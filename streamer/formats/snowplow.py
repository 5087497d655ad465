"""Snowplow's enriched events, as TSV or as JSON with the same names."""

from collections.abc import Iterator
from typing import Any

import msgspec

from touchline.streamer.events.event import Rejected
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
from touchline.streamer.formats.reading import amount, identifier, missing, parsed, utc_time

CONVERSION_EVENT, REFUND_EVENT = "transaction", "refund"
_WIDTH = 131
_PLACES = {
    "collector_tstamp": 3,
    "event": 5,
    "event_id": 6,
    "user_id": 12,
    "domain_userid": 15,
    "page_url": 29,
    "page_referrer": 31,
    "refr_medium": 44,
    "mkt_medium": 47,
    "mkt_source": 48,
    "mkt_campaign": 51,
    "contexts": 52,
    "se_action": 54,
    "se_value": 57,
    "unstruct_event": 58,
    "tr_orderid": 59,
    "tr_total": 61,
    "tr_currency": 108,
    "mkt_clickid": 116,
    "mkt_network": 117,
    "domain_sessionid": 123,
    "derived_tstamp": 124,
    "event_name": 126,
}
_PAGE = ("page_url", "page_referrer", "mkt_source", "mkt_medium", "mkt_campaign")
_CLICK_IDS = {"": "gclid", "google": "gclid", "microsoft": "msclkid", "doubleclick": "dclid"}
_ECOMMERCE = "com_snowplowanalytics_snowplow_ecommerce_"
_ACTION = "snowplow_ecommerce_action"

Row = dict[str, Any]

_object = msgspec.json.Decoder(Row).decode


def convert(record: bytes, builder: EventBuilder) -> list[Fields]:
    row = parsed(_object, record) if record.lstrip(b" \r\n")[:1] == b"{" else _cells(record)
    name = _text(row, "event_name") or _text(row, "event")
    if not name:
        raise missing("event_name")
    if name == "event_name":  # a header
        return []
    field = "derived_tstamp" if row.get("derived_tstamp") else "collector_tstamp"
    time = utc_time(_text(row, field), field)
    seen = Seen(_id(row, "user_id"), _id(row, "domain_userid"), time)
    events = login(seen)
    if name == "page_view" and row.get("refr_medium") != "internal":
        url, referrer, source, medium, campaign = (_text(row, field) for field in _PAGE)
        page = Page(url, referrer, source, medium, campaign)
        if row.get("mkt_clickid"):
            page.click_id = _CLICK_IDS.get(_text(row, "mkt_network").lower(), "")
        events += builder.visit(seen, page, _id(row, "domain_sessionid"), True)
    elif name == _ACTION:
        # A failed payment has a transaction entity too, so the action's type comes first.
        given = _data(row, "unstruct_event").get("type")
        name = str(given or next((n for n in ("refund", "transaction") if _entity(row, n)), ""))
    elif row.get("event") == "struct":
        name = _text(row, "se_action")
    if kind := builder.type_of(name):
        events.append(
            payment(kind, seen, _order(row, kind), _id(row, "event_id"), "transaction_id")
        )
    return events


def _cells(record: bytes) -> Row:
    cells = record.decode(errors="replace").split("\t")
    if not _PLACES["event_name"] < len(cells) <= _WIDTH:  # editors trim empty fields off the end
        problem = (
            f"the record has {len(cells)} tab-separated fields; an enriched event has {_WIDTH}"
        )
        raise Rejected("malformed", problem)
    return {name: cells[place] for name, place in _PLACES.items()}


def _order(row: Row, kind: str) -> Order:
    entity = _entity(row, "refund" if kind == REFUND else "transaction")
    given = row | _data(row, "unstruct_event") | entity
    values = ("revenue", "total", "value", "tr_total", "se_value")
    return Order(
        _id(given, "transaction_id") or _id(given, "order_id") or _id(given, "tr_orderid"),
        amount(given, "refund_amount", *values) if kind == REFUND else amount(given, *values),
        _id(given, "currency") or _id(given, "tr_currency"),
    )


def _entity(row: Row, name: str) -> Row:
    return _data(row, "contexts", f"{_ECOMMERCE}{name}_")


def _data(row: Row, field: str, schema: str = "") -> Row:
    """The first object in `field` whose schema's name starts with `schema`."""
    found = (data for name, data in _described(row, field) if name.startswith(schema))
    return next((data for data in found if isinstance(data, dict)), {})


def _described(row: Row, field: str) -> Iterator[tuple[str, object]]:
    """Self-describing data, whether in `field` itself or in a column for each schema."""
    for column, cell in row.items():
        if cell and column.startswith(field):
            if isinstance(cell, str) and column == field:
                cell = parsed(_object, cell, field)
            if isinstance(cell, dict) and column == field:
                cell = cell.get("data")
            for item in cell if isinstance(cell, list) else [cell]:
                if column != field:
                    yield column.removeprefix(f"{field}_"), item
                elif isinstance(item, dict):
                    schema = str(item.get("schema")).removeprefix("iglu:")
                    yield schema.replace(".", "_").replace("/", "_"), item.get("data")


def _text(row: Row, field: str) -> str:
    return str(row.get(field) or "")


def _id(row: Row, field: str) -> str:
    return identifier(row.get(field), field)
