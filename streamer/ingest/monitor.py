"""What `ingest` tells probes and Prometheus."""

import collections

from prometheus_client import Counter, Gauge

from touchline.streamer.monitoring.process import ProcessMonitor

_JOB = "ingest"
_COUNTED = {
    "read": "Records of the source topics.",
    "skipped": "Those that gave no event.",
    "rejected": "Those that were passed on as rejects.",
}


class IngestMonitor(ProcessMonitor):
    def __init__(self) -> None:
        super().__init__("touchline_ingest", _JOB)
        self.counts = collections.Counter(dict.fromkeys(_COUNTED, 0))
        self.is_caught_up = False
        self._counters = {name: self.metric(Counter, name, text) for name, text in _COUNTED.items()}
        self._shown = collections.Counter[str]()
        caught_up = self.metric(Gauge, "caught_up", "1 if all that the topics held is delivered.")
        caught_up.set_function(lambda: self.is_caught_up)

    def on_turn(self, is_caught_up: bool) -> None:
        self.note(_JOB)
        for name, more in (self.counts - self._shown).items():
            self._counters[name].inc(more)
        self._shown, self.is_caught_up = self.counts.copy(), is_caught_up

    def on_outage(self) -> None:
        self.note(_JOB, is_waiting=True)
        self.is_caught_up = False
