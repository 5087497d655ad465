"""What Touchline needs of a topic that someone else has made."""

import logging
from collections.abc import Mapping

from touchline.models.errors import TouchlineError
from touchline.streamer.events import feed
from touchline.streamer.settings import Settings, format_duration

log = logging.getLogger(__name__)

USUAL_MESSAGE_BYTES = 1_000_000  # just under Kafka's default, and the largest batch that we send
# Compaction keeps a key's last record. That is one event of a user, or an older revision.
_NEVER_COMPACTED = (feed.EVENTS, feed.ATTRIBUTIONS, feed.TIMEOUTS)


def check_topic(suffix: str, name: str, config: Mapping[str, str], settings: Settings) -> None:
    """Raises TouchlineError for what would lose records unseen, and warns of what may stop us."""
    if suffix in _NEVER_COMPACTED and "compact" in config.get("cleanup.policy", ""):
        raise TouchlineError(
            f"the topic {name} is compacted, so Kafka would delete records that are still needed. "
            "Set its cleanup.policy to delete"
        )
    if (size := int(config.get("max.message.bytes", USUAL_MESSAGE_BYTES))) < USUAL_MESSAGE_BYTES:
        raise TouchlineError(
            f"the topic {name} takes records of only {size:,} bytes. Set its max.message.bytes to "
            f"at least {USUAL_MESSAGE_BYTES}"
        )
    if suffix != feed.EVENTS:
        return
    if 0 <= (kept := 1000 * int(config.get("retention.ms", -1))) < settings.retention - 1000:
        log.warning(
            "%s keeps its records for %s, which is less than `retention`. Nothing older can be "
            "read after an outage, or rebuilt from",
            name,
            format_duration(kept),
        )
    if int(config.get("retention.bytes", -1)) >= 0:
        log.warning("%s has retention.bytes, so a backlog may be deleted before it is read", name)
    if config.get("message.timestamp.type") == "CreateTime":
        log.warning(
            "%s keeps its producers' timestamps, so Kafka may delete old history as soon as it "
            "comes. Set its message.timestamp.type to LogAppendTime",
            name,
        )
