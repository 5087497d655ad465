"""Runs the benchmarks named, or all of them, and prints their figures."""

import argparse
import os
import platform
import signal
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from benchmarks import (
    cause,
    darnn,
    ingest,
    latency,
    memory,
    paths,
    peers,
    replay,
    report,
    scaling,
    sink,
    startup,
    status,
    training,
    transfer,
    truth,
    worker,
)
from benchmarks.bench import Bench
from scripts.redis_likes import SERVERS


def _on_its_own(run: Callable[[Path, int], None]) -> Callable[[Bench], None]:
    """For a benchmark that shares nothing and has one size."""

    def in_a_folder(bench: Bench) -> None:
        with bench.folder() as folder:
            run(folder, bench.runs)

    return in_a_folder


BENCHMARKS: dict[str, Callable[[Bench], None]] = {
    "worker": worker.run,
    "peers": peers.run,
    "scaling": scaling.run,
    "latency": latency.run,
    "memory": memory.run,
    "status": status.run,
    "transfer": transfer.run,
    "ingest": _on_its_own(ingest.run),
    "sink": sink.run,
    "replay": replay.run,
    "training": training.run,
    "darnn": darnn.run,
    "paths": paths.run,
    "report": report.run,
    "startup": startup.run,
    "truth": _on_its_own(truth.run),
    "cause": _on_its_own(cause.run),
    "pymc": _on_its_own(cause.run_peer),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench")
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(BENCHMARKS)}")
    parser.add_argument("--runs", type=int, default=3, help="how many runs each median is of")
    parser.add_argument(
        "--scale",
        type=float,
        default=1,
        help="multiplies the inputs, but for ingest, truth, cause and pymc",
    )
    parser.add_argument("--store", choices=SERVERS, default="redis", help="the server of state")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - BENCHMARKS.keys():
        parser.error(f"no benchmark is named {', '.join(sorted(unknown))}")
    if arguments.runs < 1 or not 0.01 <= arguments.scale <= 4:
        parser.error("--runs must be at least 1, and --scale from 0.01 to 4")
    machine = f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
    print(f"{machine}; runs {arguments.runs}, scale {arguments.scale:g}")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that servers and files go too
    with ExitStack() as cleanup:
        bench = Bench(arguments.runs, arguments.scale, cleanup, arguments.store)
        for name in arguments.names or BENCHMARKS:
            print(f"\n{name}", flush=True)
            started = time.monotonic()
            BENCHMARKS[name](bench)
            print(f"  took {time.monotonic() - started:.0f} s", flush=True)


if __name__ == "__main__":
    main()
