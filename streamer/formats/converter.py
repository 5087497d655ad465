"""The formats by name, and what files and `ingest` both do around them."""

from collections.abc import Iterable

from touchline.streamer.events.event import Rejected
from touchline.streamer.events.fields import MAX_RECORD_BYTES, Fields
from touchline.streamer.formats import ga4, segment, snowplow
from touchline.streamer.formats.campaigns import Campaign
from touchline.streamer.formats.event_builder import EventBuilder
from touchline.streamer.settings import Settings

FORMATS = {"segment": segment, "snowplow": snowplow, "ga4": ga4}
_REMEMBERED_LINKS = 100_000


class Converter:
    def __init__(self, settings: Settings, campaigns: Iterable[Campaign] = ()) -> None:
        module = FORMATS[settings.format]
        self._convert = module.convert
        self._builder = EventBuilder(
            settings, module.CONVERSION_EVENT, module.REFUND_EVENT, campaigns
        )
        self._links: dict[object, str] = {}

    def convert(self, record: bytes) -> list[Fields]:
        """Return a record's events, leaving out links that were already seen. Raises Rejected."""
        if len(record) > MAX_RECORD_BYTES:
            raise Rejected("too_large", "the record is over 512 KiB; send one event per record")
        events = self._convert(record, self._builder)
        return events and [e for e in events if e.type != "identify" or self._is_earliest(e)]

    def _is_earliest(self, link: Fields) -> bool:
        """Whether no copy of this link seen so far is as early. Only the earliest one counts."""
        time = str(link.timestamp).removesuffix("Z")  # so that a whole second sorts first
        if self._links.get(link.event_id, "~") <= time:
            return False
        if len(self._links) >= _REMEMBERED_LINKS:
            self._links.clear()
        self._links[link.event_id] = time
        return True
