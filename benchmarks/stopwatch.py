"""The `touchline` command, which also prints the CPU time of each `Incremental.credit` call."""

import logging
import os
import time
from typing import Any

from touchline.cli.main import main

PREFIX = "incremental took "


class _StartTiming(logging.Filter):
    """Waits for the worker's word, since importing numpy sooner would fix its thread settings."""

    def filter(self, record: logging.LogRecord) -> bool:
        from touchline.models.incremental.model import Incremental

        credit = Incremental.credit

        def timed_credit(*arguments: Any) -> Any:
            started = time.thread_time()
            shares = credit(*arguments)
            os.write(1, f"{PREFIX}{time.thread_time() - started:.6f}\n".encode())
            return shares

        Incremental.credit = timed_credit  # type: ignore[assignment, method-assign]
        logging.getLogger(record.name).removeFilter(self)
        return True


if __name__ == "__main__":
    logging.getLogger("touchline.streamer.worker.loop").addFilter(_StartTiming())
    main()
