"""Opening a partition's state: it is made if it is new, and migrated if it has format 1."""

import os
from contextlib import suppress

import msgspec
from xxhash import xxh3_64_hexdigest

from touchline.models.errors import TouchlineError
from touchline.streamer.kafka.admin import Admin
from touchline.streamer.namespace.fingerprint import REBUILD, STATE_FORMAT, Fingerprint
from touchline.streamer.settings import Settings, parse_duration
from touchline.streamer.state.format_1 import upgraded_position
from touchline.streamer.state.partition import META, Partition
from touchline.streamer.state.position import Position
from touchline.streamer.state.stored_totals import read_totals
from touchline.streamer.stores.base import Fenced, Store
from touchline.streamer.totals.keys import CONVERTED, TOUCHES

_SHAPE_NOTES = {"lateness", "refund_window", "features", "rates"}  # beside the fingerprint's


def open_namespace(
    store: Store, admin: Admin, wanted: Fingerprint, settings: Settings, skip_lost: bool = False
) -> None:
    """Make or migrate the state of every partition, or raise TouchlineError and say why not."""
    # Partition 0 last: readers take its state to mean that the namespace exists.
    numbers, state, is_new = range(wanted.partitions)[::-1], "", True
    # Kafka is asked first: a worker mirrors an offset only once the state exists.
    mirrored, firsts = admin.group_offsets(len(numbers)), admin.first_offsets(len(numbers))
    for number in numbers:
        meta = store.snapshot(number, (META,)).tables[META]
        if (stored := Fingerprint.stored(meta)) is None:
            _require_new(number, mirrored[number], 0 if skip_lost else firsts[number])
        else:
            stored.require(wanted)
            state, is_new = state or Position.of(meta).state, False
    # Made anew from the same records under the same settings, it is the same state, so the control
    # records in the topic are still its own.
    given = wanted, firsts, settings.model_dump(include=_SHAPE_NOTES), is_new or os.urandom(8)
    state = state or xxh3_64_hexdigest(msgspec.json.encode(given, order="sorted"))
    for number in numbers:
        position = _prepare(store, wanted, number, state, firsts[number])
        state = position.state  # that of another worker, if it was first


def open_partition(
    store: Store, admin: Admin, wanted: Fingerprint, settings: Settings, number: int
) -> Partition:
    """Load a partition. Redis may have been emptied or restored since the worker started."""
    stored = Fingerprint.stored(store.snapshot(number, (META,)).tables[META])
    if stored is None or stored.format < STATE_FORMAT:
        open_namespace(store, admin, wanted, settings)
    partition = Partition(store, number, wanted.partitions)
    if (stored := Fingerprint.stored(partition.meta)) is None or stored.format < STATE_FORMAT:
        raise Fenced
    stored.require(wanted)
    return partition


def migrate(partition: Partition, wanted: Fingerprint, state: str) -> None:
    """In one commit, after which workers of format 1 are fenced out and refuse to load it."""
    stored = Fingerprint.stored(partition.meta)
    assert stored is not None
    durations = (
        parse_duration(stored.settings[n]) for n in ("timeout", "lateness", "refund_window")
    )
    totals = read_totals(partition.fence.store, range(partition.number, partition.number + 1))
    first_day = totals.days(TOUCHES, CONVERTED[0]).start
    _store(partition, wanted, upgraded_position(partition.position, state, first_day, *durations))


def _prepare(store: Store, wanted: Fingerprint, number: int, state: str, first: int) -> Position:
    while True:
        meta = store.snapshot(number, (META,)).tables[META]
        if (stored := Fingerprint.stored(meta)) is not None and stored.format == STATE_FORMAT:
            return Position.of(meta)
        partition = Partition(store, number, wanted.partitions)
        with suppress(Fenced):  # by another worker, of either format
            if (stored := Fingerprint.stored(partition.meta)) is None:
                _store(partition, wanted, Position(first, state))
            elif stored.format < STATE_FORMAT:
                migrate(partition, wanted, state)


def _store(partition: Partition, wanted: Fingerprint, position: Position) -> None:
    encode = msgspec.json.encode
    partition.set_meta({"identity": encode(wanted), "position": encode(position)})


def _require_new(number: int, mirrored: int, first: int) -> None:
    if mirrored > 0:
        raise TouchlineError(
            f"Redis has no state for partition {number}, though workers had read it up to "
            f"offset {mirrored}: Redis was flushed or lost its data, or TOUCHLINE_REDIS names "
            f"another server. Restore Redis from its files, or rebuild. {REBUILD}"
        )
    if first > 0:
        raise TouchlineError(
            f"Redis has no state for partition {number}, and retention has removed its first "
            f"{first:,} records, so the totals would cover only a part of the history. Restore "
            "Redis, or send your own copy of the history to a new TOUCHLINE_NAMESPACE. To start "
            "from what is left, run `touchline run --skip-lost` once"
        )
