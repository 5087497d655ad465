"""Process-wide choices, which a command may make and a library may not."""

import atexit
import gc
import os
import sys


def tune_process() -> None:
    """Call before numpy or torch is imported."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Arrays are small, so more threads would only spin. More processes use more cores.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    # A batch makes many short-lived objects and no cycles; looking for some costs a fifth more.
    gc.set_threshold(200_000, 20, 100)
    atexit.register(gc.freeze)  # or ending takes a look at every object, for nothing
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # or it searches every package for some
