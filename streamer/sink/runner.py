"""The loop of `sink`: follow the feed, refresh the daily table, and wait out outages."""

import logging
import threading
import time
from contextlib import closing, suppress

from touchline.models.errors import UsageError
from touchline.models.journeys import SECOND
from touchline.streamer.ingest.stopping import finish_or_leave
from touchline.streamer.kafka.admin import Admin
from touchline.streamer.kafka.backoff import OUTAGES, Backoff, Stopped
from touchline.streamer.monitoring.server import serving
from touchline.streamer.settings import Settings
from touchline.streamer.sink.daily import DailySource, refresh
from touchline.streamer.sink.database import Database
from touchline.streamer.sink.follower import Follower
from touchline.streamer.sink.monitor import SinkMonitor
from touchline.streamer.stores.base import StoreUnavailable

log = logging.getLogger(__name__)

_IDLE_SECONDS = 0.5
_DAILY_SHARE = 0.1  # of the time, at most


class Sink:
    """It fails if it cannot connect when made, and waits out later outages."""

    def __init__(self, settings: Settings, stop: threading.Event, skip_lost: bool = False) -> None:
        if settings.postgres is None:
            raise UsageError("set TOUCHLINE_POSTGRES to postgresql://user:password@host/database")
        self._settings, self._stop, self.monitor = settings, stop, SinkMonitor()
        self._database = Database(settings.postgres.get_secret_value(), settings.namespace)
        with self._database.transaction():
            pass
        self._totals = DailySource(settings)
        self._follower = Follower(Admin(settings), self._database, self.monitor, skip_lost)
        self._next_daily = 0.0

    def run(self, once: bool = False) -> int:
        """Until asked to stop or, with `once`, until it has caught up. Returns the records read."""
        with serving(self._settings.metrics, self.monitor):
            log.info("keeping the tables in the schema %s", self._database.schema)
            finish_or_leave(lambda: self._work(once), self._stop)
        return self._follower.records

    def _work(self, once: bool) -> None:
        backoff = Backoff(self._stop)
        with closing(self._database), closing(self._follower), suppress(Stopped):
            while True:
                try:
                    self._turn(once)
                    if once or self._stop.wait(_IDLE_SECONDS):
                        return
                except OUTAGES as problem:
                    self.monitor.note("credits", is_waiting=True)
                    backoff.wait(problem)

    def _turn(self, once: bool) -> None:
        with closing(self._follower.catch_up()) as batches:
            for _ in batches:
                self.monitor.note("credits")
                if self._stop.is_set():
                    raise Stopped
                if not once:
                    self._refresh_daily_if_due()
        self.monitor.note("credits")
        (self._refresh_daily if once else self._refresh_daily_if_due)()

    def _refresh_daily_if_due(self) -> None:
        if (started := time.monotonic()) < self._next_daily:
            return
        try:
            self._refresh_daily()
        except StoreUnavailable as problem:  # `credits` needs no Redis, and goes on
            log.warning("the daily table must wait: %s", problem)
            self.monitor.note("daily", is_waiting=True)
        took = time.monotonic() - started
        pause = max(self._settings.summary_interval / SECOND, took / _DAILY_SHARE)
        self._next_daily = started + pause

    def _refresh_daily(self) -> None:
        # Read in the transaction, or another sink's newer totals could be overwritten.
        with self._database.transaction() as cursor:
            if (table := self._totals.read()) is not None:
                refresh(cursor, table)
        self.monitor.note("daily", is_waiting=table is None)
        if table is None:
            log.warning("Redis holds nothing of this namespace, so the daily table stays as it is")
        else:
            self.monitor.daily_at.set_to_current_time()
