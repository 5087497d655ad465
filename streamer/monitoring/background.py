"""Slow chores, on threads of their own so that they never hold up events."""

import logging
import threading
import time
from collections.abc import Callable

from touchline.streamer.kafka.backoff import OUTAGES

log = logging.getLogger(__name__)

_LARGEST_SHARE = 0.02  # of a core


class Background:
    """Repeats chores on threads. Unless they are `vital`, a failure is logged and retried."""

    def __init__(self, vital: bool = True) -> None:
        self._vital = vital
        self._closed = threading.Event()
        self._failure: Exception | None = None

    def repeat(self, seconds: float, chore: Callable[[], float | None]) -> None:
        """Run `chore` every so often; less often if it would take too much of the worker's time.

        A chore may return the seconds that it wants to rest at least.
        """
        threading.Thread(target=self._loop, args=(seconds, chore), daemon=True).start()

    def raise_failure(self) -> None:
        """Raise, in the caller's thread, the error that stopped a chore."""
        if self._failure is not None:
            raise self._failure

    @property
    def is_closed(self) -> bool:
        return self._closed.is_set()

    def close(self) -> None:
        self._closed.set()

    def _loop(self, seconds: float, chore: Callable[[], float | None]) -> None:
        pause = seconds
        while not self._closed.wait(pause):
            started, rest = time.thread_time(), None
            try:
                rest = chore()
            except OUTAGES as problem:
                log.debug("a chore must wait: %s", problem)
            except Exception as failure:
                if self._vital:
                    self._failure = failure
                    return
                log.warning("a background chore failed: %r. Events go on", failure)
            pause = max(seconds, rest or 0, (time.thread_time() - started) / _LARGEST_SHARE)
