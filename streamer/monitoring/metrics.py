"""Every metric. No label has more values than a short list or the model's own fields."""

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_LATENCIES = (*_SECONDS[2:], 60, 600, 3600)
_PROBABILITIES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.4, 0.6, 0.8)


class WorkerMetrics:
    """What one process has done since it started. Sum them over workers."""

    def __init__(self) -> None:
        registry = self._registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, help_: str, *labels: str) -> Counter:
            return Counter(name, help_, labels, "touchline", registry=registry)

        def gauge(name: str, help_: str, *labels: str) -> Gauge:
            return Gauge(name, help_, labels, "touchline", registry=registry)

        def histogram(name: str, help_: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
            return Histogram(name, help_, labels, "touchline", registry=registry, buckets=buckets)

        # Counted once committed, so a batch that is tried again counts once.
        self.events = counter("events", "Events accepted, duplicate or rejected.", "outcome")
        self.rejects = counter("rejects", "Rejected events.", "reason")
        self.revisions = counter("revisions", "Published journeys revised or retracted.", "kind")
        self.forwards = counter("forwards", "Records sent on to their user's partition.")

        # Where the time goes. A batch includes its scoring and its commits.
        self.batch = histogram("batch_seconds", "Processing what one poll has read.", _SECONDS)
        self.commit = histogram("commit_seconds", "Committing a batch to Redis.", _SECONDS)
        self.scoring = histogram("scoring_seconds", "One call to the learned models.", _SECONDS)
        self.latency = histogram(
            "conversion_latency_seconds",
            "From the broker's receipt of a conversion to the delivery of its attribution.",
            _LATENCIES,
        )

        # The worker's condition.
        self.ready = gauge("ready", "1 while /readyz succeeds.")
        self.partitions = gauge("partitions", "Partitions that this worker has loaded.")
        self.outbox = gauge("outbox_messages", "Messages committed but not yet delivered.")
        self.summary_failures = counter("summary_failures", "Summaries that could not be made.")

        # The learned models. Both gauges are absent until there is a model.
        self.model = gauge("model_info", "1 for the model that scores.", "version")
        self.model_history_end = gauge(
            "model_history_end_seconds", "The stream time that it was trained up to.", "version"
        )
        self.scores = histogram(
            "conversion_probability", "DARNN's scores, for drift.", _PROBABILITIES, "outcome"
        )
        self.scored_touches = counter("scored_touches", "Touches given to DARNN.")
        self.unknown = counter("unknown_values", "Those with a value that it lacks.", "field")

    def render(self) -> bytes:
        return generate_latest(self._registry)


class _NamespaceMetrics:
    """One reading of a namespace's committed state, which one worker serves.

    Their `instance` is the namespace. With `honor_labels`, a series therefore stays the same one
    when another worker takes over, and no sum can hold it twice.
    """

    def __init__(self, namespace: str) -> None:
        self._namespace = namespace
        self._registry = CollectorRegistry()

    def set(self, gauge: Gauge, value: float | None, *labels: str) -> None:
        if value is not None:
            gauge.labels(self._namespace, *labels).set(value)

    def render(self) -> bytes:
        return generate_latest(self._registry)

    def _gauge(self, name: str, help_: str, *labels: str) -> Gauge:
        return Gauge(name, help_, ("instance", *labels), "touchline", registry=self._registry)


class VitalMetrics(_NamespaceMetrics):
    """Cheap to read, so they stay fresh however long a summary takes."""

    def __init__(self, namespace: str) -> None:
        super().__init__(namespace)
        gauge = self._gauge
        self.lag = gauge("lag_records", "Input records not yet committed.")
        self.stream_time = gauge("stream_time_seconds", "The newest accepted timestamp.")
        self.redis_used = gauge("redis_used_bytes", "Memory in use on the fullest Redis primary.")
        self.redis_limit = gauge("redis_limit_bytes", "Its maxmemory, or else its machine's.")


class BusinessMetrics(_NamespaceMetrics):
    """The summary. Gauges, since revisions and refunds lower them. `window` is all, 7d or 30d."""

    def __init__(self, namespace: str) -> None:
        super().__init__(namespace)
        gauge, credit = self._gauge, ("window", "channel", "model")
        self.read_at = gauge("summary_timestamp_seconds", "When these figures were read.")
        self.journeys = gauge("journeys", "Journeys open, converted or timed out.", "status")
        self.conversions = gauge("conversions", "All conversions.", "window")
        self.value = gauge("value", "Their value.", "window")
        self.break_even = gauge("break_even_roas", "The ROAS that pays back: 1 over the margin.")

        # By channel: those that spend most, and `(other)` for the rest.
        self.spend = gauge("channel_spend", "A channel's spend.", "window", "channel")
        self.credited_conversions = gauge("channel_conversions", "Credited conversions.", *credit)
        self.credited_value = gauge("channel_value", "Credited value.", *credit)
        self.roas = gauge("channel_roas", "Credited value over spend, if it can be given.", *credit)
        self.cpa = gauge("channel_cpa", "Spend over credited conversions, likewise.", *credit)
        self.removal_effect = gauge(
            "channel_removal_effect", "The share of conversions lost without it.", *credit
        )

        # Only `incremental` has these. `bound` is low or high.
        self.intervals = {
            name: gauge(f"channel_{name}_bound", "An end of its 90% interval.", *credit, "bound")
            for name in ("conversions", "value", "roas")
        }
        self.evidence = gauge(
            "channel_evidence", "1 for what the figure rests on.", *credit, "evidence", "kind"
        )
        self.verdict = gauge("channel_verdict", "1 for its verdict, if any.", *credit, "verdict")
        self.next_test = gauge("next_test", "1 for the channel to test next.", "window", "channel")
