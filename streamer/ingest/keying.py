"""A source record as the keyed records of the input topic, with the time that it is merged by."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any
from zoneinfo import ZoneInfo

import msgspec
from confluent_kafka import Message

from touchline.streamer.events.control import parse_control
from touchline.streamer.events.event import Rejected
from touchline.streamer.events.fields import Fields, parse_fields
from touchline.streamer.events.refusals import refusal
from touchline.streamer.events.times import time_or_none
from touchline.streamer.formats.campaigns import Campaign
from touchline.streamer.formats.converter import FORMATS, Converter
from touchline.streamer.ingest.lanes import TIMELESS, Entry
from touchline.streamer.settings import Settings

_AVRO_MARK = 0  # the first byte of a record that names its schema in a registry
_encode = msgspec.json.Encoder().encode


class Keying:
    def __init__(
        self,
        settings: Settings,
        counts: Counter[str],
        campaigns: Iterable[Campaign],
        from_avro: Callable[[bytes], bytes] | None,
    ) -> None:
        self._converter = Converter(settings, campaigns) if settings.format in FORMATS else None
        self._events = self._converter.convert if self._converter else _own_events
        self._zone = ZoneInfo(settings.timezone)
        self._counts, self._from_avro = counts, from_avro or _refuse_avro
        self.problem: str | None = None  # why the newest rejected record was rejected

    def keyed(self, messages: list[Message], latest: int) -> list[Entry]:
        """Return the messages that give records, each with its time, offset and keyed records.

        One dated after `latest` gets TIMELESS. Workers will reject it, so it need not wait.
        """
        entries, events_of, is_converted = list[Entry](), self._events, bool(self._converter)
        keyed: Any
        for message in messages:
            try:
                if (record := message.value() or b"") and record[0] == _AVRO_MARK:
                    record = self._from_avro(record)
                if not (record and (events := events_of(record))):
                    continue
            except Rejected as problem:
                entries.append(self._refused(message, record, problem))
                continue
            time: Any = events[0].timestamp
            if is_converted:
                keyed = [(each.anonymous_id or each.user_id, _encode(each)) for each in events]
            else:
                keyed = [(_key(events[0]), record)]
            if not (is_converted and type(time) is int):
                time = time_or_none(time, self._zone) or TIMELESS
            entries.append((time if time <= latest else TIMELESS, message.offset() or 0, keyed))
        self._counts.update(read=len(messages), skipped=len(messages) - len(entries))
        return entries

    def _refused(self, message: Message, record: bytes, problem: Rejected) -> Entry:
        self._counts["rejected"] += 1
        self.problem, offset = problem.message, message.offset() or 0
        position: dict[str, str | int] = {
            "topic": message.topic() or "",
            "partition": message.partition() or 0,
            "offset": offset,
        }
        return TIMELESS, offset, [(None, refusal(record, problem, position))]


def _refuse_avro(_: bytes) -> bytes:
    raise Rejected("malformed", "the record looks like Avro; set schema_registry to read it")


def _own_events(record: bytes) -> list[Fields]:
    # What workers write to each other means nothing in another namespace.
    return [] if parse_control(record) else [parse_fields(record)]


def _key(event: Fields) -> str | None:
    """The id in whose partition an event is taken in."""
    type_ = (event.type or "").strip().lower()
    id_ = {"spend": event.channel, "identify": event.anonymous_id}.get(type_, event.user_id)
    return None if id_ is None else str(id_).strip() or None
