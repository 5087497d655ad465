"""The records that Touchline publishes."""

from base64 import b64encode
from datetime import datetime

import msgspec

from touchline.streamer.events.batch import Origin
from touchline.streamer.events.event import Rejected
from touchline.streamer.settings import PURCHASE

SCHEMA = 1
EVENTS, ATTRIBUTIONS, TIMEOUTS = "events", "attributions", "timeouts"
CHANNELS, REJECTS = "channels", "rejects"
CONTROL = "notes"  # control records go to the input topic, keyed by a partition's number
ERASED = "erased"  # from a replay alone: names an erasure, whose user's earlier records must go
KEPT_REJECT_BYTES = 64 * 1024

Message = tuple[str, str, bytes | None]  # the topic's suffix, the key, the value

encode = msgspec.json.Encoder().encode


class Head(msgspec.Struct, gc=False):
    """A retraction has no more than this."""

    schema: int
    journey_id: str
    revision: int
    status: str
    user_id: str


class Timeout(Head):
    path: list[str]
    started_at: datetime
    closed_at: datetime
    conversion_probability: float | None


class Conversion(msgspec.Struct, omit_defaults=True, gc=False):
    event_id: str
    timestamp: datetime
    value: float
    conversion_name: str
    customer: str | None
    refunded: float | None = None
    order_id: str | None = None


class Touch(msgspec.Struct, omit_defaults=True, gc=False):
    event_id: str
    timestamp: datetime
    channel: str
    campaign: str | None
    clicked: bool
    cost: float
    credit: dict[str, float]
    features: dict[str, str] | None = None


class Attribution(Head, omit_defaults=True):
    conversion: Conversion
    touches: list[Touch]
    baseline: float | None
    conversion_probability: float | None
    model_version: str | None
    truncated: bool
    shares_touches: bool = False  # a repeat order, whose touches are those of the order before
    condensed: bool = False  # see `condensing`


class _ReadConversion(Conversion):
    """A topic may still hold records of 0.1.0, which lack these."""

    conversion_name: str = PURCHASE
    customer: str | None = None


class _ReadAttribution(Attribution):
    conversion: _ReadConversion


decode_head = msgspec.json.Decoder(Head).decode
decode_attribution = msgspec.json.Decoder(_ReadAttribution).decode


def is_retraction(record: bytes) -> bool:
    # Quotes in users' text are escaped, and a feature of this name comes after the field.
    return record.startswith(b'"status":"retracted"', record.find(b'"status":'))


def reject(record: bytes | None, origin: Origin, problem: Rejected) -> Message:
    original = (record or b"")[:KEPT_REJECT_BYTES]
    fields = {
        "schema": SCHEMA,
        "reason": problem.reason,
        "message": problem.message,
        "position": origin.position,
        "original": original.decode(errors="replace"),
        "original_base64": b64encode(original).decode(),
    }
    return REJECTS, ":".join(map(str, origin.position.values())), encode(fields)
