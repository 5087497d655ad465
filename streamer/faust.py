"""A worker inside a Faust app. Needs the extra `faust`.

Records do not pass through Faust's consumer, which delivers aborted transactions, commits events
that it never processed and undoes seeks. The worker reads for itself, on a thread, so it shares
partitions with `touchline run` and never blocks the event loop.
"""

import asyncio
import logging
import threading
from contextlib import suppress
from typing import NamedTuple

from faust import App, TopicT
from mode import Service

from touchline.models.errors import TouchlineError
from touchline.streamer.events import feed
from touchline.streamer.kafka.admin import Admin
from touchline.streamer.kafka.backoff import OUTAGES
from touchline.streamer.settings import Settings, load_settings
from touchline.streamer.worker.loop import run_worker

log = logging.getLogger(__name__)

_RESTART_SECONDS = 1


class Feed(NamedTuple):
    """The output topics, for the app's own agents. Their values are decoded JSON."""

    attributions: TopicT
    timeouts: TopicT
    channels: TopicT
    rejects: TopicT


def attach(app: App, settings: Settings | None = None) -> Feed:
    """Run a worker whenever `app` runs, by default with the settings of `touchline run`.

    An unexpected exception restarts it from the last commit, as Faust restarts an agent. What
    would stop `touchline run` with a message crashes the app with that message.
    """
    chosen = settings or load_settings()

    class Touchline(Service):
        async def on_start(self) -> None:
            self._stop = threading.Event()
            self._work = asyncio.ensure_future(asyncio.to_thread(_supervise, chosen, self._stop))

        @Service.task
        async def _watch(self) -> None:
            try:
                await asyncio.shield(self._work)
            except TouchlineError as error:
                await app.crash(error)

        async def on_stop(self) -> None:
            self._stop.set()
            await asyncio.wait([self._work])

    def create_topics(*_: object, **__: object) -> None:
        """Before the app's agents subscribe, or the broker would make them in its own way."""
        with suppress(TouchlineError):  # the worker meets the same problem, and reports it
            Admin(chosen).create_missing_topics()

    app.on_worker_init.connect(create_topics)
    app.service(Touchline)
    suffixes = (feed.ATTRIBUTIONS, feed.TIMEOUTS, feed.CHANNELS, feed.REJECTS)
    names = (f"{chosen.namespace}.{suffix}" for suffix in suffixes)
    return Feed(*(app.topic(name, key_serializer="raw", value_serializer="json") for name in names))


def _supervise(settings: Settings, stop: threading.Event) -> None:
    while not stop.is_set():
        try:
            run_worker(settings, stop)
        except OUTAGES as problem:
            log.warning("%s. Waiting, and trying again", problem)
        except TouchlineError:
            raise
        except Exception:
            log.exception("the worker failed; starting it again from its last commit")
        stop.wait(_RESTART_SECONDS)
