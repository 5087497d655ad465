"""Commands that need Kafka or Redis."""

import logging
import signal
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from touchline.cli import options as flag
from touchline.cli.setting_flags import EVENT_FILES, with_settings
from touchline.models.errors import UsageError

if TYPE_CHECKING:
    from touchline.streamer.settings import Settings

log = logging.getLogger(__name__)


@with_settings(
    "kafka",
    "redis",
    "namespace",
    "partitions",
    "metrics",
    "markov_order",
    "features",
    "device",
)
def run(
    settings: Settings,
    skip_lost: Annotated[
        bool, Option("--skip-lost", help="Go on past records that Kafka no longer has.")
    ] = False,
) -> None:
    """Run a worker. Start more to scale."""
    stop = stop_on_signals()
    from touchline.streamer.worker.loop import run_worker

    run_worker(settings, stop, skip_lost)
    log.info("stopped")


@with_settings(*EVENT_FILES, "kafka", "redis", "namespace")
def send(
    settings: Settings,
    files: Annotated[
        list[Path] | None, Argument(help="Event files, recordings or rejects.")
    ] = None,
    spend: flag.Spend = None,
    speed: Annotated[
        float | None, Option(help="Keep the events' pace, this many times faster.")
    ] = None,
    skip_late: Annotated[
        bool, Option("--skip-late", help="Leave out what the namespace can no longer take.")
    ] = False,
) -> None:
    """Publish files to the input topic, keyed by user, in time order."""
    from touchline.offline.replay.sending import send_files

    if files or not spend:
        files, spend = flag.inputs(files, spend, settings, needs_events=False)
    if speed is not None and not speed > 0:
        raise UsageError("--speed must be above 0")
    count = send_files(files or [], settings, speed, flag.daily_spend(spend), skip_late)
    print(f"sent {count:,} records to {settings.namespace}.events")


@with_settings("kafka", "redis", "namespace", "partitions", "metrics", "markov_order", "features")
def rebuild(
    settings: Settings,
    old: Annotated[str, Option("--from", metavar="NAMESPACE", help="The one that is running.")],
    skip_lost: Annotated[
        bool, Option("--skip-lost", help="Go on though Kafka no longer has the oldest records.")
    ] = False,
) -> None:
    """Fill a new namespace from a running one, and say when to switch."""
    stop = stop_on_signals()
    from touchline.streamer import rebuilding

    rebuilding.rebuild(settings, old, stop, skip_lost)


@with_settings("kafka", "namespace")
def record(
    settings: Settings,
    out: Annotated[Path, Option(metavar="FILE", help="Where to save it; gzipped if named .gz.")],
    start: Annotated[
        str | None, Option("--from", metavar="TIME", help="Only records that arrived from then.")
    ] = None,
    end: Annotated[
        str | None, Option("--to", metavar="TIME", help="Only records that arrived before then.")
    ] = None,
) -> None:
    """Save the input topic to a file, for `replay`, `send`, `train` and tests."""
    from touchline.offline.replay import recorder

    first, last = flag.time_from(start, "--from", settings), flag.time_from(end, "--to", settings)
    if first is not None and last is not None and first >= last:
        raise UsageError("--from is not before --to")
    count = recorder.record(out, settings, first, last)
    if not count and (start or end):
        log.warning("--from and --to are times of arrival in Kafka, not the events' timestamps")
    print(f"saved {count:,} records in {out}")


def stop_on_signals() -> threading.Event:
    """An event that SIGTERM and Ctrl-C set. A second signal ends the process at once."""
    stop = threading.Event()

    def ask_to_stop(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        # From a thread, since the interrupted code may hold the event's lock.
        threading.Thread(target=stop.set).start()

    signal.signal(signal.SIGTERM, ask_to_stop)
    signal.signal(signal.SIGINT, ask_to_stop)
    return stop
