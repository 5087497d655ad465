"""Makes summaries in a process of its own, which can neither hold up nor end its worker.

On a thread they would compete for the interpreter. The worker writes a line of JSON to ask for one
and reads a line back; the process ends when that pipe does.
"""

import logging
import os
import subprocess
import sys
import time
from contextlib import suppress
from zoneinfo import ZoneInfo

import msgspec

from touchline.models.errors import TouchlineError
from touchline.streamer.events.times import to_datetime
from touchline.streamer.monitoring.business import set_window, windows
from touchline.streamer.monitoring.metrics import BusinessMetrics
from touchline.streamer.namespace.status import read_stream_time
from touchline.streamer.state.stored_totals import read_totals
from touchline.streamer.stores.base import Store
from touchline.streamer.stores.connection import RedisConnection
from touchline.streamer.stores.redis import RedisStore
from touchline.streamer.totals.summary import summarise

_NICENESS = 10


class Request(msgspec.Struct):
    redis: str
    namespace: str
    partitions: int
    timezone: str
    wants_metrics: bool


class Answer(msgspec.Struct):
    summary: bytes = b""  # as JSON
    metrics: bytes = b""  # rendered
    problem: str = ""
    cpu_seconds: float = 0.0


class Summariser:
    """Starts its process when first asked, and again after that has ended."""

    def __init__(self, request: Request) -> None:
        self._request = msgspec.json.encode(request) + b"\n"
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self) -> Answer:
        """Blocks for as long as the summary takes."""
        try:
            process = self._process = self._process or subprocess.Popen(
                # -P: a module in the user's working folder must not stand in for a library.
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"OMP_NUM_THREADS": "1"},
                process_group=0,  # Ctrl-C is for the worker
            )
            assert process.stdin and process.stdout
            process.stdin.write(self._request)
            process.stdin.flush()
            return msgspec.json.decode(process.stdout.readline(), type=Answer)
        except (OSError, ValueError, msgspec.DecodeError):
            self.close()
            return Answer(problem="its process has ended, perhaps for lack of memory")

    def close(self) -> None:
        """End the process, even in mid-summary. May be called from any thread."""
        process, self._process = self._process, None
        if process is not None:
            with suppress(BrokenPipeError), process:
                process.kill()


def answer(store: Store, request: Request) -> Answer:
    metrics = BusinessMetrics(request.namespace)
    metrics.set(metrics.read_at, time.time())
    stream_time = read_stream_time(store, request.partitions)
    totals = read_totals(store, request.partitions)
    summary = summarise(totals, None)
    if not request.wants_metrics:
        return Answer(msgspec.json.encode(summary))
    for status, count in summary["journeys"].items():
        metrics.set(metrics.journeys, count, status)
    set_window(metrics, "all", summary)
    today = to_datetime(stream_time or 0).astimezone(ZoneInfo(request.timezone)).date()
    for window, view in windows(today).items():
        set_window(metrics, window, summarise(totals, view))
    return Answer(msgspec.json.encode(summary), metrics.render())


class _Once(logging.Filter):
    """What is wrong with one summary is wrong with the next."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[object] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        is_new = record.msg not in self._said
        self._said.add(record.msg)
        return is_new


def _serve() -> None:
    os.nice(_NICENESS)
    logging.basicConfig(format="warning: %(message)s")
    logging.root.handlers[0].addFilter(_Once())
    store = None
    for line in sys.stdin.buffer:
        request, started = msgspec.json.decode(line, type=Request), time.process_time()
        try:
            store = store or RedisStore(RedisConnection(request.redis), request.namespace)
            result = answer(store, request)
        except TouchlineError as error:
            result = Answer(problem=str(error))
        result.cpu_seconds = time.process_time() - started
        sys.stdout.buffer.write(msgspec.json.encode(result) + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    try:
        _serve()
    except BrokenPipeError:  # the worker has gone, and nothing is left to flush to
        os._exit(0)
