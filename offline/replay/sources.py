"""Histories as the engine reads them: batches, partition by partition."""

import logging
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

from touchline.offline.history.cohorts import COHORT_ROWS, SpilledCohort
from touchline.offline.history.contents import Contents
from touchline.offline.history.loading import History, Spend, open_history
from touchline.offline.history.pool import Pool
from touchline.offline.history.rows import HistoryRows
from touchline.offline.replay.playback import recorded_batches, recorded_partitions
from touchline.offline.spend.spent import Spent
from touchline.streamer.events.batch import Batch, Origin
from touchline.streamer.events.control import ANY_STATE, Settled
from touchline.streamer.events.times import NEVER, now
from touchline.streamer.settings import Settings

log = logging.getLogger(__name__)

BATCH_ROWS = 4000

# Batches with their partitions. Cohorts share no user, so each is a history by itself.
Cohort = Iterable[tuple[int, Batch]]


@dataclass(frozen=True)
class Source:
    cohorts: Callable[[], Iterable[Cohort]]  # each call starts from the beginning
    partitions: int = 1
    records: int | None = None  # how many, if known
    end: int | None = None
    skipped: int = 0
    pool: Pool = field(default_factory=lambda: Pool(1))
    is_resolved: bool = False  # whether its rows' links and shared orders have been applied
    contents: Sequence[Contents] = ()
    spent: Spent | None = None
    user_of: Callable[[str, int], str] = lambda id_, _: id_  # whose an id's events are at a time


@dataclass(frozen=True)
class FileCohort:
    """A cohort of rows from files, which can be sent to a process of the source's pool."""

    spilled: SpilledCohort
    batch_rows: int
    end: int  # of the history

    def __iter__(self) -> Iterator[tuple[int, Batch]]:
        offset = 0
        for rows in self.spilled.batches(self.batch_rows):
            offset += len(rows)
            records = cast(Sequence[bytes], rows)  # few are ever looked at
            # Rows are in order, so nothing is to come from before the last.
            is_last = offset == self.spilled.rows
            settled = Settled(
                ANY_STATE, NEVER if is_last else min(rows.last_time, now()), is_sorted=True
            )
            clock = self.end if is_last else -1
            yield 0, Batch(records, offset, _located_in(rows), rows.decoded(), None, settled, clock)


@contextmanager
def open_source(
    paths: Sequence[Path],
    settings: Settings,
    until: int | None = None,
    spend: Spend | None = None,
    in_time_order: bool = False,
) -> Iterator[Source]:
    """Open recordings in their recorded order, and event files or a mix of both in time order."""
    in_time_order |= bool(spend and spend.files)
    if not in_time_order and (partitions := recorded_partitions(paths)):
        yield Source(lambda: [recorded_batches(paths, settings, until)], partitions, end=until)
        return
    with open_files(paths, settings, until, spend, for_replay=True) as history:
        end = max(until or 0, history.last_time)
        cohorts = [FileCohort(each, COHORT_ROWS, end) for each in history.cohorts]
        yield Source(
            lambda: cohorts,
            1,
            history.rows,
            end,
            history.skipped,
            history.pool,
            history.is_resolved,
            list(history.sources.values()),
            history.spent,
            history.links.user_of,
        )


@contextmanager
def open_topic(
    settings: Settings,
    window: int | None = None,
    until: int | None = None,
    spend: Spend | None = None,
) -> Iterator[Source]:
    """What arrived in the input topic within `window`, by way of a temporary recording."""
    from touchline.offline.replay.recorder import record  # files need no Kafka clients

    with tempfile.TemporaryDirectory(prefix="touchline-") as directory:
        path = Path(directory) / "topic.rec"
        record(path, settings, None if window is None else max(0, now() - window))
        with open_source([path], settings, until, spend) as source:
            yield source


@contextmanager
def open_files(
    paths: Sequence[Path],
    settings: Settings,
    until: int | None,
    spend: Spend | None,
    for_replay: bool,
    hides_erased: bool = True,
    is_unread: Callable[[], bool] = lambda: False,
) -> Iterator[History]:
    with open_history(
        paths, settings, until, spend, for_replay, hides_erased, is_unread
    ) as history:
        if history.unusable:
            counts = f"{history.unusable:,} of {history.rows:,} rows"
            log.warning("%s cannot be used. The first: %s", counts, history.first_problem)
        if history.skipped:
            log.info(
                "%s records mean nothing to attribution and are skipped", f"{history.skipped:,}"
            )
        yield history


def records_source(records: Sequence[bytes]) -> Source:
    """Make a source of JSON records that are already in order."""

    def batches() -> Iterator[tuple[int, Batch]]:
        for start in range(0, len(records), BATCH_ROWS):
            part = records[start : start + BATCH_ROWS]
            end = start + len(part)
            settled = Settled(ANY_STATE, NEVER, is_sorted=True) if end == len(records) else None
            yield 0, Batch(part, end, _numbered_from(start + 1), settled=settled)

    return Source(lambda: [batches()], records=len(records))


def _numbered_from(first: int) -> Callable[[int], Origin]:
    return lambda index: Origin({"line": first + index}, now())


def _located_in(rows: HistoryRows) -> Callable[[int], Origin]:
    return lambda index: Origin(rows.position(index), now())
