"""Rows of GA4's BigQuery export.

`traffic_source` is never read: it is the user's first source ever, not this visit's.
"""

from functools import lru_cache
from typing import Any

import msgspec

from touchline.streamer.events.fields import Fields
from touchline.streamer.formats.channels import LastClick, Page, stays_on_site
from touchline.streamer.formats.event_builder import (
    PAYMENTS,
    TOUCHES,
    EventBuilder,
    Order,
    Seen,
)
from touchline.streamer.formats.layout import Layout
from touchline.streamer.formats.meanings import CONVERSION, REFUND, SKIP
from touchline.streamer.formats.platforms import AD_CHANNELS
from touchline.streamer.formats.reading import (
    NO_USER,
    Scalar,
    amount,
    identifier,
    missing,
    moment,
    parsed,
    visitor,
    worth,
)
from touchline.streamer.formats.tags import Tags, tags_of

MEANINGS = {"purchase": CONVERSION, "refund": REFUND}
_LAST = "session_traffic_source_last_click"
LAYOUT = Layout(
    times="event_timestamp",
    ids="user_id user_pseudo_id event_params.ga_session_id ecommerce.transaction_id "
    f"collected_traffic_source.manual_campaign_id {_LAST}.google_ads_campaign.campaign_id",
    amounts="ecommerce.purchase_revenue ecommerce.refund_value event_params.value",
    texts="event_name event_params.page_location event_params.page_referrer event_params.currency "
    "event_params.ignore_referrer event_params.ga_session_number event_params.source "
    "event_params.medium event_params.campaign collected_traffic_source.manual_source "
    "collected_traffic_source.manual_medium collected_traffic_source.manual_campaign_name "
    "collected_traffic_source.gclid collected_traffic_source.dclid "
    f"{_LAST}.google_ads_campaign.campaign_name "
    f"{_LAST}.cross_channel_campaign.default_channel_group geo.country device.category",
    nested=f"geo device event_params collected_traffic_source {_LAST} ecommerce items",
    implied="event_params collected_traffic_source ecommerce",
)
TRAITS = {"country": ("geo.country",), "device": ("device.category",)}
_TAG_PARAMETERS = ("source", "medium", "campaign", "gclid", "dclid", "campaign_id")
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
    manual_campaign_id: Scalar = None


class _Campaign(msgspec.Struct, frozen=True, gc=False):
    source: str | None = None
    medium: str | None = None
    campaign_name: str | None = None
    campaign_id: Scalar = None
    default_channel_group: str | None = None


class _LastClick(msgspec.Struct, frozen=True, gc=False):
    manual_campaign: _Campaign | None = None
    google_ads_campaign: _Campaign | None = None
    cross_channel_campaign: _Campaign | None = None


class _Row(msgspec.Struct, gc=False):
    event_name: str | None = None
    event_timestamp: Scalar = None
    user_id: Scalar = None
    user_pseudo_id: str | int | None = None  # as a float, it would have lost digits
    event_params: list[_Parameter] | dict[str, Scalar] | None = None
    collected_traffic_source: _Collected | None = None
    session_traffic_source_last_click: _LastClick | None = None
    ecommerce: msgspec.Raw = msgspec.Raw(b"null")
    items: msgspec.Raw = msgspec.Raw(b"null")  # needed only for a refund with no value


_NO_CAMPAIGN = _Campaign()
_sale = msgspec.json.Decoder(dict[str, Any] | None).decode
_items = msgspec.json.Decoder(list[Any] | None).decode
_row = msgspec.json.Decoder(_Row).decode


def convert(record: bytes, builder: EventBuilder) -> list[Fields]:
    row = parsed(_row, record)
    if not row.event_name:
        raise missing("event_name")
    if not row.event_timestamp:
        raise missing("event_timestamp")
    kind, is_view = builder.meaning_of(row.event_name), row.event_name in _ARRIVALS
    given = _parameters(row) if kind or is_view else {}
    if is_view and (referrer := given.get("page_referrer")):
        is_view = not stays_on_site(str(given.get("page_location")), str(referrer))
    if kind == SKIP or not (kind or is_view or row.user_id):
        return []
    seen = Seen(
        visitor(row.user_id, "user_id", NO_USER),
        visitor(row.user_pseudo_id, "user_pseudo_id"),
        moment(row.event_timestamp, "event_timestamp", builder.zone),
    )
    events = builder.login(seen)
    if is_view or kind in TOUCHES:
        page, session = _viewed(row, given), identifier(given.get("ga_session_id"), "ga_session_id")
        events += builder.touch(kind, seen, page, session, row.event_name == "page_view")
    if kind in PAYMENTS:
        sale = parsed(_sale, row.ecommerce, "ecommerce") or {}
        ids = (identifier(each.get("transaction_id"), "transaction_id") for each in (sale, given))
        order = Order(
            next(filter(None, ids), ""),
            amount(given | sale, "refund_value" if kind == REFUND else "purchase_revenue", "value"),
            identifier(given.get("currency"), "currency"),
        )
        if kind == REFUND and order.value is None and (items := parsed(_items, row.items, "items")):
            order = order._replace(value=worth(items, "items"))
        events.append(builder.payment(seen, order, "", "ecommerce.transaction_id"))
    return events


def _parameters(row: _Row) -> dict[str, Any]:
    if isinstance(row.event_params, dict):
        return row.event_params
    return {
        each.key: value.string_value or _number(value)
        for each in row.event_params or ()
        if (value := each.value)
    }


def _number(value: _Value) -> Scalar:
    if value.int_value is not None:
        return value.int_value
    return value.float_value if value.double_value is None else value.double_value


def _viewed(row: _Row, given: dict[str, Any]) -> Page:
    page = Page(str(given.get("page_location") or ""), str(given.get("page_referrer") or ""))
    page.is_internal = given.get("ignore_referrer") == "true"
    tags = row.collected_traffic_source
    # Exports from before 2023 have the tags only among the parameters.
    if tags is None and not given.keys().isdisjoint(_TAG_PARAMETERS):
        tags = _Collected(*(str(given.get(name) or "") for name in _TAG_PARAMETERS))
    if tags is not None:
        page.source, page.medium = tags.manual_source, tags.manual_medium
        page.campaign, page.campaign_id = (
            tags.manual_campaign_name,
            str(tags.manual_campaign_id or ""),
        )
        page.click_id = "gclid" if tags.gclid else "dclid" if tags.dclid else ""
    if credited := row.session_traffic_source_last_click:
        page.last_click = _last_click(credited, given.get("ga_session_number") in (1, "1"))
    return page


@lru_cache(maxsize=1024)
def _last_click(credited: _LastClick, is_first_session: bool) -> LastClick | None:
    overall = credited.cross_channel_campaign or credited.manual_campaign or _NO_CAMPAIGN
    tags, channel = _tags(overall), ""
    if any(ad := _tags(credited.google_ads_campaign or _NO_CAMPAIGN)):
        tags = ad._replace(source="google", medium="cpc")
        channel = overall.default_channel_group or ""
    channel = channel if channel in AD_CHANNELS else ""
    return LastClick(tags, channel, is_first_session) if tags.source else None


def _tags(campaign: _Campaign) -> Tags:
    given = campaign.source, campaign.medium, campaign.campaign_name, campaign.campaign_id
    return tags_of(Tags(*(str(tag or "") for tag in given)), ())
