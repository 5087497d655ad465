"""Which topics `ingest` reads, and with which settings."""

from collections.abc import Sequence

from touchline.models.errors import UsageError
from touchline.streamer.formats.converter import FORMATS
from touchline.streamer.settings import Settings

_FOREIGN = ", ".join(FORMATS)


def topic_settings(settings: Settings, named: Sequence[str]) -> dict[str, Settings]:
    """The topics that are named, or else all that the sources describe. Raises UsageError."""
    described: dict[str, Settings] = {}
    for name, source in settings.sources.items():
        for topic in source.topic:
            if topic in described:
                raise UsageError(f"two sources name the topic {topic}; describe it once")
            if source.format not in FORMATS and (
                source.format != "touchline" or source.columns or source.changes_rows
            ):
                raise UsageError(f"sources.{name} has a topic, so give it a format: {_FOREIGN}")
            described[topic] = settings.reading(name)
    if not (named or described):
        raise UsageError("name the topics, or describe them as sources in touchline.toml")
    if not described.keys() >= set(named):
        if "format" not in settings.model_fields_set:  # a wrong guess would reject every record
            raise UsageError(f"give --format: touchline, {_FOREIGN}")
        if settings.format not in ("touchline", *FORMATS):
            raise UsageError(f"--format {settings.format} is for files; use `touchline send`")
    return {topic: described.get(topic, settings) for topic in named or described}
