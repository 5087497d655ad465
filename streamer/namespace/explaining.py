"""All that the live state holds on a user or an order."""

from typing import NamedTuple

import numpy as np

from touchline.streamer.columnar.events import ORDER_ID, spans
from touchline.streamer.columnar.journeys import JourneyTable
from touchline.streamer.columnar.users import NEW, OLD_START, OLD_STOP, RARE, STAGE
from touchline.streamer.engine.explanation import Explained, explain_journeys
from touchline.streamer.engine.inspection import journeys_in
from touchline.streamer.engine.limits import Limits
from touchline.streamer.events.decoding import KINDS
from touchline.streamer.events.event import MILLIONTHS, OF_NAME, Event, unpack_features
from touchline.streamer.events.times import format_time
from touchline.streamer.events.user_ids import (
    MOST_HOPS,
    UserKey,
    id_of_order,
    key_of,
    partition_of,
    place_of,
)
from touchline.streamer.namespace.fingerprint import Namespace
from touchline.streamer.state.erasures import ERASING, SWEEPING, erasures_in
from touchline.streamer.state.partition import META, Partition
from touchline.streamer.state.position import Position
from touchline.streamer.state.users import RareState, decode_rare
from touchline.streamer.stores.base import USERS

_TYPES = {kind: name for name, kind in KINDS.items()}


class _User(NamedTuple):
    journeys: JourneyTable
    events: list[Event]
    rare: RareState


def explain_user(namespace: Namespace, user_id: str) -> Explained:
    """An anonymous id is followed to its user."""
    found: Explained = {"user_id": user_id, "linked_to": [], "journeys": [], "events": []}
    for _ in range(MOST_HOPS + 1):
        key, number = key_of(user_id), partition_of(user_id, namespace.partitions)
        user = _read(namespace, key, number)
        found.setdefault("erasure", _erasure(namespace, key, number, user.rare))
        found["journeys"] += explain_journeys(user.journeys, namespace.settings)
        found["events"] += map(_described, user.events)
        found["linked_ids"] = len(user.rare.devices)
        if user.rare.link is None or user.rare.link.user_id in found["linked_to"]:
            break
        found["linked_to"].append(user_id := user.rare.link.user_id)
    return found


def explain_order(namespace: Namespace, order_id: str) -> Explained:
    """Under each name that it has."""
    metas = (namespace.store.snapshot(n, (META,)).tables[META] for n in range(namespace.partitions))
    names = sorted({name for meta in metas for name in Position.of(meta).conversion_names})
    journeys = []
    for known_as in (order_id, *(name + OF_NAME + order_id for name in names)):
        id_ = id_of_order(known_as)
        order = _read(namespace, key_of(id_), partition_of(id_, namespace.partitions)).rare.order
        for hop in order.claims if order else ():
            own = _read(namespace, *place_of(hop)).journeys
            own = own.take(own.converted)
            is_it = (
                np.array(own.table.heap.strings(own.of_conversion(ORDER_ID)), object) == known_as
            )
            journeys += explain_journeys(own.take(is_it), namespace.settings)
    return {"order_id": order_id, "journeys": journeys}


def _read(namespace: Namespace, key: UserKey, number: int) -> _User:
    (stored,) = namespace.store.get(number, None, USERS, [key])
    partition = Partition(namespace.store, number, namespace.partitions)  # knows all their labels
    journeys = journeys_in(partition, [stored or b""], Limits.of(namespace.settings))
    table, user = journeys.table, journeys.users[:1]
    rare = decode_rare(table.heap.binary(packed)) if (packed := user.item(0, RARE)) else RareState()
    events = table.events(spans(user[:, OLD_START], user[:, OLD_STOP]))
    events = sorted(events + rare.refunds + rare.copies + rare.spares, key=lambda each: each.time)
    return _User(journeys.take((journeys[STAGE] == NEW) & journeys.is_published), events, rare)


def _erasure(namespace: Namespace, key: UserKey, number: int, rare: RareState) -> Explained | None:
    if rare.erasing_at < 0 and rare.erased_at < 0:
        return None
    tables = namespace.store.snapshot(number, (ERASING, SWEEPING)).tables.values()
    is_waiting = any(key == whose for names in tables for whose, _ in erasures_in(names))
    return {
        "until": format_time(max(rare.erasing_at, rare.erased_at)),
        "complete": rare.erased_at >= rare.erasing_at and not is_waiting,
    }


def _described(event: Event) -> Explained:
    fields = {
        "type": _TYPES[event.kind],
        "event_id": event.id,
        "timestamp": format_time(event.time),
        "channel": event.channel,
        "campaign": event.campaign,
        "amount": max(event.amount, 0) / MILLIONTHS,
        "order_id": event.order_id.rpartition(OF_NAME)[2],
        "refers_to": event.refers_to.strip(),
        "features": unpack_features(event.features),
    }
    return {name: value for name, value in fields.items() if value}
