"""Measures a worker, by the batch and by the scored journey but never by the event."""

from datetime import UTC

from touchline.models.bundle import ModelBundle, Scores
from touchline.models.journeys import SECOND, Journeys
from touchline.streamer.engine.outcome import Outcome
from touchline.streamer.events import feed
from touchline.streamer.events.cutting import OPEN
from touchline.streamer.events.times import now, parse_time
from touchline.streamer.monitoring.metrics import WorkerMetrics
from touchline.streamer.state.partition import OutboxEntry
from touchline.streamer.stores.base import Commit
from touchline.streamer.stores.connection import RedisConnection
from touchline.streamer.stores.redis import RedisStore
from touchline.streamer.totals.keys import EVENTS, REJECTS

# Shown at 0 from the start, since Prometheus sees no increase in a series' first sample.
_REASONS = ("malformed", "invalid", "too_large", "late", "future", "limit", "erased")


class Instruments:
    def __init__(self, metrics: WorkerMetrics) -> None:
        self._metrics = metrics
        self._events = {o: metrics.events.labels(o) for o in ("accepted", "duplicate", "rejected")}
        self._revised, self._retracted = map(metrics.revisions.labels, ("revised", "retracted"))
        self._scores = [metrics.scores.labels(outcome) for outcome in ("timed_out", "converted")]
        for reason in _REASONS:
            metrics.rejects.labels(reason)
        self._model: ModelBundle | None = None
        self._received: list[int] = []  # when the broker got each undelivered conversion

    def on_commit(self, committed: Outcome) -> None:
        for key, count in committed.ledger.totals.items():
            if key[0] == EVENTS and key[2] in self._events:
                self._events[key[2]].inc(count)
            elif key[0] == REJECTS:
                self._events["rejected"].inc(count)
                self._metrics.rejects.labels(key[2]).inc(count)
        for change in committed.changes:
            if change.old is not None and change.old.status != OPEN and not change.is_erased:
                new = change.new
                (self._retracted if new is None or new.status == OPEN else self._revised).inc()
        self._received += [origin.received_at for origin in committed.conversions]

    def on_publish(self, entry: OutboxEntry) -> None:
        if forwards := [suffix for suffix, _, _ in entry.messages].count(feed.EVENTS):
            self._metrics.forwards.inc(forwards)

    def on_delivered(self) -> None:
        """Record the conversions' latency, now that Kafka has all that was committed."""
        if self._received:
            delivered = now()
            for received in self._received:
                self._metrics.latency.observe(max(0, delivered - received) / SECOND)
            self._received.clear()

    def on_model(self, model: ModelBundle | None) -> None:
        if model is None or model is self._model:
            return
        self._model, metrics = model, self._metrics
        metrics.model.clear()
        metrics.model_history_end.clear()
        metrics.model.labels(model.version).set(1)
        if end := model.metadata.get("history_end"):
            metrics.model_history_end.labels(model.version).set(parse_time(end, UTC) / SECOND)

    def run_model(self, model: ModelBundle, journeys: Journeys) -> Scores:
        metrics = self._metrics
        with metrics.scoring.time():
            scores = model.score(journeys)
        outcomes = journeys.converted.tolist()
        for converted, probability in zip(outcomes, scores.probability.tolist(), strict=True):
            self._scores[converted].observe(probability)
        metrics.scored_touches.inc(len(journeys.time))
        for field, count in model.count_unknown(journeys).items():
            metrics.unknown.labels(field).inc(count)
        return scores


class TimedStore(RedisStore):
    def __init__(self, connection: RedisConnection, namespace: str, metrics: WorkerMetrics) -> None:
        super().__init__(connection, namespace)
        self._commits = metrics.commit

    def commit(self, *commits: Commit) -> None:
        with self._commits.time():
            super().commit(*commits)
