"""Applying the feed to `credits`. The result depends on neither the records' order nor repeats."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec

from touchline.models.errors import TouchlineError
from touchline.streamer.events import feed
from touchline.streamer.events.erased import erasure_in
from touchline.streamer.events.event import UNATTRIBUTED, UNSCORED
from touchline.streamer.events.user_ids import UserKey, key_of
from touchline.streamer.sink.database import Cursor
from touchline.streamer.sink.schema import (
    add_columns,
    column_name,
    columns_of,
    copy_into,
    run_formatted,
)
from touchline.streamer.totals.credit_table import OF_ORDER, SHARE, VALUE, Layout, credit_table

_ERASED = 2**63 - 1  # a tombstone's revision, which no resend can pass
_LONGEST_ID = 64
# Gives the journeys whose revision has risen, and deletes their rows. xmax is 0 in a new row.
_RAISE_REVISIONS = """
    WITH risen AS (
        INSERT INTO sink_revisions AS held
        SELECT key, value::bigint, decode(%s::jsonb ->> key, 'hex') FROM json_each_text(%s)
        ON CONFLICT (journey_id) DO UPDATE
        SET revision = excluded.revision, user_key = excluded.user_key
        WHERE held.revision < excluded.revision
        RETURNING journey_id, xmax <> 0 AS was_known
    ), outdated AS (
        DELETE FROM credits
        WHERE journey_id = ANY (ARRAY(SELECT journey_id FROM risen WHERE was_known))
    )
    SELECT coalesce(json_agg(journey_id), '[]') FROM risen
"""
# Also finds the orders that are too old to get a tombstone of their own.
_ERASE_USERS = """
    WITH erased AS (
        UPDATE sink_revisions AS held SET revision = %s, user_key = NULL
        FROM unnest(%s::bytea[], %s::bigint[]) AS asked (user_key, until)
        WHERE held.user_key = asked.user_key AND until >= (
            SELECT extract(epoch FROM order_time) * 1000000 FROM credits
            WHERE credits.journey_id = held.journey_id LIMIT 1
        )
        RETURNING journey_id
    )
    DELETE FROM credits WHERE journey_id = ANY (ARRAY(SELECT journey_id FROM erased))
"""
# A new model has scored none of the orders in the table: each goes whole to a row with no touch.
_LEAVE_UNSCORED = """
    WITH orders AS (
        SELECT DISTINCT ON (journey_id) %1$s,
            CASE WHEN shares_touches OR touch_number IS NULL THEN %4$L ELSE %5$L END AS rest
        FROM credits ORDER BY journey_id, touch_number NULLS LAST
    ), updated AS (
        UPDATE credits SET %2$I = 1, %3$I = orders.order_value FROM orders
        WHERE credits.journey_id = orders.journey_id AND touch_number IS NULL AND channel = rest
        RETURNING orders.journey_id
    )
    INSERT INTO credits (%1$s, channel, %2$I, %3$I) SELECT *, 1, order_value FROM orders
    WHERE NOT EXISTS (SELECT FROM updated WHERE updated.journey_id = orders.journey_id)
"""


class Latest(NamedTuple):
    """What some records say of each journey."""

    revisions: dict[str, int]
    standing: dict[str, feed.Attribution]  # those that are neither retracted nor erased
    unreadable: list[int]  # places among the records
    erasures: dict[UserKey, int]  # up to what time


def latest_in(records: Iterable[tuple[bytes | None, bytes | None]]) -> Latest:
    """`records` are keys and values."""
    latest = revisions, standing, unreadable, erasures = Latest({}, {}, [], {})
    for place, (key, value) in enumerate(records):
        id_, record = (key or b"").decode(errors="replace"), None
        if value is not None and (record := _decoded(value)) is not None:
            id_ = record.journey_id
        if value is None and (erasure := erasure_in(id_)):
            user, until = erasure
            erasures[user] = max(until, erasures.get(user, 0))
        elif (record is None and value is not None) or not (
            id_.isalnum() and len(id_) <= _LONGEST_ID
        ):
            unreadable.append(place)
        elif (revision := record.revision if record else _ERASED) > revisions.get(id_, -1):
            revisions[id_] = revision
            if isinstance(record, feed.Attribution):
                standing[id_] = record
            else:
                standing.pop(id_, None)
    return latest


def apply(cursor: Cursor, latest: Latest) -> int:
    """Returns how many rows it wrote."""
    users = {id_: key_of(record.user_id).hex() for id_, record in latest.standing.items()}
    given = [feed.encode(each).decode() for each in (users, latest.revisions)]
    [(risen,)], written = cursor.execute(_RAISE_REVISIONS, given), 0
    if records := [latest.standing[id_] for id_ in risen if id_ in latest.standing]:
        copy_into(cursor, "credits", table := credit_table(records, make_room(cursor, records)))
        written = len(table)
    if erasures := latest.erasures:
        cursor.execute(_ERASE_USERS, (_ERASED, list(erasures), list(erasures.values())))
    return written


def make_room(cursor: Cursor, records: Sequence[feed.Attribution] = ()) -> Layout:
    """Add the columns that the records need. Returns their features, and the table's models."""
    touches = [touch for record in records for touch in record.touches]
    features = set[str]().union(*[touch.features for touch in touches if touch.features])
    named = set[str]().union(*[touch.credit for touch in touches])
    columns = columns_of(cursor, "credits")
    known = {name.removeprefix(SHARE) for name in columns if name.startswith(SHARE)}
    layout = Layout.of(known | named, sorted(features))
    credits = [prefix + name for name in layout.models for prefix in (SHARE, VALUE)]
    add_columns(cursor, "credits", credit_table([], layout), zeros=credits)
    for name in set(layout.models) - known:
        own = column_name(SHARE + name), column_name(VALUE + name)
        run_formatted(cursor, _LEAVE_UNSCORED, ", ".join(OF_ORDER), *own, UNATTRIBUTED, UNSCORED)
    return layout


def _decoded(value: bytes) -> feed.Head | None:
    """None if it is no record of the feed."""
    for decode in (feed.decode_attribution, feed.decode_head):
        try:
            record = decode(value)
        except msgspec.DecodeError, UnicodeDecodeError:
            continue
        if record.schema > feed.SCHEMA:
            raise TouchlineError(
                f"the feed has a record of schema {record.schema}; upgrade Touchline"
            )
        is_whole = record.status == (
            "converted" if isinstance(record, feed.Attribution) else "retracted"
        )
        return record if is_whole and 0 <= record.revision < _ERASED else None
    return None
