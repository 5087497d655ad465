"""The formats by name, and what files and `ingest` both do around them."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from touchline.streamer.events.event import Rejected
from touchline.streamer.events.fields import MAX_RECORD_BYTES, MAX_TEXT, Fields
from touchline.streamer.formats import flat, ga4, segment, snowplow
from touchline.streamer.formats.campaigns import Campaign
from touchline.streamer.formats.description import Description
from touchline.streamer.formats.enriched import PLACES, cells_of, is_json
from touchline.streamer.formats.event_builder import TOUCHES, EventBuilder
from touchline.streamer.formats.layout import Row
from touchline.streamer.formats.reading import parsed
from touchline.streamer.formats.traits import add_traits
from touchline.streamer.settings import Settings

# Each has MEANINGS, LAYOUT, TRAITS and `convert`, and may have `complete` and `unbatched`.
FORMATS = {"segment": segment, "snowplow": snowplow, "ga4": ga4, "flat": flat}
NOT_KEPT = "(not kept)"
_MOST_NAMES = 1000

_object = msgspec.json.Decoder(dict[str, Any]).decode


class Converter:
    def __init__(self, settings: Settings, campaigns: Iterable[Campaign] = ()) -> None:
        self.skipped = defaultdict[str, int](int)  # records that gave no event, by their name
        self._format = FORMATS[settings.format]
        self._convert: Callable[[bytes, EventBuilder], list[Fields]] = self._format.convert
        self._unbatched = getattr(self._format, "unbatched", None)
        self._builder = EventBuilder(settings, self._format.MEANINGS, campaigns)
        self._description = Description(settings, self._format.LAYOUT)
        self._is_described = self._description.says_anything
        self._traits = {k: at for k, at in self._format.TRAITS.items() if k in settings.features}

    def convert(self, record: bytes, is_row: bool = False) -> list[Fields]:
        """Return a record's events, less those that repeat earlier ones. Raises Rejected.

        `is_row` says that it is a row of a table, with the table's names for its fields.
        """
        if len(record) > MAX_RECORD_BYTES:
            raise Rejected("too_large", "the record is over 512 KiB; send one event per record")
        try:
            if is_row or self._is_described:
                events = self._described(record, is_row)
            else:
                events = self._read(record)
                if self._traits:
                    self._add_traits(events, record)
        except Rejected:
            self._builder.forget()  # or the record's link would pass for sent
            raise
        if not events:
            name, skipped = self._builder.event_name, self.skipped
            if name not in skipped:
                name = name[:MAX_TEXT] if len(skipped) < _MOST_NAMES else "(other)"
            skipped[name] += 1
        return events

    def forget(self) -> None:
        """Begin again, so that what follows does not depend on what came before."""
        self.skipped = defaultdict(int)
        self._builder.forget()

    def _described(self, record: bytes, is_row: bool) -> list[Fields]:
        description, row = self._description, self._row(record)
        if "batch" in row and (events := self._read_batch(record)) is not None:
            return events
        if not description.keeps(row):
            self._builder.event_name = NOT_KEPT
            return []
        events = self._read_row(row) if is_row or description.changes_rows else self._read(record)
        if self._traits:
            self._add_traits(events, record)
        return list(map(description.with_constants, events))

    def _add_traits(self, events: list[Fields], record: bytes) -> None:
        """Few records give a touch, so only those are read again."""
        for touch in (event for event in events if event.type in TOUCHES):
            add_traits(touch, self._description.nested(self._row(record)), self._traits)

    def _read(self, record: bytes) -> list[Fields]:
        try:
            return self._convert(record, self._builder)
        except Rejected as problem:
            return self._read_again(record, problem)

    def _read_again(self, record: bytes, problem: Rejected) -> list[Fields]:
        """A record that is refused may be a batch, or a warehouse's row with other names."""
        if (events := self._read_batch(record)) is not None:
            return events
        if problem.reason != "invalid" or not is_json(record):
            raise problem
        self._builder.forget()
        try:
            return self._read_row(parsed(_object, record))
        except Rejected as second:
            raise second if _lacks(problem) and not _lacks(second) else problem from None

    def _read_batch(self, record: bytes) -> list[Fields] | None:
        if not (messages := self._unbatched and self._unbatched(record)):
            return None
        return [event for message in messages for event in self._described(message, False)]

    def _read_row(self, row: Row) -> list[Fields]:
        record = self._description.nested(row)
        if complete := getattr(self._format, "complete", None):
            complete(record)
        return self._convert(msgspec.json.encode(record), self._builder)

    def _row(self, record: bytes) -> Row:
        if self._format is snowplow and not is_json(record):
            return cells_of(record, PLACES)
        return parsed(_object, record)


def _lacks(problem: Rejected) -> bool:
    return " is missing or empty" in problem.message
