"""The records that Touchline publishes."""

from base64 import b64encode
from datetime import datetime

import msgspec
from xxhash import xxh3_128_hexdigest

from touchline.streamer.events.batch import Origin
from touchline.streamer.events.cutting import CONVERTED, Journey
from touchline.streamer.events.event import CLICK, MILLIONTHS, WHOLE, Rejected
from touchline.streamer.events.times import to_datetime

SCHEMA = 1
EVENTS, ATTRIBUTIONS, TIMEOUTS = "events", "attributions", "timeouts"
CHANNELS, REJECTS = "channels", "rejects"
CONTROL = "notes"  # control records go to the input topic, keyed by a partition's number
ERASED = "erased"  # from a replay alone: names an erasure, whose user's earlier records must go
KEPT_REJECT_BYTES = 64 * 1024

Message = tuple[str, str, bytes | None]  # the topic's suffix, the key, the value

_encode = msgspec.json.Encoder().encode


class _Head(msgspec.Struct, gc=False):
    schema: int
    journey_id: str
    revision: int
    status: str
    user_id: str


class _Timeout(_Head):
    path: list[str]
    started_at: datetime
    closed_at: datetime
    conversion_probability: float | None


class _Conversion(msgspec.Struct, omit_defaults=True, gc=False):
    event_id: str
    timestamp: datetime
    value: float
    refunded: float | None = None
    order_id: str | None = None


class _Touch(msgspec.Struct, gc=False):
    event_id: str
    timestamp: datetime
    channel: str
    campaign: str | None
    clicked: bool
    cost: float
    credit: dict[str, float]


class _Attribution(_Head):
    conversion: _Conversion
    touches: list[_Touch]
    baseline: float | None
    conversion_probability: float | None
    model_version: str | None
    truncated: bool


def journey_id(user_id: str, journey: Journey) -> str:
    if not journey.id:
        journey.id = xxh3_128_hexdigest(_encode((user_id, *journey.name)))
    return journey.id


def attribution(user_id: str, id_: str, journey: Journey, revision: int) -> Message:
    credit, order = journey.credit, journey.conversion
    assert credit is not None
    touches = [
        _Touch(
            touch.id,
            to_datetime(touch.time),
            touch.channel,
            touch.campaign or None,
            touch.kind == CLICK,
            touch.amount / MILLIONTHS,
            {model: shares[at] / WHOLE for model, shares in credit.shares.items()},
        )
        for at, touch in enumerate(journey.touches)
    ]
    conversion = _Conversion(
        order.id,
        to_datetime(order.time),
        journey.value / MILLIONTHS,
        journey.refunded / MILLIONTHS or None,
        order.order_id or None,
    )
    # The first is that of the causal model, which comes before any custom one.
    baseline = next(iter(credit.baselines.values()), 0) / WHOLE
    record = _Attribution(
        SCHEMA,
        id_,
        revision,
        journey.status,
        user_id,
        conversion,
        touches,
        baseline if credit.model_version else None,
        credit.probability,
        credit.model_version,
        journey.truncated,
    )
    return ATTRIBUTIONS, id_, _encode(record)


def timeout(user_id: str, id_: str, journey: Journey, revision: int) -> Message:
    record = _Timeout(
        SCHEMA,
        id_,
        revision,
        journey.status,
        user_id,
        [touch.channel for touch in journey.touches],
        to_datetime(journey.touches[0].time),
        to_datetime(journey.ends_at),
        journey.credit.probability if journey.credit else None,
    )
    return TIMEOUTS, id_, _encode(record)


def retraction(user_id: str, id_: str, journey: Journey, revision: int) -> Message:
    topic = ATTRIBUTIONS if journey.status == CONVERTED else TIMEOUTS
    return topic, id_, _encode(_Head(SCHEMA, id_, revision, "retracted", user_id))


def tombstone(id_: str, journey: Journey) -> Message:
    return ATTRIBUTIONS if journey.status == CONVERTED else TIMEOUTS, id_, None


def is_retraction(record: bytes) -> bool:
    # Quotes in users' text are escaped, so this can only be the field itself.
    return b'"status":"retracted"' in record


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
    return REJECTS, ":".join(map(str, origin.position.values())), _encode(fields)
