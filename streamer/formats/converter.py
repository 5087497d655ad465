"""The formats by name, and what files and `ingest` both do around them."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import msgspec

from touchline.streamer.events.event import Rejected
from touchline.streamer.events.fields import MAX_RECORD_BYTES, Fields
from touchline.streamer.formats import ga4, segment, snowplow
from touchline.streamer.formats.campaigns import Campaign
from touchline.streamer.formats.description import Description
from touchline.streamer.formats.enriched import PLACES, cells_of, is_json
from touchline.streamer.formats.event_builder import EventBuilder
from touchline.streamer.formats.layout import Row
from touchline.streamer.formats.reading import parsed
from touchline.streamer.settings import Settings

# Each has MEANINGS, LAYOUT and `convert`, and may have `complete` and `unbatched`.
FORMATS = {"segment": segment, "snowplow": snowplow, "ga4": ga4}
NOT_KEPT = "(not kept)"
_REMEMBERED, _MOST_NAMES = 100_000, 1000

_object = msgspec.json.Decoder(dict[str, Any]).decode


class Converter:
    def __init__(self, settings: Settings, campaigns: Iterable[Campaign] = ()) -> None:
        self.skipped = Counter[str]()  # records that gave no event, by their event's name
        self._format = FORMATS[settings.format]
        self._convert = self._format.convert
        self._unbatched = getattr(self._format, "unbatched", None)
        self._builder = EventBuilder(settings, self._format.MEANINGS, campaigns)
        self._description = Description(settings, self._format.LAYOUT)
        self._is_described = self._description.says_anything
        self._sent: dict[object, tuple[Any, Any]] = {}  # by id, a copy's priority and time

    def convert(self, record: bytes, is_row: bool = False) -> list[Fields]:
        """Return a record's events, less those that repeat earlier ones. Raises Rejected.

        `is_row` says that it is a row of a table, with the table's names for its fields.
        """
        if len(record) > MAX_RECORD_BYTES:
            raise Rejected("too_large", "the record is over 512 KiB; send one event per record")
        if self._unbatched and b'"batch"' in record and (messages := self._unbatched(record)):
            events = [event for message in messages for event in self._events(message, False) or ()]
        elif (found := self._events(record, is_row)) is None:
            self.skipped[NOT_KEPT] += 1
            return []
        else:
            events = found
        if events := events and list(filter(self._is_news, events)):
            return events
        name, skipped = self._builder.event_name, self.skipped
        skipped[name if name in skipped or len(skipped) < _MOST_NAMES else "(other)"] += 1
        return events

    def forget(self) -> None:
        """Begin again, so that what follows does not depend on what came before."""
        self.skipped, self._sent = Counter(), {}

    def _events(self, record: bytes, is_row: bool) -> list[Fields] | None:
        """None if the source does not keep the record."""
        if not (is_row or self._is_described):
            return self._read(record)
        description = self._description
        row = self._row(record)
        if not description.keeps(row):
            return None
        is_row = is_row or description.changes_rows
        events = self._read_row(row) if is_row else self._read(record)
        return list(map(description.with_constants, events))

    def _read(self, record: bytes) -> list[Fields]:
        try:
            return self._convert(record, self._builder)  # type: ignore[no-any-return]
        except Rejected as problem:
            try:  # a warehouse may have written it, under its own names
                return self._read_row(parsed(_object, record))
            except Rejected as second:
                raise second if _lacks(problem) and not _lacks(second) else problem from None

    def _read_row(self, row: Row) -> list[Fields]:
        record = self._description.nested(row)
        if complete := getattr(self._format, "complete", None):
            complete(record)
        return self._convert(msgspec.json.encode(record), self._builder)  # type: ignore[no-any-return]

    def _row(self, record: bytes) -> Row:
        if self._format is snowplow and not is_json(record):
            return cells_of(record, PLACES)
        return parsed(_object, record)

    def _is_news(self, event: Fields) -> bool:
        """False if a copy of this link or visit that is as early and as strong has been sent."""
        priority, time = event.priority or 0, event.timestamp
        if type(time) is not int or (event.type != "click" and event.type != "identify"):
            return True
        sent = self._sent.get(event.event_id)
        if sent is not None and sent[0] >= priority and sent[1] <= time:
            return False
        if len(self._sent) >= _REMEMBERED:
            self._sent.clear()
        self._sent[event.event_id] = priority, time
        return True


def _lacks(problem: Rejected) -> bool:
    return " is missing or empty" in problem.message
