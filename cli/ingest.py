"""The command that converts someone else's topics."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from touchline.cli.live import stop_on_signals
from touchline.cli.setting_flags import with_settings

if TYPE_CHECKING:
    from touchline.streamer.settings import Settings


@with_settings(
    "format", "conversion_events", "features", "kafka", "namespace", "partitions", "metrics"
)
def ingest(
    settings: Settings,
    topics: Annotated[
        list[str] | None, Argument(help="By default, the sources in touchline.toml.")
    ] = None,
    once: Annotated[bool, Option("--once", help="Stop at the end of the topics.")] = False,
    skip_lost: Annotated[
        bool, Option("--skip-lost", help="Go on past records that Kafka no longer has.")
    ] = False,
) -> None:
    """Convert other topics into the input topic, keyed by user, in time order."""
    stop = stop_on_signals()
    from touchline.streamer.ingest.runner import Ingest

    if any(source.content == "spend" for source in settings.sources.values()):
        from touchline.offline.spend.watching import WatchedCampaigns  # polars is slow to import

        process = Ingest(settings, topics or (), stop, WatchedCampaigns(settings))
    else:
        process = Ingest(settings, topics or (), stop)
    process.run(once, skip_lost)
    summary = "read {read:,} records: {skipped:,} skipped, {rejected:,} rejected"
    print(summary.format_map(process.counts))
