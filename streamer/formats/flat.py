"""Any log with one flat row for each event, under the user's own names for columns and events."""

import msgspec

from touchline.streamer.events.fields import Fields
from touchline.streamer.formats.channels import Page
from touchline.streamer.formats.event_builder import (
    PAYMENTS,
    TOUCHES,
    EventBuilder,
    Order,
    Seen,
)
from touchline.streamer.formats.layout import Layout, Row
from touchline.streamer.formats.meanings import CLICK, CONVERSION, IMPRESSION, REFUND, SKIP
from touchline.streamer.formats.reading import (
    amount,
    identifier,
    missing,
    moment,
    parsed,
    plain,
    visitor,
)

MEANINGS = {"conversion": CONVERSION, "purchase": CONVERSION, "refund": REFUND}
LAYOUT = Layout(
    times="timestamp",
    ids="event_id user_id anonymous_id session_id order_id campaign_id",
    amounts="value",
    texts="event url referrer source medium campaign currency country device",
    nested="",
    aliases={
        **dict.fromkeys(("event_name", "type"), "event"),
        **dict.fromkeys(("page_location", "page_url"), "url"),
        **{f"utm_{tag}": tag for tag in ("source", "medium", "campaign")},
        "utm_id": "campaign_id",
        "page_referrer": "referrer",
        "event_timestamp": "timestamp",
        "user_pseudo_id": "anonymous_id",
        "transaction_id": "order_id",
        "revenue": "value",
    },
)
TRAITS = {"country": ("country",), "device": ("device",)}
_TOUCHES = {"pageview": CLICK, "page": CLICK, "click": CLICK, "impression": IMPRESSION}
_OF_A_PAGE = ("url", "referrer", "source", "medium", "campaign")

_object = msgspec.json.Decoder(Row).decode


def convert(record: bytes, builder: EventBuilder) -> list[Fields]:
    row = LAYOUT.nest(parsed(_object, record))
    if not (name := str(row.get("event", ""))):
        raise missing("event")
    kind = builder.meaning_of(name) or _TOUCHES.get(plain(name))
    if kind == SKIP:
        return []

    def id_(field: str) -> str:
        return identifier(row.get(field), field)

    user, device = (visitor(row.get(field), field) for field in ("user_id", "anonymous_id"))
    seen = Seen(user, device, moment(str(row.get("timestamp", "")), "timestamp", builder.zone))
    events = builder.login(seen)
    if kind in TOUCHES:
        if not (user or device):
            raise missing("user_id or anonymous_id")
        url, referrer, source, medium, campaign = (str(row.get(each, "")) for each in _OF_A_PAGE)
        page = Page(url, referrer, source, medium, campaign, campaign_id=id_("campaign_id"))
        events += builder.touch(kind, seen, page, id_("session_id"), True)
    elif kind in PAYMENTS:
        order = Order(id_("order_id"), amount(row, "value"), id_("currency"))
        events.append(builder.payment(seen, order, id_("event_id"), "order_id"))
    return events
