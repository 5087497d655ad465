"""What a sink tells probes and Prometheus."""

import time

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector, generate_latest

from touchline.streamer.monitoring.monitor import STUCK_SECONDS


class SinkMonitor:
    def __init__(self) -> None:
        registry = self._registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def metric[Kind: (Counter, Gauge)](kind: type[Kind], name: str, help_: str) -> Kind:
            return kind(name, help_, (), "touchline_sink", registry=registry)

        self.records = metric(Counter, "records", "Records of the feed that were committed.")
        self.unreadable = metric(Counter, "unreadable", "Those that were not Touchline's.")
        self.rows = metric(Counter, "rows", "Rows written to `credits`.")
        self.lag = metric(Gauge, "lag_records", "Records that are known of and not committed.")
        self.daily_at = metric(Gauge, "daily_timestamp_seconds", "When `daily` was last current.")
        ready = metric(Gauge, "ready", "1 while /readyz succeeds.")
        ready.set_function(lambda: self.why_not_ready() is None)
        self._problems: dict[str, str | None] = {"credits": "has not read the feed yet"}
        self._stirred_at = time.monotonic()

    def note(self, table: str, is_waiting: bool = False) -> None:
        """How the last try to write a table went."""
        problem = f"{table} is waiting for a server" if is_waiting else None
        self._problems = self._problems | {table: problem}  # a new one, as probes read meanwhile
        self._stirred_at = time.monotonic()

    def why_not_healthy(self) -> str | None:
        """Waiting out an outage is healthy."""
        is_stuck = time.monotonic() - self._stirred_at > STUCK_SECONDS
        return f"stuck for over {STUCK_SECONDS} seconds" if is_stuck else None

    def why_not_ready(self) -> str | None:
        return next(filter(None, self._problems.values()), None) or self.why_not_healthy()

    def render(self) -> bytes:
        return generate_latest(self._registry)
