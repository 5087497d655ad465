"""The leading worker's chores: the namespace's metrics, and the `.channels` topic.

They run on background threads, and nothing that goes wrong in them stops the worker.
"""

import logging
from functools import partial

from touchline.models.errors import TouchlineError
from touchline.models.journeys import SECOND
from touchline.streamer.events import feed
from touchline.streamer.kafka.admin import Admin
from touchline.streamer.kafka.sender import Sender
from touchline.streamer.monitoring.background import Background
from touchline.streamer.monitoring.monitor import Monitor
from touchline.streamer.monitoring.summariser import Request, Summariser
from touchline.streamer.monitoring.vitals import read_vitals
from touchline.streamer.settings import Settings
from touchline.streamer.stores.connection import RedisConnection
from touchline.streamer.totals.view import View

log = logging.getLogger(__name__)

_VITALS_SECONDS = 2.0
_LARGEST_SHARE = 0.2  # of a core, for summaries


class Reporter:
    def __init__(
        self,
        settings: Settings,
        partitions: int,
        connection: RedisConnection,
        admin: Admin,
        monitor: Monitor,
    ) -> None:
        self._monitor, self._admin = monitor, admin
        self._read_vitals = partial(read_vitals, connection, admin, settings.namespace, partitions)
        url, wants_metrics = settings.redis.get_secret_value(), settings.metrics.lower() != "off"
        self._summariser = Summariser(
            Request(
                url,
                settings.namespace,
                partitions,
                settings.timezone,
                wants_metrics,
                View().under(settings),
            )
        )
        self._sender: Sender | None = None  # its own, so that events never wait for a summary
        self._problem = ""
        self._background = Background(vital=False)
        interval = settings.summary_interval / SECOND
        self._background.repeat(interval, self._report_summary)
        if wants_metrics:
            self._background.repeat(min(interval, _VITALS_SECONDS), self._report_vitals)

    def close(self) -> None:
        self._background.close()
        self._summariser.close()

    def _report_vitals(self) -> None:
        if self._monitor.leads:
            self._monitor.namespace_metrics["vitals"] = self._read_vitals()

    def _report_summary(self) -> float | None:
        if not self._monitor.leads:
            self._summariser.close()
            return None
        answer = self._summariser.ask()
        if self._background.is_closed or not self._monitor.leads:
            self._summariser.close()
            return None
        if not answer.problem:
            self._monitor.namespace_metrics["business"] = answer.metrics
        problem = answer.problem or self._publish(answer.summary)
        if problem:
            self._monitor.metrics.summary_failures.inc()
            if problem != self._problem:
                log.warning("the summary is not published: %s. Events go on", problem.rstrip("."))
        self._problem = problem
        return answer.cpu_seconds * (1 / _LARGEST_SHARE - 1)

    def _publish(self, summary: bytes) -> str:
        """Returns what went wrong, if anything."""
        try:
            sender = self._sender = self._sender or Sender(self._admin.clients, self._on_wait)
            sender.put(self._admin.topics[feed.CHANNELS], "summary", summary)
            sender.flush()
        except TouchlineError as error:
            self._sender = None  # a sender that has failed cannot be used again
            return str(error)
        return ""

    def _on_wait(self, _: float) -> None:
        if self._background.is_closed:
            raise self._admin.clients.unavailable()
