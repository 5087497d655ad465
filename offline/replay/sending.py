"""Publishing a history to the input topic."""

import time
from collections.abc import Sequence
from itertools import repeat
from pathlib import Path

from touchline.models.journeys import SECOND
from touchline.offline.history.loading import Spend
from touchline.offline.history.rows import HistoryRows
from touchline.offline.replay.progress import progress_bar
from touchline.offline.replay.sources import BATCH_ROWS, open_files
from touchline.streamer.kafka.admin import Admin
from touchline.streamer.kafka.clients import KafkaUnavailable
from touchline.streamer.kafka.sender import Sender
from touchline.streamer.settings import Settings

_PATIENCE_SECONDS = 60


def send_files(
    paths: Sequence[Path],
    settings: Settings,
    speed: float | None = None,
    spend: Spend | None = None,
) -> int:
    """Publish files in time order, `speed` times as fast as they happened. Returns the count.

    Unusable rows are sent too, so that they end in the rejects like any other.
    """
    admin = Admin(settings)

    def give_up_at_last(waited: float) -> None:
        if waited > _PATIENCE_SECONDS:
            advice = "Then send again: what has already arrived will not count twice"
            raise KafkaUnavailable(f"{admin.clients.unavailable()}. {advice}")

    with open_files(paths, settings, None, spend, for_replay=False) as history:
        admin.create_missing_topics()
        sender, pace = Sender(admin.clients, give_up_at_last), _Pace(speed or 1)
        with progress_bar("Sending", history.rows) as advance:
            for rows in history.batches(BATCH_ROWS):
                if speed is None:
                    sender.put_all(zip(repeat(admin.input), rows.users, rows.records))
                else:
                    _send_paced(rows, sender, admin.input, pace)
                advance(len(rows))
            sender.flush()
        return history.rows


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
