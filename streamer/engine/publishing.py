"""Turning a turn's changed journeys into records for the feed."""

from collections.abc import Iterator, Sequence
from itertools import islice, repeat

import numpy as np

from touchline.models.catalog import CAUSAL_MODEL
from touchline.models.journeys import Categories, Floats, Ints
from touchline.streamer.columnar import events
from touchline.streamer.columnar.cutting import IS_TRUNCATED, STATUS
from touchline.streamer.columnar.journeys import JourneyTable, in_money
from touchline.streamer.columnar.users import IS_ERASED, PART
from touchline.streamer.events import feed
from touchline.streamer.events.event import CUSTOMERS, OF_NAME, STATUSES, unpack_features
from touchline.streamer.events.times import to_datetimes
from touchline.streamer.events.user_ids import ERASED
from touchline.streamer.state.position import Position

_TOPICS = feed.TIMEOUTS, feed.ATTRIBUTIONS  # by whether the journey converted


def announce(
    closed: JourneyTable,
    probabilities: Floats,
    gone: JourneyTable,
    positions: Sequence[Position],
    default_name: str,
) -> list[list[feed.Message]]:
    """Each partition's messages, with at most one for each journey.

    `closed` are to be published, and `gone` are versions that may have been and no longer hold.
    """
    revisions = np.array([at.revision for at in positions])
    found: list[dict[str, feed.Message]] = [{} for _ in positions]

    def add(journeys: JourneyTable, records: Iterator[bytes | None]) -> None:
        topics = map(_TOPICS.__getitem__, journeys.converted.tolist())
        parts, messages = (
            journeys.of_user(PART).tolist(),
            zip(topics, journeys.ids, records, strict=False),
        )
        for part, user_id, message in zip(parts, journeys.user_ids, messages, strict=True):
            if not user_id.startswith(ERASED):
                found[part][message[1]] = message

    if len(gone):
        heads = _heads(gone, revisions, ["retracted"] * len(gone))
        add(gone, map(feed.encode, map(feed.Head, *heads, strict=False)))
    is_erased = closed.of_user(IS_ERASED) != 0
    if is_erased.any():
        # An erasure closes the open journey too, which nobody has heard of.
        clocks = np.array([at.timed_out_until for at in positions])[closed.of_user(PART)]
        is_known = closed.converted | (closed.ends_at < clocks) | np.isin(closed.ids, gone.ids)
        add(closed.take(is_erased & is_known), repeat(None))
    if len(won := closed.take(closed.converted & ~is_erased)):
        add(won, map(feed.encode, attributions(won, revisions, default_name)))
    if len(lost := closed.take(chosen := ~closed.converted & ~is_erased)):
        add(lost, map(feed.encode, _timeouts(lost, revisions, probabilities[chosen])))
    return [list(each.values()) for each in found]


def _heads(
    journeys: JourneyTable, revisions: Ints, statuses: list[str] | None = None
) -> tuple[Iterator[int], list[str], list[int], list[str], list[str]]:
    statuses = statuses or [STATUSES[journeys[STATUS][0]]] * len(journeys)
    own = revisions[journeys.of_user(PART)].tolist()
    return repeat(feed.SCHEMA), journeys.ids, own, statuses, journeys.user_ids


def _timeouts(journeys: JourneyTable, revisions: Ints, chances: Floats) -> Iterator[feed.Timeout]:
    channels, ends = (
        _names(journeys.channels_and_campaigns()[0]),
        journeys.lengths.cumsum().tolist(),
    )
    return map(
        feed.Timeout,
        *_heads(journeys, revisions),
        [channels[start:end] for start, end in zip([0, *ends], ends, strict=False)],
        to_datetimes(journeys.started_at),
        to_datetimes(journeys.ends_at),
        chances.tolist(),  # NaN is written as null
        strict=False,
    )


def attributions(
    converted: JourneyTable, revisions: Ints, default_name: str
) -> Iterator[feed.Attribution]:
    """`revisions` has one for each partition."""
    journeys = converted.as_credited()
    heap, credits = journeys.table.heap, list(journeys.credits())
    channels, campaigns = map(_names, journeys.channels_and_campaigns())
    touches = map(
        feed.Touch,
        heap.strings(journeys.of_touches(events.ID)),
        to_datetimes(journeys.of_touches(events.TIME)),
        channels,
        [campaign or None for campaign in campaigns],
        journeys.clicked.tolist(),
        journeys.cost.tolist(),
        [shares for credit in credits for shares in credit.shares[:-1]],
        _features(journeys),
        strict=False,
    )
    order_ids = heap.strings(journeys.of_conversion(events.ORDER_ID))
    conversions = map(
        feed.Conversion,
        heap.strings(journeys.of_conversion(events.ID)),
        to_datetimes(journeys.ends_at),
        journeys.value.tolist(),
        [each or default_name for each in heap.strings(journeys.of_conversion(events.REFERS_TO))],
        [CUSTOMERS[each] for each in journeys.of_conversion(events.CUSTOMER).tolist()],
        [each or None for each in in_money(journeys.of_conversion(events.REFUNDED)).tolist()],
        [each.rpartition(OF_NAME)[2] or None for each in order_ids],
        strict=False,
    )
    return map(
        feed.Attribution,
        *_heads(journeys, revisions),
        conversions,
        [list(islice(touches, length)) for length in journeys.lengths.tolist()],
        [credit.shares[-1].get(CAUSAL_MODEL) for credit in credits],
        [credit.probability for credit in credits],
        [credit.scheme.model_version for credit in credits],
        (journeys[IS_TRUNCATED] != 0).tolist(),
        converted.is_sharing.tolist(),
        strict=False,
    )


def _features(journeys: JourneyTable) -> Iterator[dict[str, str] | None]:
    if not (texts := journeys.of_touches(events.FEATURES)).any():
        return repeat(None)
    packed = journeys.table.heap.strings(texts)
    return map({each: unpack_features(each) or None for each in set(packed)}.get, packed)


def _names(column: Categories) -> list[str]:
    names: list[str] = np.array(column.names, object)[column.codes].tolist()
    return names
