"""A source record as the keyed records of the input topic, with the time that it is merged by."""

from collections import Counter
from typing import Any
from zoneinfo import ZoneInfo

import msgspec
from confluent_kafka import Message

from touchline.streamer.events.control import parse_control
from touchline.streamer.events.event import Rejected
from touchline.streamer.events.fields import Fields, parse_fields
from touchline.streamer.events.refusals import refusal
from touchline.streamer.events.times import time_or_none
from touchline.streamer.formats.converter import FORMATS, Converter
from touchline.streamer.ingest.lanes import TIMELESS, Keyed
from touchline.streamer.settings import Settings

_encode = msgspec.json.Encoder().encode


class Keying:
    def __init__(self, settings: Settings, counts: Counter[str]) -> None:
        self._converter = Converter(settings) if settings.format in FORMATS else None
        self._events = self._converter.convert if self._converter else _own_events
        self._zone = ZoneInfo(settings.timezone)
        self._counts = counts
        self.problem: str | None = None  # why the newest rejected record was rejected

    def keyed(self, message: Message, latest: int) -> tuple[int, Keyed]:
        """Return the time to merge a message by, and its records with their keys.

        One dated after `latest` gets TIMELESS. Workers will reject it, so it need not wait.
        """
        record = message.value() or b""
        try:
            events = self._events(record) if record else []
        except Rejected as problem:
            self._counts["rejected"] += 1
            self.problem = problem.message
            position: dict[str, str | int] = {
                "topic": message.topic() or "",
                "partition": message.partition() or 0,
                "offset": message.offset() or 0,
            }
            return TIMELESS, [(None, refusal(record, problem, position))]
        if not events:
            self._counts["skipped"] += 1
            return TIMELESS, []
        time: Any = events[0].timestamp
        if self._converter:
            keyed: Keyed = [(each.anonymous_id or each.user_id, _encode(each)) for each in events]  # type: ignore[misc]
        else:
            keyed = [(_key(events[0]), record)]
        if not (self._converter and type(time) is int):
            time = time_or_none(time, self._zone) or TIMELESS
        return time if time <= latest else TIMELESS, keyed


def _own_events(record: bytes) -> list[Fields]:
    # What workers write to each other means nothing in another namespace.
    return [] if parse_control(record) else [parse_fields(record)]


def _key(event: Fields) -> str | None:
    """The id in whose partition an event is taken in."""
    type_ = (event.type or "").strip().lower()
    id_ = {"spend": event.channel, "identify": event.anonymous_id}.get(type_, event.user_id)
    return None if id_ is None else str(id_).strip() or None
