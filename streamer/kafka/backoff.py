"""Waiting out an outage, unless asked to stop."""

import logging
import threading
import time
from collections.abc import Callable

import tenacity

from touchline.streamer.kafka.clients import KafkaUnavailable
from touchline.streamer.stores.base import StoreUnavailable

log = logging.getLogger(__name__)

OUTAGES = (StoreUnavailable, KafkaUnavailable)
_FIRST_PAUSE, _LONGEST_PAUSE, _BETWEEN_WARNINGS = 0.05, 2.0, 10.0


class Stopped(Exception):
    """A stop was asked for during an outage. All that is committed is safe."""


class Backoff:
    def __init__(self, stop: threading.Event) -> None:
        self._stop = stop
        self._pause = _FIRST_PAUSE
        self._warned_at = self._paused_at = -_BETWEEN_WARNINGS

    def wait(self, problem: Exception) -> None:
        """Pause, for longer while failures keep coming. Raises Stopped."""
        now = time.monotonic()
        if now - self._warned_at >= _BETWEEN_WARNINGS:
            log.warning("%s. Waiting, and trying again", problem)
            self._warned_at = now
        is_new_outage = now - self._paused_at > 2 * _LONGEST_PAUSE
        self._pause = _FIRST_PAUSE if is_new_outage else min(2 * self._pause, _LONGEST_PAUSE)
        self._paused_at = now
        if self._stop.wait(self._pause):
            raise Stopped

    def retry[Result](self, call: Callable[[], Result], attempts: float = float("inf")) -> Result:
        """Call until it meets no outage, or raise the last one after `attempts`."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(OUTAGES),
            stop=lambda state: state.attempt_number >= attempts,
            # Not tenacity's own pause, since ours grows across calls and ends on a stop.
            before_sleep=lambda state: self.wait(state.outcome.exception()),  # type: ignore[union-attr, arg-type]
            reraise=True,
        )
        return retrying(call)
