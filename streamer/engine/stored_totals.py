"""A partition's totals in a store: a log of differences, folded into the days now and then."""

import random

from touchline.streamer.stores.base import Fenced, Store, Write
from touchline.streamer.totals import Totals, pack

TOTALS = "totals"  # a table with one field a day
CHANGES = "changes"  # a log of the differences not yet folded into it
_SMALLEST_FOLD = 32 * 1024


class StoredTotals:
    """Throw it away with its partition, after any commit that failed."""

    def __init__(self, store: Store, number: int) -> None:
        self._store, self._number = store, number
        self._unfolded: Totals | None = None
        self._bytes_until_fold = _SMALLEST_FOLD

    def save(self, change: Totals, write: Write, token: bytes) -> None:
        """Add to `write` what stores the change. Raises Fenced unless `token` is current."""
        if not change:
            return
        if self._unfolded is None:
            snapshot = self._store.snapshot(self._number, logs=(CHANGES,))
            if snapshot.token != token:
                raise Fenced
            self._unfolded = Totals.unpack(snapshot.logs[CHANGES])
            self._bytes_until_fold -= sum(map(len, snapshot.logs[CHANGES]))
        self._unfolded.add(change.items())
        if self._bytes_until_fold > 0:
            write.appends[CHANGES] = pack(change)
            self._bytes_until_fold -= len(write.appends[CHANGES])
            return
        days = self._unfolded.by_day()
        stored = self._store.get(self._number, token, TOTALS, list(map(str, days)))
        folded = write.sets[TOTALS] = {}
        for (day, amounts), old in zip(days.items(), stored, strict=True):
            totals = Totals.unpack([old] if old else [])
            totals.add(amounts.items())
            folded[str(day)] = pack({key: amount for key, amount in totals.items() if amount})
        write.drops.append(CHANGES)
        self._unfolded = Totals()
        # Wait in proportion to what a fold rewrites, so that it costs the same per event.
        # At random, so that partitions do not all fold at once and hold up the feed.
        wait = max(_SMALLEST_FOLD, 2 * sum(map(len, folded.values())))
        self._bytes_until_fold = int(wait * random.uniform(1, 2))


def read_totals(store: Store, partitions: int) -> Totals:
    """The committed totals of all partitions."""
    snapshots = (store.snapshot(number, (TOTALS,), (CHANGES,)) for number in range(partitions))
    return Totals.unpack(
        packed
        for snapshot in snapshots
        for packed in (*snapshot.tables[TOTALS].values(), *snapshot.logs[CHANGES])
    )
