"""A partition's totals in a store.

A commit appends its difference to a log. Before that grows long enough to slow readers down, it is
folded into blocks of columns.
"""

import random
from collections.abc import Iterable
from functools import partial
from itertools import chain

import msgspec
import numpy as np
import zstandard

from touchline.streamer.events.decoded import Codes
from touchline.streamer.state.numbering import Numbering
from touchline.streamer.stores.base import Store, Write
from touchline.streamer.stores.fencing import FencingToken
from touchline.streamer.totals import blocks
from touchline.streamer.totals.columns import Columns
from touchline.streamer.totals.folding import fold, may_hold
from touchline.streamer.totals.keys import TIMELESS, Key
from touchline.streamer.totals.rows import Rows

TOTALS = "totals"  # a table of blocks
NAMES = "names"  # a log of the names in them, in the order of their codes
CHANGES = "changes"  # a log of the differences that are not in them yet
_LONGEST_LOG = 5000  # keys

# An entry of CHANGES is the number of key columns and of limbs, a byte each, then those, zipped.
# In format 1 it was zipped JSON.
_ZIPPED = zstandard.FRAME_HEADER
_decode_format_1 = msgspec.json.Decoder(tuple[list[Key], list[int]]).decode


class StoredTotals:
    """Writes one partition's totals. After a failed commit, discard it with its partition."""

    def __init__(self, fence: FencingToken) -> None:
        self._fence = fence
        self._zip = zstandard.ZstdCompressor(level=1).compress
        self._names: Numbering | None = None  # until the first change
        self._begin_log()

    def save(self, change: Rows, codes: Codes, write: Write) -> None:
        """Add a change of the totals to `write`. Raises Fenced."""
        if not len(change):
            return
        names = self._names = self._names or self._load()
        rows = change.recoded(partial(names.numbers_of, codes=codes))
        names.save(write)
        self._logged.append(rows)
        self._room -= len(rows)
        if self._room < 0:
            self._fold(write)
        else:
            arrays = rows.keys.astype("<i4").tobytes() + rows.limbs.astype("<i8").tobytes()
            write.appends[CHANGES] = bytes((len(rows.keys), len(rows.limbs))) + self._zip(arrays)

    def _begin_log(self) -> None:
        self._logged: list[Rows] = []
        # At random, so that partitions do not all fold at once and hold up the feed.
        self._room = random.randint(_LONGEST_LOG // 2, _LONGEST_LOG)

    def _load(self) -> Numbering:
        logs = self._fence.logs((NAMES, CHANGES))
        codes = _codes(logs[NAMES])
        saved, logged = len(codes), _changes(logs[CHANGES], codes)
        self._logged, self._room = [logged], self._room - len(logged)
        return Numbering(NAMES, codes.names, saved, msgspec.json.encode)

    def _fold(self, write: Write) -> None:
        changed = fold(Rows.joined(self._logged), partial(self._fence.get, TOTALS))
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
        unfolded = _changes(snapshot.logs[CHANGES], codes).by_kind()
        return chain(folded, unfolded), codes

    numbers = range(partitions) if isinstance(partitions, int) else partitions
    return Columns.joined(map(read, numbers))


def _codes(log: list[bytes]) -> Codes:
    codes = Codes()
    for entry in log:
        codes.of(msgspec.json.decode(entry))
    return codes


def _changes(log: list[bytes], codes: Codes) -> Rows:
    parts, unzip = [], zstandard.ZstdDecompressor().decompress
    keys, amounts = list[Key](), list[int]()
    for entry in log:
        if entry.startswith(_ZIPPED):
            more_keys, more_amounts = _decode_format_1(unzip(entry))
            keys += more_keys
            amounts += more_amounts
            continue
        width, depth, arrays = entry[0], entry[1], unzip(entry[2:])
        cells = len(arrays) // (4 * width + 8 * depth) * width
        limbs = np.frombuffer(arrays, "<i8", offset=4 * cells).reshape(depth, -1)
        parts.append(Rows(np.frombuffer(arrays, "<i4", cells).reshape(width, -1), limbs))
    return Rows.joined([Rows.of(keys, amounts, codes), *parts])
