"""Measures a worker, by the batch and by the scored journey but never by the event."""

import logging
from datetime import UTC
from itertools import chain

from touchline.models.bundle import ModelBundle, Scores
from touchline.models.journeys import SECOND, Journeys
from touchline.streamer.engine.outcome import Outcome
from touchline.streamer.events.batch import Origin
from touchline.streamer.events.times import now, parse_time
from touchline.streamer.monitoring.metrics import WorkerMetrics
from touchline.streamer.stores.base import Commit
from touchline.streamer.stores.connection import RedisConnection
from touchline.streamer.stores.redis import RedisStore
from touchline.streamer.totals.keys import EVENTS, REJECTS

log = logging.getLogger(__name__)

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
        self._has_forwarded = self._has_been_late = False
        self._received: list[int] = []  # when the broker got each undelivered conversion

    def on_commit(self, committed: Outcome) -> None:
        for key, count in chain(*(each.items() for each in committed.counts)):
            if key[0] == EVENTS and key[2] in self._events:
                self._events[key[2]].inc(count)
            elif key[0] == REJECTS:
                self._events["rejected"].inc(count)
                self._metrics.rejects.labels(key[2]).inc(count)
        self._revised.inc(committed.revised)
        self._retracted.inc(committed.retracted)
        self._received += [origin.received_at for origin in chain(*committed.conversions)]
        self._metrics.forwards.inc(committed.forwards)
        if committed.first_forward and not self._has_forwarded:
            self._has_forwarded = True
            log.warning(
                "the record at %s is in the wrong partition, and is forwarded. Nothing is lost, "
                "but it is quicker to key records by user_id with the murmur2 partitioner (in "
                "librdkafka, partitioner=murmur2_random). Further ones are only counted",
                _place(committed.first_forward),
            )
        if committed.first_late and not self._has_been_late:
            self._has_been_late, (origin, why) = True, committed.first_late
            log.warning(
                "the record at %s is late: %s. Further ones are only in the rejects",
                _place(origin),
                why,
            )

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


def _place(origin: Origin) -> str:
    return " ".join(f"{name} {value}" for name, value in origin.position.items())


class TimedStore(RedisStore):
    def __init__(self, connection: RedisConnection, namespace: str, metrics: WorkerMetrics) -> None:
        super().__init__(connection, namespace)
        self._commits = metrics.commit

    def commit(self, *commits: Commit) -> None:
        with self._commits.time():
            super().commit(*commits)
