"""Makes summaries in a process of its own, which can neither hold up nor end its worker.

On a thread they would compete for the interpreter. The worker sends a request down a pipe and
receives the answer; the process ends when that pipe does. It is not started by `multiprocessing`,
which would run the host program's main module again.
"""

import logging
import os
import subprocess
import sys
import time
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from zoneinfo import ZoneInfo

import msgspec

from touchline.models.errors import TouchlineError
from touchline.streamer.events.times import to_datetime
from touchline.streamer.monitoring.business import set_window, windows
from touchline.streamer.monitoring.metrics import BusinessMetrics
from touchline.streamer.namespace.registry import Registry
from touchline.streamer.namespace.status import read_stream_time
from touchline.streamer.state.stored_totals import read_totals
from touchline.streamer.stores.base import Store
from touchline.streamer.stores.connection import RedisConnection
from touchline.streamer.stores.redis import RedisStore
from touchline.streamer.totals.bounding import bounded
from touchline.streamer.totals.summary import summarise
from touchline.streamer.totals.view import USUAL_TOP, View

_NICENESS = 10


class Request(msgspec.Struct):
    redis: str
    namespace: str
    partitions: int
    timezone: str
    wants_metrics: bool
    view: View


class Answer(msgspec.Struct):
    summary: bytes = b""  # as JSON
    metrics: bytes = b""  # rendered
    problem: str = ""
    cpu_seconds: float = 0.0


class Summariser:
    """Starts its process when first asked, and again after that has ended."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None

    def ask(self) -> Answer:
        """Blocks for as long as the summary takes."""
        try:
            _, pipe = self._running = self._running or _start()
            pipe.send(self._request)
            answer: Answer = pipe.recv()
        except OSError, EOFError:
            self.close()
            return Answer(problem="its process has ended, perhaps for lack of memory")
        return answer

    def close(self) -> None:
        """End the process, even in mid-summary. May be called from any thread."""
        running, self._running = self._running, None
        if running is not None:
            running[0].kill()
            running[0].wait()


def _start() -> tuple[subprocess.Popen[bytes], Connection]:
    ours, theirs = Pipe()
    with theirs:
        process = subprocess.Popen(
            # -P: a module in the user's working folder must not stand in for a library.
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=theirs.fileno(),
            env=os.environ | {"OMP_NUM_THREADS": "1"},
            process_group=0,  # Ctrl-C is for the worker
        )
    return process, ours


def answer(store: Store, registry: Registry, request: Request) -> Answer:
    metrics = BusinessMetrics(request.namespace)
    metrics.set(metrics.read_at, time.time())
    stream_time = read_stream_time(store, request.partitions)
    totals = read_totals(store, request.partitions)
    effects = registry.active_effects()
    summary = summarise(totals, request.view, effects)
    (channels,) = bounded([summary["channels"]], USUAL_TOP, request.view.margin)
    published = msgspec.json.encode(summary | {"channels": channels})
    if not request.wants_metrics:
        return Answer(published)
    for status, count in summary["journeys"].items():
        metrics.set(metrics.journeys, count, status)
    set_window(metrics, "all", summary)
    today = to_datetime(stream_time or 0).astimezone(ZoneInfo(request.timezone)).date()
    for window, view in windows(request.view, today).items():
        set_window(metrics, window, summarise(totals, view, effects))
    return Answer(published, metrics.render())


class _Once(logging.Filter):
    """What is wrong with one summary is wrong with the next."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[object] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        is_new = record.msg not in self._said
        self._said.add(record.msg)
        return is_new


def _connect(request: Request) -> tuple[Store, Registry]:
    connection = RedisConnection(request.redis)
    return RedisStore(connection, request.namespace), Registry(connection, request.namespace)


def serve() -> None:
    """The summarising process. Its standard input is the pipe, in both directions."""
    os.nice(_NICENESS)
    logging.basicConfig(format="warning: %(message)s")
    logging.root.handlers[0].addFilter(_Once())
    pipe, readers = Connection(sys.stdin.fileno()), None
    with suppress(EOFError, ConnectionError):  # the worker has gone
        while True:
            request, started = pipe.recv(), time.process_time()
            try:
                readers = readers or _connect(request)
                result = answer(*readers, request)
            except TouchlineError as error:
                result = Answer(problem=str(error))
            result.cpu_seconds = time.process_time() - started
            pipe.send(result)
