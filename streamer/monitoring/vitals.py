"""The namespace's lag, stream time and Redis memory."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from touchline.models.errors import TouchlineError
from touchline.models.journeys import SECOND
from touchline.streamer.kafka.admin import Admin
from touchline.streamer.monitoring.metrics import VitalMetrics
from touchline.streamer.namespace.status import read_lag, read_stream_time
from touchline.streamer.stores.connection import RedisConnection
from touchline.streamer.stores.redis import RedisStore

log = logging.getLogger(__name__)


def read_vitals(connection: RedisConnection, admin: Admin, namespace: str, count: int) -> bytes:
    """Rendered metrics of a namespace with `count` partitions. What cannot be read is left out."""
    metrics, store = VitalMetrics(namespace), RedisStore(connection, namespace)
    with _if_possible():
        used, limit = connection.fullest_memory()
        metrics.set(metrics.redis_used, used)
        metrics.set(metrics.redis_limit, limit or None)
    with _if_possible():
        if (time := read_stream_time(store, count)) is not None:
            metrics.set(metrics.stream_time, time / SECOND)
        metrics.set(metrics.lag, read_lag(store, admin))
    return metrics.render()


@contextmanager
def _if_possible() -> Iterator[None]:
    try:
        yield
    except TouchlineError as problem:
        log.debug("a metric cannot be read: %s", problem)
