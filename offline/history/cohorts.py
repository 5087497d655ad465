"""Cohorts: sets of users whose rows are replayed together, apart from all others.

Journeys do not depend on how users are partitioned or records batched. So a cohort's whole history
can be one batch, and then no user's state is stored and loaded between their events.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from touchline.offline.history.numbering import number_ties
from touchline.offline.history.rows import HistoryRows
from touchline.offline.history.sorting import Block, Sorter, merged
from touchline.offline.history.spill import Spill
from touchline.streamer.settings import Settings

GROUPS = 1024
COHORT_ROWS = 50_000


@dataclass(frozen=True)
class SpilledCohort:
    """Says where a cohort's rows are in the spill, and so is cheap to send to another process."""

    spill: Spill
    blocks: list[Block]
    groups: range
    rows: int
    paths: Sequence[Path]
    settings: Settings

    def batches(self, size: int) -> Iterator[HistoryRows]:
        """Yield the rows, at most `size` at a time.

        Unreadable rows come first. The rest are ordered by time, touches first, then file and line.
        """
        frames = merged(self.spill, self.blocks, self.groups)
        whole = (HistoryRows(frame, self.spill, self.paths) for frame in frames if frame.height)
        for rows in number_ties(whole, self.settings):
            for start in range(0, len(rows), size):
                yield rows.part(start, start + size)


class Cohorts:
    """Deals rows into cohorts by their user. Unless `are_many`, there is only one."""

    def __init__(self, spill: Spill, settings: Settings, are_many: bool) -> None:
        self._spill, self._settings, self._are_many = spill, settings, are_many
        self._sorter = Sorter(spill)
        self._sizes = np.zeros(GROUPS, np.int64)

    def add(self, rows: pl.DataFrame) -> None:
        group = pl.col("user").hash() % GROUPS if self._are_many else pl.lit(0)
        rows = rows.with_columns(group=group.cast(pl.Int16))
        self._sizes += np.bincount(rows["group"].to_numpy(), minlength=GROUPS)
        self._sorter.add(rows)

    def close(self, paths: Sequence[Path]) -> list[SpilledCohort]:
        spans = self._spans()
        starts = [groups.start for groups, _ in spans]
        blocks: list[list[Block]] = [[] for _ in spans]
        for block in self._sorter.blocks():
            first = bisect_right(starts, block.first_group) - 1
            for each in blocks[first : bisect_right(starts, block.last_group)]:
                each.append(block)
        return [
            SpilledCohort(self._spill, own, *span, paths, self._settings)
            for own, span in zip(blocks, spans, strict=True)
        ]

    def _spans(self) -> list[tuple[range, int]]:
        """Each cohort's groups and row count. Only a single group may exceed COHORT_ROWS."""
        spans: list[tuple[range, int]] = []
        for group in np.flatnonzero(self._sizes).tolist():
            first, rows = group, int(self._sizes[group])
            if spans and spans[-1][1] + rows <= COHORT_ROWS:
                groups, earlier = spans.pop()
                first, rows = groups.start, rows + earlier
            spans.append((range(first, group + 1), rows))
        return spans
