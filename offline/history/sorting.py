"""Sorts more rows than fit in memory: sorted runs go to disk in blocks, and are merged back."""

import io
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import polars as pl

from touchline.offline.history.spill import Spill

RUN_BYTES = 128 * 1024 * 1024
BLOCK_ROWS = 2048
MERGE_BYTES = 16 * 1024 * 1024
ORDER = ("rank", "place")  # within a group. The last is unique


class Block(NamedTuple):
    first_group: int
    first: tuple[int, int]  # its first row's columns of ORDER
    last_group: int
    start: int
    size: int


class Sorter:
    """Writes rows as blocks that are sorted by `group`, and then by ORDER."""

    def __init__(self, spill: Spill) -> None:
        self._spill = spill
        self._blocks: list[Block] = []
        self._run: list[pl.DataFrame] = []
        self._run_bytes = 0.0

    def add(self, rows: pl.DataFrame) -> None:
        self._run.append(rows)
        self._run_bytes += rows.estimated_size()
        if self._run_bytes >= RUN_BYTES:
            self._flush()

    def blocks(self) -> list[Block]:
        self._flush()
        return sorted(self._blocks)

    def _flush(self) -> None:
        if not self._run:
            return
        run = _joined(self._run).rechunk().sort("group", *ORDER)
        self._run, self._run_bytes = [], 0
        for rows in run.iter_slices(BLOCK_ROWS):
            buffer = io.BytesIO()
            rows.write_ipc_stream(buffer, compat_level=pl.CompatLevel.oldest())
            groups, first = rows["group"], (rows["rank"][0], rows["place"][0])
            start = self._spill.append(buffer.getbuffer())
            self._blocks.append(Block(groups[0], first, groups[-1], start, buffer.tell()))


def merged(spill: Spill, blocks: Iterable[Block], groups: range) -> Iterator[pl.DataFrame]:
    """Yield the rows of `groups`, sorted by ORDER. One group may be larger than memory."""
    is_wanted = pl.col("group").is_between(groups[0], groups[-1])
    # Blocks come in the order of their first rows, so whatever is before the next block's first
    # row is final. At most one block of each run has to be held back.
    held: list[pl.DataFrame] = []
    fresh_bytes = held_bytes = 0.0
    for block in blocks:
        if groups == range(block.first_group, block.first_group + 1) and fresh_bytes >= max(
            MERGE_BYTES, held_bytes
        ):
            (rank, place), rows = block.first, _joined(held).filter(is_wanted)
            final = (pl.col("rank") < rank) | ((pl.col("rank") == rank) & (pl.col("place") < place))
            yield rows.filter(final).sort(ORDER)
            held = [rows.filter(~final)]
            fresh_bytes, held_bytes = 0, held[0].estimated_size()
        held.append(pl.read_ipc_stream(spill.read(block.start, block.size)))
        fresh_bytes += block.size
    yield _joined(held).filter(is_wanted).sort(ORDER)


def _joined(frames: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(frames, how="vertical_relaxed")  # a column may be Null in some
