"""Adding rows to a partition's blocks, a little at a time.

A journey counts on the day that it began, so a few seconds' changes reach back over weeks. Rows
therefore wait in one block of recent ones, and only the periods with most waiting are rewritten.

A period's block that outgrows its level joins those of the next, which are larger and cover fewer
days. So quiet days share a block, which zips far better, and busy ones are seldom rewritten.
"""

from collections.abc import Callable
from itertools import count

import numpy as np

from touchline.streamer.totals import blocks
from touchline.streamer.totals.rows import DAY, FIRST_NAME, KIND, Rows, runs_of

RECENT = "recent"  # the other blocks are named "period:level"
_MOST_RECENT_ROWS = 2000
_FIRST_LEVEL_ROWS, _GROWTH = 8192, 8

Read = Callable[[list[str]], list[bytes | None]]


def fold(rows: Rows, read: Read) -> dict[str, bytes | None]:
    """The blocks that change when `rows` are added, by name. None for one that is to go."""
    rows = _merged(rows, read([RECENT]), 0)
    lengths = np.array([span.stop - span.start for span in _spans(rows, 0).values()], np.int64)
    waits, fewest_first = np.empty(len(lengths), bool), lengths.argsort()
    waits[fewest_first] = lengths[fewest_first].cumsum() <= _MOST_RECENT_ROWS
    stays = waits.repeat(lengths)
    changed: dict[str, bytes | None] = {RECENT: next(blocks.pack(rows.where(stays), [slice(None)]))}

    rows = rows.where(~stays)
    for level in count():
        if not len(rows):
            break
        periods = np.unique(rows.keys[DAY] // _days_a_period(level)).tolist()
        names = [f"{period}:{level}" for period in periods]
        rows = _merged(rows, read(names), level)
        changed |= dict.fromkeys(names)
        outgrown, kept = np.zeros(len(rows), bool), {}
        for period, span in _spans(rows, level).items():
            if span.stop - span.start > _FIRST_LEVEL_ROWS * _GROWTH**level:
                outgrown[span] = True
            else:
                kept[f"{period}:{level}"] = span
        changed |= zip(kept, blocks.pack(rows, kept.values()), strict=True)
        rows = rows.where(outgrown)
    return changed


def may_hold(block_name: str, days: range) -> bool:
    if block_name == RECENT:
        return True
    period, level = map(int, block_name.split(":"))
    length = _days_a_period(level)
    return days.start // length <= period <= (days.stop - 1) // length


def _days_a_period(level: int) -> int:
    return (16, 4, 1)[min(level, 2)]


def _merged(rows: Rows, stored: list[bytes | None], level: int) -> Rows:
    """Add the rows to those of the stored blocks, and order the sums by period."""
    rows = Rows.joined([blocks.unpack(filter(None, stored)), rows])
    periods = rows.keys[DAY] // _days_a_period(level)
    days = rows.keys[DAY] - periods * _days_a_period(level)
    # Last names first, so that each model's amounts, which look alike, stand together.
    return rows.summed_by([periods, rows.keys[KIND], *rows.keys[FIRST_NAME:][::-1], days])


def _spans(rows: Rows, level: int) -> dict[int, slice]:
    return dict(runs_of(rows.keys[DAY] // _days_a_period(level)))
