"""The command that keeps the flat tables in PostgreSQL."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from touchline.cli.live import stop_on_signals
from touchline.cli.setting_flags import with_settings
from touchline.models.errors import TouchlineError

if TYPE_CHECKING:
    from touchline.streamer.settings import Settings


@with_settings("kafka", "redis", "namespace", "metrics")
def sink(
    settings: Settings,
    once: Annotated[bool, Option("--once", help="Stop when the tables are current.")] = False,
    skip_lost: Annotated[
        bool, Option("--skip-lost", help="Go on past records that Kafka no longer has.")
    ] = False,
) -> None:
    """Keep the credits and daily tables current in the database at TOUCHLINE_POSTGRES."""
    try:
        import psycopg  # noqa: F401
    except ImportError:
        raise TouchlineError(
            "sink needs psycopg. Install Touchline with its `postgres` extra, or run: "
            'pip install "psycopg[binary]"'
        ) from None
    stop = stop_on_signals()
    from touchline.streamer.sink.runner import Sink

    print(f"read {Sink(settings, stop, skip_lost).run(once):,} records")
