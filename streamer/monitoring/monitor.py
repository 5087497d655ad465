"""What a worker knows of its own condition, for the thread that answers probes and scrapes."""

import threading
import time

from touchline.streamer.kafka.backoff import Backoff
from touchline.streamer.monitoring.metrics import WorkerMetrics

_BUSY_SECONDS = 15  # a turn of the loop that takes longer is no longer just a large batch
STUCK_SECONDS = 300


class Monitor:
    def __init__(self) -> None:
        self.metrics = WorkerMetrics()
        self.metrics.ready.set_function(lambda: self.why_not_ready() is None)
        self.assigned: set[int] = set()
        self.has_joined = False
        self.kafka_answers = True
        self.namespace_metrics: dict[str, bytes] = {}  # already rendered, by their source
        self._has_all_loaded = False
        self._turned_at = self._stirred_at = time.monotonic()

    @property
    def leads(self) -> bool:
        """Whether this is the one worker that speaks for the whole namespace."""
        return 0 in self.assigned

    def on_turn(self, has_all_loaded: bool) -> None:
        self._has_all_loaded = has_all_loaded
        self._turned_at = self._stirred_at = time.monotonic()

    def on_outage(self) -> None:
        self._has_all_loaded = False
        self._stirred_at = time.monotonic()

    def why_not_healthy(self) -> str | None:
        """Name a problem that a restart may cure, if any. Waiting out an outage is healthy."""
        if time.monotonic() - self._stirred_at > STUCK_SECONDS:
            return f"stuck for over {STUCK_SECONDS} seconds"
        return None

    def why_not_ready(self) -> str | None:
        if not self.has_joined:
            return "has not joined the consumer group yet"
        if not self.kafka_answers:
            return "Kafka does not answer"
        if not self._has_all_loaded or time.monotonic() - self._turned_at > _BUSY_SECONDS:
            return "waiting for Kafka or Redis, or loading partitions or a model"
        return None

    def render(self) -> bytes:
        shared = list(self.namespace_metrics.values()) if self.leads else []
        return b"".join([self.metrics.render(), *shared])


class WatchedBackoff(Backoff):
    def __init__(self, stop: threading.Event, monitor: Monitor) -> None:
        super().__init__(stop)
        self._monitor = monitor

    def wait(self, problem: Exception) -> None:
        self._monitor.on_outage()
        super().wait(problem)
