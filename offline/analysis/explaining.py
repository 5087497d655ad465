"""A user's or an order's journeys, from files."""

import numpy as np

from touchline.models.bundle import ModelBundle
from touchline.offline.replay.run import replay, warn_of_rejects
from touchline.offline.replay.sources import Source
from touchline.streamer.columnar.events import ID, ORDER_ID
from touchline.streamer.columnar.journeys import EVERY_NAME, JourneyTable
from touchline.streamer.engine.explanation import Explained, explain_journeys
from touchline.streamer.events.event import OF_NAME
from touchline.streamer.events.times import NEVER
from touchline.streamer.settings import Settings


def explain_history(
    source: Source, settings: Settings, model: ModelBundle | None, user_id: str, order_id: str
) -> Explained:
    """Give one of the two ids. A conversion with no order id is known by its event's."""
    found: Explained = {"order_id": order_id}
    if user_id:
        linked = [source.user_of(user_id, NEVER)]
        found = {"user_id": user_id, "linked_to": [each for each in linked if each != user_id]}
    wanted = {user_id, *found.get("linked_to", ())} if user_id else {order_id}
    explained: list[Explained] = []

    def add(journeys: JourneyTable) -> None:
        if user_id:
            names = journeys.user_ids
        else:
            journeys = journeys.take(journeys.converted)
            ids = (journeys.table.heap.strings(journeys.of_conversion(c)) for c in (ORDER_ID, ID))
            names = [order.rpartition(OF_NAME)[2] or own for order, own in zip(*ids, strict=True)]
        is_wanted = np.fromiter(map(wanted.__contains__, names), np.bool_, len(names))
        explained.extend(explain_journeys(journeys.take(is_wanted), settings))

    warn_of_rejects(replay(source, settings, model, on_journeys=add, conversion=EVERY_NAME))
    return found | {"journeys": sorted(explained, key=lambda each: each["ends_at"])}
