"""What a sink tells probes and Prometheus."""

from prometheus_client import Counter, Gauge

from touchline.streamer.monitoring.process import ProcessMonitor


class SinkMonitor(ProcessMonitor):
    def __init__(self) -> None:
        super().__init__("touchline_sink", "credits")
        metric = self.metric
        self.records = metric(Counter, "records", "Records of the feed that were committed.")
        self.unreadable = metric(Counter, "unreadable", "Those that were not Touchline's.")
        self.rows = metric(Counter, "rows", "Rows written to `credits`.")
        self.lag = metric(Gauge, "lag_records", "Records that are known of and not committed.")
        self.daily_at = metric(Gauge, "daily_timestamp_seconds", "When `daily` was last current.")
