"""Turning a transaction's changed journeys into records for the feed."""

from collections.abc import Iterable

from touchline.streamer.engine.outcome import Change
from touchline.streamer.events import feed
from touchline.streamer.events.cutting import CONVERTED, OPEN
from touchline.streamer.events.user_ids import ERASED


def announce(changes: Iterable[Change], revision: int) -> list[feed.Message]:
    """At most one message for each journey: closed, revised, retracted or erased."""
    messages: dict[str, feed.Message] = {}
    for change in changes:
        user_id, old, new = change.user_id, change.old, change.new
        if user_id.startswith(ERASED):
            continue
        if new is not None and new.status != OPEN:
            id_ = feed.journey_id(user_id, new)
            write = feed.attribution if new.status == CONVERTED else feed.timeout
            messages[id_] = write(user_id, id_, new, revision)
        elif old is not None and change.is_erased:
            id_ = feed.journey_id(user_id, old)
            if old.status != OPEN or id_ in messages:
                messages[id_] = feed.tombstone(id_, old)
        elif old is not None and old.status != OPEN:
            id_ = feed.journey_id(user_id, old)
            messages[id_] = feed.retraction(user_id, id_, old, revision)
    return list(messages.values())
