"""What a process other than a worker tells probes and Prometheus."""

import time

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector, generate_latest

from touchline.streamer.monitoring.monitor import STUCK_SECONDS


class ProcessMonitor:
    """It is not ready until its `first_job` has been noted."""

    def __init__(self, prefix: str, first_job: str) -> None:
        self._prefix, self._registry = prefix, CollectorRegistry()
        ProcessCollector(registry=self._registry)
        ready = self.metric(Gauge, "ready", "1 while /readyz succeeds.")
        ready.set_function(lambda: self.why_not_ready() is None)
        self._problems: dict[str, str | None] = {first_job: "has not begun to read yet"}
        self._stirred_at = time.monotonic()

    def metric[Kind: (Counter, Gauge)](self, kind: type[Kind], name: str, help_: str) -> Kind:
        return kind(name, help_, (), self._prefix, registry=self._registry)

    def note(self, job: str, is_waiting: bool = False) -> None:
        """How the last try at a job went."""
        problem = f"{job} is waiting for a server" if is_waiting else None
        self._problems = self._problems | {job: problem}  # a new one, as probes read meanwhile
        self._stirred_at = time.monotonic()

    def why_not_healthy(self) -> str | None:
        """Waiting out an outage is healthy."""
        is_stuck = time.monotonic() - self._stirred_at > STUCK_SECONDS
        return f"stuck for over {STUCK_SECONDS} seconds" if is_stuck else None

    def why_not_ready(self) -> str | None:
        return next(filter(None, self._problems.values()), None) or self.why_not_healthy()

    def render(self) -> bytes:
        return generate_latest(self._registry)
