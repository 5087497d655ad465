"""Snowplow's enriched events, as TSV or as JSON with the same names."""

from collections.abc import Iterator
from typing import Any

import msgspec

from touchline.streamer.events.fields import Fields
from touchline.streamer.formats.channels import Page, stays_on_site
from touchline.streamer.formats.enriched import cells_of, is_json, places_of
from touchline.streamer.formats.event_builder import (
    PAYMENTS,
    TOUCHES,
    EventBuilder,
    Order,
    Seen,
)
from touchline.streamer.formats.layout import Layout
from touchline.streamer.formats.meanings import CONVERSION, REFUND, SKIP
from touchline.streamer.formats.reading import (
    NO_USER,
    amount,
    identifier,
    missing,
    moment,
    parsed,
    visitor,
)

MEANINGS = {"transaction": CONVERSION, "refund": REFUND}
LAYOUT = Layout(
    times="derived_tstamp collector_tstamp",
    ids="event_id user_id domain_userid domain_sessionid tr_orderid",
    amounts="tr_total se_value",
    texts="event event_name page_url page_referrer refr_medium mkt_source mkt_medium mkt_campaign "
    "mkt_clickid mkt_network se_action tr_currency geo_country dvce_type useragent",
    nested="contexts unstruct_event",
    families=("contexts_", "unstruct_event_"),
)
TRAITS = {"country": ("geo_country",), "device": ("dvce_type", "useragent")}
_READ = places_of(set(LAYOUT.paths).difference(*TRAITS.values()))
_PAGE = ("page_url", "page_referrer", "mkt_source", "mkt_medium", "mkt_campaign")
_CLICK_IDS = {"": "gclid", "google": "gclid", "microsoft": "msclkid", "doubleclick": "dclid"}
_ECOMMERCE = "com_snowplowanalytics_snowplow_ecommerce_"
_ACTION = "snowplow_ecommerce_action"

Row = dict[str, Any]

_json = msgspec.json.Decoder().decode
_object = msgspec.json.Decoder(Row).decode


def convert(record: bytes, builder: EventBuilder) -> list[Fields]:
    row = parsed(_object, record) if is_json(record) else cells_of(record, _READ)
    get = row.get
    name = str(get("event_name") or get("event") or "")
    if not name:
        raise missing("event_name")
    if name == "event_name":  # a header
        builder.event_name = "(header)"
        return []
    field = "derived_tstamp" if get("derived_tstamp") else "collector_tstamp"
    if not (stamp := get(field)):
        raise missing(field)
    is_view = name == "page_view" and not stays_on_site(
        str(get("page_url")), str(get("page_referrer"))
    )
    if name == _ACTION:
        # A failed payment has a transaction entity too, so the action's type comes first.
        given = _data(row, "unstruct_event").get("type")
        name = str(given or next((n for n in ("refund", "transaction") if _entity(row, n)), name))
    elif get("event") == "struct":
        name = _text(row, "se_action")
    kind, user_id = builder.meaning_of(name), get("user_id")
    if kind == SKIP or not (kind or is_view or user_id):
        return []
    user = visitor(user_id, "user_id", NO_USER)
    device = visitor(get("domain_userid"), "domain_userid")
    seen = Seen(user, device, moment(str(stamp), field, builder.zone))
    events = builder.login(seen)
    if is_view or kind in TOUCHES:
        events += builder.touch(kind, seen, _viewed(row), _id(row, "domain_sessionid"), True)
    if kind in PAYMENTS:
        events.append(
            builder.payment(seen, _order(row, kind), _id(row, "event_id"), "transaction_id")
        )
    return events


def _viewed(row: Row) -> Page:
    url, referrer, source, medium, campaign = [str(row.get(field) or "") for field in _PAGE]
    page = Page(url, referrer, source, medium, campaign)
    page.is_internal = row.get("refr_medium") == "internal"
    if row.get("mkt_clickid"):
        page.click_id = _CLICK_IDS.get(_text(row, "mkt_network").lower(), "")
    return page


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
    for name, data in _described(row, field):
        if isinstance(data, dict) and name.startswith(schema):
            return data
    return {}


def _described(row: Row, field: str) -> Iterator[tuple[str, object]]:
    """Self-describing data, whether in `field` itself or in a column for each schema."""
    for column, cell in row.items():
        if column.startswith(field) and cell:
            if isinstance(cell, str) and (column == field or cell.lstrip().startswith(("{", "["))):
                cell = parsed(_json, cell, column)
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
