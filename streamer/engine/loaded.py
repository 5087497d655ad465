"""The users that a turn has loaded, from all of its partitions."""

from collections.abc import Iterable, Sequence
from itertools import chain, count, filterfalse, islice

import numpy as np

from touchline.models.journeys import Ints
from touchline.streamer.columnar.events import CREDIT, KIND, LABEL, EventTable, spans
from touchline.streamer.columnar.packing import FORMAT, pack_credits, unpack_users
from touchline.streamer.columnar.users import (
    IS_STORED,
    NEW_START,
    NEW_STOP,
    OLD_CLOCK,
    OLD_START,
    OLD_STOP,
    PART,
    PLAIN_FROM,
    RARE,
    USER_ID,
    USER_WIDTH,
)
from touchline.streamer.engine.revision import Context, UserRevision
from touchline.streamer.events.event import CONVERSION
from touchline.streamer.events.times import NEVER
from touchline.streamer.events.user_ids import UserKey
from touchline.streamer.state.format_1 import UpgradedUser, upgraded_user
from touchline.streamer.state.partition import Partition, read_users
from touchline.streamer.state.users import RareState, decode_rare, encode


class LoadedUsers:
    """Each user is a row of `columns`. One who is not stored is there too, with no events."""

    def __init__(
        self, table: EventTable, partitions: Sequence[Partition], contexts: Sequence[Context]
    ) -> None:
        self.table, self.partitions, self._contexts = table, partitions, contexts
        self.columns = np.zeros((0, USER_WIDTH), np.int64)
        self.keys: list[UserKey] = []
        self.places: list[dict[UserKey, int]] = [{} for _ in partitions]
        self.revisions: dict[int, UserRevision] = {}
        self.rewritten: list[int] = []  # those to be stored again, even with the same rows

    def load(self, wanted: Sequence[Iterable[UserKey]]) -> None:
        """Each partition's users, unless they are loaded. Raises Fenced or StoreUnavailable."""
        missing = {}
        for part, (places, keys) in enumerate(zip(self.places, wanted, strict=True)):
            if new := list(filterfalse(places.__contains__, dict.fromkeys(keys))):
                missing[part] = new
                places.update(zip(new, count(len(self.keys))))
                self.keys += new
        if missing:
            found = read_users({self.partitions[part]: keys for part, keys in missing.items()})
            self.unpack(dict(zip(missing, found, strict=True)))

    def indexes(self, part: int, keys: Sequence[UserKey]) -> Ints:
        return np.fromiter(map(self.places[part].__getitem__, keys), np.int64, len(keys))

    def unpack(self, found: dict[int, Sequence[bytes | None]]) -> None:
        """Add some partitions' users, as their store has given them."""
        table, stored = self.table, [each or b"" for each in chain(*found.values())]
        columns, upgraded = np.zeros((len(stored), USER_WIDTH), np.int64), {}
        columns[:, IS_STORED] = np.fromiter(map(bool, stored), np.bool_, len(stored))
        start, ranges = 0, []
        for part, own in found.items():
            partition, stop = self.partitions[part], start + len(own)
            at, labels = partition.position, partition.labels
            columns[start:stop, PART], columns[start:stop, OLD_CLOCK] = part, at.timed_out_until
            if (window := at.format_1_refund_window) is not None:
                for index in (
                    n for n in range(start, stop) if stored[n] and stored[n][0] != FORMAT
                ):
                    upgraded[index] = upgraded_user(stored[index], labels.names, window)
                    stored[index] = b""
            ranges.append((labels, start, stop - 1))
            start = stop
        unpack_users(table, stored, columns)
        for labels, first, last in ranges:
            numbers = table.rows[columns[first, OLD_START] : columns[last, OLD_STOP], LABEL]
            if len(numbers):
                numbers[:] = labels.codes_of(numbers, table.labels)
        if upgraded:
            columns[list(upgraded)] = self._with_upgraded(
                columns[list(upgraded)], list(upgraded.values())
            )
            self.rewritten += [len(self.columns) + index for index in upgraded]
        self.columns = np.concatenate([self.columns, columns]) if len(self.columns) else columns

    def revise(self, indexes: Iterable[int]) -> None:
        """Give these users a revision, with the events that they now have."""
        if not (chosen := list(filterfalse(self.revisions.__contains__, indexes))):
            return
        columns, heap = self.columns[chosen], self.table.heap
        events = iter(self.table.events(spans(columns[:, NEW_START], columns[:, NEW_STOP])))
        rows = columns[:, [PART, RARE, NEW_START, NEW_STOP]].tolist()
        ids = heap.strings(columns[:, USER_ID])
        for index, user_id, (part, packed, start, stop) in zip(chosen, ids, rows, strict=True):
            rare = decode_rare(heap.binary(packed)) if packed else RareState()
            own = list(islice(events, stop - start))
            self.revisions[index] = UserRevision(
                self.keys[index], user_id, rare, own, self._contexts[part]
            )

    def revision_of(self, part: int, key: UserKey) -> UserRevision:
        """A stored user must have been given one by `revise`."""
        index = self.places[part][key]
        if (revision := self.revisions.get(index)) is None:
            assert not self.columns.item(index, IS_STORED)
            revision = UserRevision(key, "", RareState(), [], self._contexts[part])
            self.revisions[index] = revision
        return revision

    def _with_upgraded(self, columns: Ints, users: list[UpgradedUser]) -> Ints:
        table, sizes = self.table, np.array([len(user.events) for user in users])
        events, money = [e for u in users for e in u.events], [m for u in users for m in u.money]
        first, credits = table.add_events(events, money), [c for u in users for c in u.credits]
        orders = first + np.flatnonzero(table.rows[first : table.used, KIND] == CONVERSION)
        table.rows[orders, LABEL] = table.labels.of([each for u in users for each in u.schemes])
        numbers, counts = (
            np.array(each, np.int64) for each in (list(chain(*credits)), list(map(len, credits)))
        )
        table.rows[orders, CREDIT] = pack_credits(table.heap, numbers, counts)
        columns[:, OLD_STOP] = columns[:, NEW_STOP] = first + sizes.cumsum()
        columns[:, OLD_START] = columns[:, NEW_START] = columns[:, OLD_STOP] - sizes
        columns[:, OLD_CLOCK] = [-1 if user.is_open else NEVER for user in users]
        columns[:, USER_ID] = table.heap.add([user.id for user in users])
        columns[:, RARE] = table.heap.add_binary([encode(u.rare) if u.rare else b"" for u in users])
        columns[:, PLAIN_FROM] = [NEVER if user.rare else 0 for user in users]
        return columns
