"""What all formats share: visits, orders and logins as events with ids that never vary.

The engine keeps the earliest of the events that share an id. That alone makes one visit one touch
and one order one conversion, in any order of arrival and with no state here.
"""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec
from xxhash import xxh3_128_hexdigest

from touchline.models.journeys import HOUR
from touchline.streamer.events.event import VISIT_GAP
from touchline.streamer.events.fields import Fields
from touchline.streamer.events.times import format_time
from touchline.streamer.formats.campaigns import Campaign
from touchline.streamer.formats.channels import Channels, Page
from touchline.streamer.formats.reading import missing
from touchline.streamer.settings import Settings

CONVERSION, REFUND = "conversion", "refund"
_FEATURES = ("source", "medium", "referrer")

_encode = msgspec.json.Encoder().encode


class Seen(msgspec.Struct, gc=False):
    """Who a record is about, and when. Either id may be ""."""

    user: str
    device: str
    time: int


class Order(NamedTuple):
    id: str
    value: float | None
    currency: str


class EventBuilder:
    def __init__(
        self, settings: Settings, conversion: str, refund: str, campaigns: Iterable[Campaign] = ()
    ) -> None:
        """`conversion` and `refund` are the format's own names for those events."""
        self._channels = Channels(settings, campaigns)
        self._features = [name for name in _FEATURES if name in settings.features]
        self._types = {
            name.lower(): CONVERSION for name in settings.conversion_events or [conversion]
        }
        self._types |= {name.lower(): REFUND for name in settings.refund_events or [refund]}

    def type_of(self, event_name: str | None) -> str | None:
        """Return CONVERSION or REFUND if the event's name is one of theirs, and otherwise None."""
        return self._types.get(event_name.strip().lower()) if event_name else None

    def visit(self, seen: Seen, page: Page, session: str, may_be_direct: bool) -> list[Fields]:
        # The visit's id comes from the device, so that logging in does not start a new visit.
        visitor = seen.device or seen.user
        arrival = self._channels.arrival(page) if visitor else None
        if arrival is None or not (may_be_direct or any(arrival[1:])):
            return []
        # A single-page app loses the tags after the landing page, but keeps the referrer.
        tags = arrival[1:4] if arrival.is_tagged else None
        visit = session or (seen.time // VISIT_GAP, arrival.referrer, tags)
        touch = _event("click", _digest("visit", visitor, visit), seen)
        if not session:  # the engine joins a visit's parts
            touch.visit_id = _digest(visitor, arrival.referrer)[:12]
            touch.visit_id += f"/{_digest(tags)[:8]}" if tags else ""
        touch.channel, touch.campaign = arrival.channel, arrival.campaign or None
        if self._features:
            features = {name: getattr(arrival, name) for name in self._features}
            touch.features = msgspec.Raw(_encode(features))
        return [touch]


def login(seen: Seen) -> list[Fields]:
    if not (seen.user and seen.device) or seen.user == seen.device:
        return []
    # By the hour, so that a login after an erasure is not taken for a repeat.
    link = _event("identify", _digest("login", seen.user, seen.device, seen.time // HOUR), seen)
    link.anonymous_id = seen.device
    return [link]


def payment(type_: str, seen: Seen, order: Order, record_id: str, id_field: str) -> Fields:
    """A conversion or a refund. `id_field` is where the format keeps an order's id."""
    if type_ == REFUND and not order.id:
        raise missing(id_field)
    own_id = _digest(type_, order.id, record_id or (seen.user, seen.device, seen.time, order.value))
    event = _event(type_, own_id if type_ == REFUND else order.id or own_id, seen)
    # A buyer who refused cookies has no id, but the order still counts.
    event.user_id = event.user_id or _digest("buyer", order.id or own_id)
    event.value, event.currency = order.value, order.currency or None
    event.order_id = order.id or None
    if type_ == REFUND:
        event.conversion_id = order.id
    return event


def _event(type_: str, event_id: str, seen: Seen) -> Fields:
    return Fields(event_id, seen.user or seen.device, type_, format_time(seen.time))


def _digest(*parts: object) -> str:
    return xxh3_128_hexdigest(_encode(parts))
