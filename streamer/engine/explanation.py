"""Journeys for a person to read: a timeline, each model's credit, and the reason for it."""

from typing import Any

import numpy as np

from touchline.models.catalog import CAUSAL_MODEL
from touchline.models.journeys import DAY
from touchline.models.rules import END_SHARE, HALF_LIFE
from touchline.streamer.columnar import events
from touchline.streamer.columnar.cutting import IS_TRUNCATED, STATUS
from touchline.streamer.columnar.journeys import JourneyTable
from touchline.streamer.events.event import (
    CUSTOMERS,
    MILLIONTHS,
    OF_NAME,
    STATUSES,
    unpack_features,
)
from touchline.streamer.events.times import format_time
from touchline.streamer.settings import Settings, format_duration

Explained = dict[str, Any]

_REASONS = {
    "first_touch": "it came first",
    "last_touch": "it came last",
    "last_non_direct": "it is the last touch that was not direct, or there is no such touch",
    "linear": "every touch gets the same share",
    "position": f"the first and the last touch get {END_SHARE:.0%} each, and the others the rest",
    "time_decay": f"a touch's weight halves with every {HALF_LIFE // DAY} days of its age",
    "darnn": "the network looked there most to predict the conversion, which shows no cause",
    CAUSAL_MODEL: "it is estimated to have raised the chance of converting the most",
}


def explain_journeys(journeys: JourneyTable, settings: Settings) -> list[Explained]:
    """In the order of their ends."""
    places = journeys.ends_at.argsort(kind="stable").tolist()
    return [_explained(journeys.take(np.array([at])), settings) for at in places]


def _explained(own: JourneyTable, settings: Settings) -> Explained:
    journey = own.as_credited()
    heap, labels = journey.table.heap, journey.table.labels.names
    touches = [
        {"event_id": id_, "timestamp": format_time(time)}
        | {"channel": labels[label][0], "campaign": labels[label][1] or None}
        | {"clicked": clicked, "cost": cost, "features": unpack_features(features)}
        for id_, time, label, clicked, cost, features in zip(
            heap.strings(journey.of_touches(events.ID)),
            journey.of_touches(events.TIME).tolist(),
            journey.of_touches(events.LABEL).tolist(),
            journey.clicked.tolist(),
            journey.cost.tolist(),
            heap.strings(journey.of_touches(events.FEATURES)),
            strict=True,
        )
    ]
    found = {
        "journey_id": journey.ids[0],
        "user_id": journey.user_ids[0],
        "status": STATUSES[journey[STATUS][0]],
        "ends_at": format_time(journey.ends_at.item(0)),
        "conversion": None,
        "touches": touches,
        "truncated": bool(journey[IS_TRUNCATED][0]),
    }
    timeout = format_duration(settings.timeout)
    if not journey.converted[0]:
        ending = "has not yet been" if found["status"] == "open" else "was never"
        return found | {
            "why": f"The last touch {ending} followed by a conversion within {timeout}."
        }

    (credit,) = journey.credits()
    for touch, shares in zip(touches, credit.shares, strict=False):
        touch["credit"] = shares
    why = f"It has the touches that led up to it with no pause of over {timeout}."
    if not touches:
        why = f"No touch came in the {timeout} before it and after any earlier conversion."
    elif own.is_sharing[0]:
        why = "It has no touch of its own, and shares those of the order before it."
    return found | {
        "conversion": _conversion(journey, settings.conversion),
        "model_version": credit.scheme.model_version,
        "baseline": credit.shares[-1].get(CAUSAL_MODEL),
        "why": why,
        "reasons": {
            model: _reason(model, touches, rest) for model, rest in credit.shares[-1].items()
        },
    }


def _conversion(journey: JourneyTable, default_name: str) -> Explained:
    texts = (events.ID, events.ORDER_ID, events.REFERS_TO)
    id_, order_id, name = (journey.table.heap.strings(journey.of_conversion(c))[0] for c in texts)
    return {
        "event_id": id_,
        "order_id": order_id.rpartition(OF_NAME)[2] or None,
        "conversion_name": name or default_name,
        "customer": CUSTOMERS[journey.of_conversion(events.CUSTOMER)[0]],
        "value": journey.value.item(0),
        "refunded": journey.of_conversion(events.REFUNDED).item(0) / MILLIONTHS,
    }


def _reason(model: str, touches: list[Explained], rest: float) -> str:
    by_channel: dict[str, float] = {}
    for touch in touches:
        by_channel[touch["channel"]] = by_channel.get(touch["channel"], 0) + touch["credit"][model]
    channel = max(by_channel, key=by_channel.__getitem__)
    unearned = f"{rest:.0%} is estimated to have happened without these touches"
    if not by_channel[channel]:
        return f"{unearned}." if model == CAUSAL_MODEL else "No touch is within the lookback."
    reason = f"{channel} gets {by_channel[channel]:.0%}"
    reason += f": {_REASONS[model]}." if model in _REASONS else "."
    return f"{reason} {unearned}." if rest and model == CAUSAL_MODEL else reason
