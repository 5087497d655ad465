"""Publishing a history to the input topic."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import repeat
from pathlib import Path

import polars as pl

from touchline.models.errors import TouchlineError
from touchline.models.journeys import SECOND
from touchline.offline.history.loading import Spend
from touchline.offline.history.rows import HistoryRows
from touchline.offline.replay.backfill import Backfill, Forgotten
from touchline.offline.replay.progress import progress_bar
from touchline.offline.replay.sources import open_files
from touchline.streamer.events.event import CONVERSION, REFUND
from touchline.streamer.kafka.admin import Admin
from touchline.streamer.kafka.clients import KafkaUnavailable
from touchline.streamer.kafka.sender import Sender
from touchline.streamer.settings import Settings

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 60
_ROWS_AT_ONCE = 1000


def send_files(
    paths: Sequence[Path],
    settings: Settings,
    speed: float | None = None,
    spend: Spend | None = None,
    skip_late: bool = False,
) -> int:
    """Publish files in time order, `speed` times as fast as they happened. Returns the count.

    Unusable rows are sent too, so that they end in the rejects like any other.
    """
    admin = Admin(settings)

    def give_up_at_last(waited: float) -> None:
        if waited > _PATIENCE_SECONDS:
            advice = "Then send again with --skip-late: nothing will count twice"
            raise KafkaUnavailable(f"{admin.clients.unavailable()}. {advice}")

    # A namespace that may have counted an erased user's events must know them again by their id.
    is_empty = not any(admin.end_offsets(admin.partition_count(admin.input)))

    def is_unread() -> bool:
        # A new broker cannot yet describe a group, and a producer may not be allowed to.
        with suppress(TouchlineError):
            return is_empty and not admin.has_workers()
        return True

    with open_files(paths, settings, None, spend, False, is_empty, is_unread) as history:
        sender, pace, sent = Sender(admin.clients, give_up_at_last), _Pace(speed or 1), 0
        backfill = Backfill(settings, admin, sender, history)
        forgotten = backfill.forgotten()
        if not skip_late:
            forgotten.require_before(history)
        with progress_bar("Sending", history.rows) as advance:
            for given in history.batches(_ROWS_AT_ONCE):
                rows = _without_late(given, forgotten) if skip_late else given
                if speed is None:
                    sender.put_all(zip(repeat(admin.input), rows.users, rows.records))
                    backfill.advance(rows.times)
                else:
                    _send_paced(rows, sender, admin.input, pace)
                sent += len(rows)
                advance(len(given))
            sender.flush()
        if sent < history.rows:
            log.warning("%s late records were left out", f"{history.rows - sent:,}")
        return sent


def _without_late(rows: HistoryRows, forgotten: Forgotten) -> HistoryRows:
    kind, time_ = pl.col("kind"), pl.col("rank") // 2
    is_late = (kind < CONVERSION) & time_.is_between(0, forgotten.touches)
    is_late |= kind.is_in((CONVERSION, REFUND)) & (time_ <= forgotten.orders)
    return replace(rows, frame=rows.frame.filter(~is_late))


class _Pace:
    def __init__(self, speed: float) -> None:
        self._speed = speed
        self._start: tuple[int, float] | None = None

    def wait_for(self, event_time: int) -> None:
        first, started = self._start = self._start or (event_time, time.monotonic())
        delay = started + (event_time - first) / SECOND / self._speed - time.monotonic()
        if delay > 0:
            time.sleep(delay)


def _send_paced(rows: HistoryRows, sender: Sender, topic: str, pace: _Pace) -> None:
    for user_id, record, event_time in zip(rows.users, rows.records, rows.times, strict=True):
        if user_id:
            pace.wait_for(event_time)
        sender.put(topic, user_id, record)
