"""Spreading a large job over processes. A small one never starts any."""

import gc
import multiprocessing
import os
import pickle
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache, lru_cache
from multiprocessing.reduction import DupFd
from typing import Any, Self

from touchline.models.errors import TouchlineError

_JOBS_AHEAD = 6  # for each process, so that none idles while the parent sorts


class Pool:
    def __init__(self, processes: int, descriptors: Sequence[int] = ()) -> None:
        """The processes inherit the open files of `descriptors`, under the same numbers."""
        self._size, self._descriptors = processes, descriptors
        self._executor: ProcessPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._executor is not None:
            self._executor.shutdown(cancel_futures=True)

    def map[Job, Result](
        self,
        work: Callable[[Job], Result],
        jobs: Iterable[Job],
        is_worth_sending: Callable[[Job], bool],
    ) -> Iterator[Result]:
        """Results in the jobs' order. Jobs are drawn only as fast as results are taken.

        Each process restores `work` once, so what it sets up lasts from job to job.
        """
        pickled = cache(lambda: pickle.dumps(work))
        running: deque[Future[Result]] = deque()
        try:
            for job in jobs:
                is_sent = self._size > 1 and is_worth_sending(job)
                while len(running) > (_JOBS_AHEAD * self._size if is_sent else 0):
                    yield running.popleft().result()
                if is_sent:
                    running.append(self._started().submit(_do, pickled(), job))
                else:
                    yield work(job)
            while running:
                yield running.popleft().result()
        except BrokenProcessPool:
            raise TouchlineError(
                "a child process died; if memory ran out, try --processes 1"
            ) from None

    def _started(self) -> ProcessPoolExecutor:
        if self._executor is None:
            _reuse_large_buffers()
            context = multiprocessing.get_context("spawn")  # polars' threads do not survive a fork
            given = gc.get_threshold(), list(map(_Inherited, self._descriptors))
            self._executor = ProcessPoolExecutor(self._size, context, _prepare, given)
        return self._executor


class _Inherited:
    """Pickled while a process starts, it keeps a descriptor open in that process."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def __reduce__(self) -> tuple[Any, ...]:
        return _Inherited, (DupFd(self._descriptor).detach(),)


_restored = lru_cache(maxsize=1)(pickle.loads)


def _do(work: bytes, job: object) -> Any:
    return _restored(work)(job)


def _prepare(gc_thresholds: Sequence[int], _: object) -> None:
    gc.set_threshold(*gc_thresholds)
    os.environ["POLARS_MAX_THREADS"] = "1"  # the other processes have the other cores
    _reuse_large_buffers()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _reuse_large_buffers() -> None:
    """Allocate and free one large block, after which glibc reuses memory for smaller ones."""
    bytes(31 * 1024 * 1024)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
