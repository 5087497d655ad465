"""Filling a new namespace from the input topic of a running one."""

import logging
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor

from touchline.models.bundle import ModelBundle
from touchline.models.errors import TouchlineError, UsageError
from touchline.streamer.ingest.runner import Ingest
from touchline.streamer.kafka.admin import Admin
from touchline.streamer.kafka.backoff import Backoff, Stopped
from touchline.streamer.namespace.registry import Registry
from touchline.streamer.namespace.status import read_lag
from touchline.streamer.settings import Settings, Source
from touchline.streamer.stores.connection import RedisConnection
from touchline.streamer.stores.redis import RedisStore
from touchline.streamer.worker.loop import run_worker

log = logging.getLogger(__name__)

_NEAR = 10_000  # records. Under live traffic the lag is seldom 0
_LOOK_SECONDS, _QUIET_SECONDS = 1.0, 60.0


def rebuild(settings: Settings, old: str, stop: threading.Event, skip_lost: bool) -> None:
    """Copy and work until `stop` is set. Run again, it goes on where it was."""
    if old == settings.namespace:
        raise UsageError(f"--from {old} is the namespace itself; give the new one as --namespace")
    before = settings.model_copy(update={"namespace": old})
    topic = _require_whole(Admin(before), skip_lost)
    _copy_model(Registry.connect(before), Registry.connect(settings))
    copied = {"sources": {"old": Source(topic=(topic,))}, "metrics": "off"}
    ingest = Ingest(settings.model_copy(update=copied), (), stop)
    with ThreadPoolExecutor() as threads:
        jobs = [
            threads.submit(ingest.run, False, skip_lost),
            threads.submit(run_worker, settings, stop),
        ]
        try:
            _watch(settings, topic, ingest, jobs, stop)
        except Stopped:
            pass
        finally:
            stop.set()
    for job in jobs:
        job.result()


def _require_whole(admin: Admin, skip_lost: bool) -> str:
    if (topic := admin.input_topic()) is None:
        raise UsageError(f"there is no topic {admin.input}; check --from")
    if any(admin.first_offsets(topic.partitions)) and not skip_lost:
        raise TouchlineError(
            f"retention has removed the start of {admin.input}, so the new totals would lack it. "
            "`send` any older history to the new namespace first. Then add --skip-lost"
        )
    return admin.input


def _copy_model(old: Registry, new: Registry) -> None:
    if (versions := old.history()) and not new.history():
        new.push(ModelBundle.from_files(old.files(versions[0]), "cpu"))
        log.info("model %s is active in the new namespace too", versions[0])


def _watch(
    settings: Settings, topic: str, ingest: Ingest, jobs: list[Future[None]], stop: threading.Event
) -> None:
    admin, backoff, monitor = Admin(settings), Backoff(stop), ingest.monitor
    store = RedisStore(RedisConnection(settings.redis.get_secret_value()), settings.namespace)
    has_caught_up, is_quiet, used, used_at = False, False, -1, time.monotonic()
    while not stop.wait(_LOOK_SECONDS) and not any(job.done() for job in jobs):
        # What the old workers write to each other is skipped, and is no sign of a producer.
        if (now_used := monitor.counts["read"] - monitor.counts["skipped"]) != used:
            used, used_at, is_quiet = now_used, time.monotonic(), False
        if not monitor.is_caught_up or is_quiet:
            continue
        if not has_caught_up and backoff.retry(lambda: read_lag(store, admin)) <= _NEAR:
            has_caught_up = True
            print(
                f"{settings.namespace} has caught up. Start its workers, and point readers and "
                f"then producers at its topics. This goes on copying {topic} meanwhile",
                flush=True,
            )
        if has_caught_up and time.monotonic() - used_at >= _QUIET_SECONDS:
            is_quiet = True
            print(
                f"no event has come to {topic} for a minute. If all producers have moved, stop "
                "this and the old workers",
                flush=True,
            )
