"""Adding rows to a partition's blocks, a little at a time.

A journey counts on the day that it began, so a few seconds' changes reach back over weeks. Rows
therefore wait in one block of recent ones, and only the days with the most waiting are rewritten.
"""

from collections.abc import Callable
from itertools import count

import numpy as np

from touchline.streamer.columns import blocks
from touchline.streamer.columns.rows import DAY, KIND, Rows, runs_of

RECENT = "recent"  # the other blocks are named "day:level"
_MOST_RECENT_ROWS = 2000
# A block that outgrows its level joins the next, so that most folds rewrite little of a large day.
_FIRST_LEVEL_ROWS, _GROWTH = 8192, 8

Read = Callable[[list[str]], list[bytes | None]]


def fold(rows: Rows, read: Read) -> dict[str, bytes | None]:
    """The blocks that change when `rows` are added, by name. None for one that is to go."""
    rows = _merged(rows, read([RECENT]))
    lengths = np.array([span.stop - span.start for _, span in runs_of(rows.keys[DAY])], np.int64)
    waits, fewest_first = np.empty(len(lengths), bool), lengths.argsort()
    waits[fewest_first] = lengths[fewest_first].cumsum() <= _MOST_RECENT_ROWS
    stays = waits.repeat(lengths)
    changed: dict[str, bytes | None] = {RECENT: next(blocks.pack(rows.where(stays), [slice(None)]))}

    rows = rows.where(~stays)
    for level in count():
        if not len(rows):
            break
        names = [f"{day}:{level}" for day, _ in runs_of(rows.keys[DAY])]
        rows = _merged(rows, read(names))
        changed |= dict.fromkeys(names)
        outgrown, kept = np.zeros(len(rows), bool), {}
        for day, span in runs_of(rows.keys[DAY]):
            if span.stop - span.start > _FIRST_LEVEL_ROWS * _GROWTH**level:
                outgrown[span] = True
            else:
                kept[f"{day}:{level}"] = span
        changed |= zip(kept, blocks.pack(rows, kept.values()), strict=True)
        rows = rows.where(outgrown)
    return changed


def day_of(block_name: str) -> int | None:
    return None if block_name == RECENT else int(block_name.partition(":")[0])


def _merged(rows: Rows, stored: list[bytes | None]) -> Rows:
    """In the order of their days."""
    rows = Rows.joined([blocks.unpack(filter(None, stored)), rows])
    # Last names first, so that each model's amounts, which look alike, stand together.
    return rows.summed([DAY, KIND, *range(len(rows.keys) - 1, DAY, -1)])
