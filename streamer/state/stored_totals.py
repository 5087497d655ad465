"""A partition's totals in a store.

A commit appends its difference to a log. Before that grows long enough to slow readers down, it is
folded into blocks of columns.
"""

import random
from collections.abc import Iterable
from functools import partial
from itertools import chain

import msgspec
import zstandard

from touchline.streamer.stores.base import Store, Write
from touchline.streamer.stores.fencing import FencingToken
from touchline.streamer.totals import blocks
from touchline.streamer.totals.columns import Columns
from touchline.streamer.totals.folding import fold, may_hold
from touchline.streamer.totals.keys import TIMELESS, Key, Totals
from touchline.streamer.totals.rows import Codes, Rows

TOTALS = "totals"  # a table of blocks
NAMES = "names"  # a log of the names in them, in the order of their codes
CHANGES = "changes"  # a log of the differences that are not in them yet
_LONGEST_LOG = 5000  # keys

# JSON, because amounts outgrow the 64 bits that msgpack allows.
_encode = msgspec.json.Encoder().encode
_decode_change = msgspec.json.Decoder(tuple[list[Key], list[int]]).decode


class StoredTotals:
    """Writes one partition's totals. After a failed commit, discard it with its partition."""

    def __init__(self, fence: FencingToken) -> None:
        self._fence = fence
        self._zip = zstandard.ZstdCompressor(level=1).compress
        self._codes: Codes | None = None  # until the first change
        self._begin_log()

    def save(self, change: Totals, write: Write) -> None:
        """Add a change of the totals to `write`. Raises Fenced."""
        if not change:
            return
        if self._codes is None:
            self._codes = self._load()
        keys, amounts = list(change), list(change.values())
        self._keys += keys
        self._amounts += amounts
        if len(self._keys) <= self._fold_after:
            write.appends[CHANGES] = self._zip(_encode((keys, amounts)))
        else:
            self._fold(self._codes, write)

    def _begin_log(self) -> None:
        self._keys: list[Key] = []
        self._amounts: list[int] = []
        # At random, so that partitions do not all fold at once and hold up the feed.
        self._fold_after = random.randint(_LONGEST_LOG // 2, _LONGEST_LOG)

    def _load(self) -> Codes:
        logs = self._fence.logs((NAMES, CHANGES))
        self._keys, self._amounts = _changes(logs[CHANGES])
        return _codes(logs[NAMES])

    def _fold(self, codes: Codes, write: Write) -> None:
        known = len(codes)
        rows = Rows.of(self._keys, self._amounts, codes)
        if new_names := codes.names[known:]:
            write.appends[NAMES] = _encode(new_names)
        changed = fold(rows, partial(self._fence.get, TOTALS))
        write.sets[TOTALS] = {name: block for name, block in changed.items() if block}
        write.deletes[TOTALS] = [name for name, block in changed.items() if not block]
        write.drops.append(CHANGES)
        self._begin_log()


def read_totals(store: Store, partitions: int | range, days: range | None = None) -> Columns:
    """The committed totals of the partitions. With `days`, those of other days may be missing."""

    def is_wanted(name: str) -> bool:
        return days is None or may_hold(name, days) or may_hold(name, range(TIMELESS, TIMELESS + 1))

    def read(number: int) -> tuple[Iterable[Rows], Codes]:
        snapshot = store.snapshot(number, (TOTALS,), (NAMES, CHANGES))
        stored, codes = snapshot.tables[TOTALS], _codes(snapshot.logs[NAMES])
        folded = blocks.unpack_by_kind(stored[name] for name in stored if is_wanted(name))
        unfolded = Rows.of(*_changes(snapshot.logs[CHANGES]), codes).by_kind()
        return chain(folded, unfolded), codes

    numbers = range(partitions) if isinstance(partitions, int) else partitions
    return Columns.joined(map(read, numbers))


def _codes(log: list[bytes]) -> Codes:
    codes = Codes()
    for entry in log:
        codes.of(msgspec.json.decode(entry))
    return codes


def _changes(log: list[bytes]) -> tuple[list[Key], list[int]]:
    keys, amounts, unzip = [], [], zstandard.ZstdDecompressor().decompress
    for entry in log:
        more_keys, more_amounts = _decode_change(unzip(entry))
        keys += more_keys
        amounts += more_amounts
    return keys, amounts
