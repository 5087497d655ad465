"""What all formats share: visits, orders and logins as events with ids that never vary.

Of the events that share an id, the engine keeps the one with the highest priority, and then the
earliest. That alone makes one visit one touch and one order one conversion, however they arrive.
"""

from collections.abc import Iterable, Mapping
from datetime import UTC
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import msgspec
from xxhash import xxh3_128_hexdigest

from touchline.models.journeys import HOUR
from touchline.streamer.events.event import VISIT_GAP
from touchline.streamer.events.fields import MAX_TEXT, Fields
from touchline.streamer.events.times import LEAST_MICROSECONDS, LEAST_NANOSECONDS, format_time
from touchline.streamer.formats.campaigns import Campaign
from touchline.streamer.formats.channels import REFERRER, Arrival, Channels, Page
from touchline.streamer.formats.meanings import CLICK, CONVERSION, IMPRESSION, REFUND, meanings_of
from touchline.streamer.formats.reading import missing, plain
from touchline.streamer.settings import Settings

TOUCHES, PAYMENTS = (CLICK, IMPRESSION), (CONVERSION, REFUND)
_FEATURES = ("source", "medium", "referrer")
_CACHED_NAMES, _REMEMBERED = 4096, 100_000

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
        self, settings: Settings, meanings: Mapping[str, str], campaigns: Iterable[Campaign] = ()
    ) -> None:
        """`meanings` has the format's own names for conversions and refunds."""
        self.event_name = ""  # the last that was asked about
        # Trackers write UTC, whatever the `timezone` setting says.
        usual = settings.timezone if settings.format == "flat" else None
        self.zone = ZoneInfo(zone) if (zone := settings.source.timezone or usual) else UTC
        self._channels = Channels(settings, campaigns)
        self._features = [name for name in _FEATURES if name in settings.features]
        self._known = meanings_of(settings, meanings, has_orders=settings.format != "flat")
        self._meanings: dict[str, str | None] = {}
        self._sent: dict[object, tuple[int, int]] = {}  # a visit's or link's evidence and time

    def meaning_of(self, event_name: str) -> str | None:
        """CLICK, IMPRESSION, CONVERSION, REFUND or SKIP; None if the format is to decide."""
        self.event_name = event_name
        try:
            return self._meanings[event_name]
        except KeyError:
            known = self._known.get(plain(event_name[:MAX_TEXT]))
            meaning = known.type if known else None
            if len(self._meanings) < _CACHED_NAMES and len(event_name) <= MAX_TEXT:
                self._meanings[event_name] = meaning
            return meaning

    def forget(self) -> None:
        """From now on, make events that repeat earlier ones too."""
        self._sent.clear()

    def login(self, seen: Seen) -> list[Fields]:
        user, device = seen.user, seen.device
        if not (user and device) or user == device:
            return []
        # By the hour, so that a login after an erasure is not taken for a repeat.
        if self._repeats(name := ("login", user, device, seen.time // HOUR), 0, seen.time):
            return []
        link = _event("identify", _digest(name), seen)
        link.anonymous_id = device
        return [link]

    def touch(
        self, meaning: str | None, seen: Seen, page: Page, session: str, may_be_direct: bool
    ) -> list[Fields]:
        """An impression if that is the `meaning`, and otherwise the click that began a visit."""
        # The visit's id comes from the device, so that logging in does not start a new visit.
        visitor = seen.device or seen.user
        if visitor and meaning == IMPRESSION:
            return self._impression(seen, page, visitor)
        arrival = self._channels.arrival(page, bool(session)) if visitor else None
        if arrival is None or not (may_be_direct or arrival.evidence or meaning == CLICK):
            return []
        # A single-page app loses the tags after the landing page, but keeps the referrer.
        tags = arrival.naming_tags
        visit = session or (seen.time // VISIT_GAP, arrival.referrer, tags)
        if self._repeats(name := ("visit", visitor, visit), arrival.evidence, seen.time):
            return []
        touch = self._touch(CLICK, _digest(name), seen, arrival)
        touch.priority = arrival.evidence or None
        if not session:  # the engine joins a visit's parts
            touch.visit_id = _digest((visitor, arrival.referrer))[:12]
            if tags or arrival.evidence > REFERRER:
                touch.visit_id += _tags_digest(tags or arrival[1:3])
        return [touch]

    def payment(self, seen: Seen, order: Order, record_id: object, id_field: str) -> Fields:
        """A conversion or a refund, as the name that was last asked about means.

        `id_field` is where the format keeps an order's id.
        """
        type_, name, is_main = self._known[plain(self.event_name[:MAX_TEXT])]
        if type_ == REFUND and not order.id:
            raise missing(id_field)
        own = type_, order.id, record_id or (seen.user, seen.device, seen.time, order.value)
        # One order's id may stand on conversions of several names.
        own_id = _digest(own if is_main else (*own, name))
        order_id = order.id and (order.id if is_main else _digest((name, order.id)))
        event = _event(type_, own_id if type_ == REFUND else order_id or own_id, seen)
        # A buyer who refused cookies has no id, but the order still counts.
        event.user_id = event.user_id or _digest(("buyer", order.id or own_id))
        event.value, event.currency = order.value, order.currency or None
        event.order_id, event.timestamp = order.id or None, format_time(seen.time)
        event.conversion_name = name
        if type_ == REFUND:
            event.conversion_id = order_id
        return event

    def _repeats(self, name: object, evidence: int, time: int) -> bool:
        """Whether a copy that is as strong and as early was made. The engine would drop this."""
        sent = self._sent.get(name)
        if sent is not None and sent[0] >= evidence and sent[1] <= time:
            return True
        if len(self._sent) >= _REMEMBERED:
            self.forget()
        self._sent[name] = evidence, time
        return False

    def _impression(self, seen: Seen, page: Page, visitor: str) -> list[Fields]:
        """It may be on any page, and is never part of a visit."""
        arrival = self._channels.arrival(page) or self._channels.arrival(Page())
        assert arrival is not None
        id_ = _digest((IMPRESSION, visitor, seen.time, page.url, page.source, page.campaign))
        return [self._touch(IMPRESSION, id_, seen, arrival)]

    def _touch(self, type_: str, event_id: str, seen: Seen, arrival: Arrival) -> Fields:
        touch = _event(type_, event_id, seen)
        touch.channel, touch.campaign = arrival.channel, arrival.campaign or None
        if self._features:
            features = {name: getattr(arrival, name) for name in self._features}
            touch.features = msgspec.Raw(_encode(features))
        return touch


def _event(type_: str, event_id: str, seen: Seen) -> Fields:
    # A number saves writing and parsing a time, but a small one would be taken for seconds.
    time = seen.time
    timestamp = time if LEAST_MICROSECONDS <= time < LEAST_NANOSECONDS else format_time(time)
    return Fields(event_id, seen.user or seen.device, type_, timestamp)


@lru_cache(_CACHED_NAMES)
def _tags_digest(tags: tuple[object, ...]) -> str:
    return "/" + _digest((tags,))[:8]


def _digest(parts: tuple[object, ...]) -> str:
    return xxh3_128_hexdigest(_encode(parts))
