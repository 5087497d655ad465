"""What stored state was built from. A worker that would build on it differently is refused."""

from collections.abc import Mapping
from contextlib import suppress

import msgspec

from touchline.models.errors import TouchlineError
from touchline.streamer.kafka.admin import Admin, InputTopic
from touchline.streamer.settings import FIXED_DURATIONS, FIXED_SETTINGS, Settings, format_duration
from touchline.streamer.state.partition import META, Partition, Position
from touchline.streamer.stores.base import Fenced, Store

STATE_FORMAT = 1
_REBUILD = (
    "To rebuild, save the history with `touchline record --out history.rec`, then start workers "
    "under a new TOUCHLINE_NAMESPACE and `touchline send history.rec` there"
)


class Fingerprint(msgspec.Struct):
    format: int
    topic_id: str
    partitions: int
    settings: dict[str, str]

    @classmethod
    def of(cls, settings: Settings, topic: InputTopic) -> "Fingerprint":
        fixed = {name: str(getattr(settings, name)) for name in FIXED_SETTINGS}
        fixed |= {name: format_duration(getattr(settings, name)) for name in FIXED_DURATIONS}
        return cls(STATE_FORMAT, topic.id, topic.partitions, fixed)

    @classmethod
    def stored(cls, meta: Mapping[str, bytes]) -> "Fingerprint | None":
        if "identity" not in meta:
            return None
        fields = msgspec.json.decode(meta["identity"])
        if fields["format"] > STATE_FORMAT:
            raise TouchlineError(
                f"the state in Redis has format {fields['format']}, and this Touchline reads up "
                f"to format {STATE_FORMAT}; upgrade Touchline"
            )
        return msgspec.convert(fields, cls)

    def require_topic(self, topic: InputTopic | None) -> None:
        if topic is None or topic.id != self.topic_id:
            raise TouchlineError(
                "the input topic was deleted or made anew, so the offsets in Redis mean nothing "
                "in it. Start workers under a new TOUCHLINE_NAMESPACE and send the history there"
            )
        if topic.partitions != self.partitions:
            raise TouchlineError(
                f"the input topic has {topic.partitions} partitions, but the state in Redis was "
                f"built on {self.partitions}, so users would be split in two. {_REBUILD}"
            )

    def require(self, wanted: "Fingerprint") -> None:
        self.require_topic(InputTopic(wanted.topic_id, wanted.partitions))
        for name, value in wanted.settings.items():
            if (stored := self.settings[name]) != value:
                raise TouchlineError(
                    f"`{name}` is {value}, but the state in Redis was built with {stored}. "
                    f"Set it back, or rebuild. {_REBUILD}"
                )


def stored_fingerprint(store: Store) -> Fingerprint | None:
    """The namespace's fingerprint, or None if no worker has started there."""
    return Fingerprint.stored(store.snapshot(0, (META,)).tables[META])


def open_partition(store: Store, admin: Admin, fingerprint: Fingerprint, number: int) -> Partition:
    """Load a partition, after creating its state if it is new, and check that it is ours."""
    stored = Fingerprint.stored(store.snapshot(number, (META,)).tables[META])
    if stored is not None:
        stored.require(fingerprint)
        return Partition(store, number, fingerprint.partitions)

    # Kafka is asked first: a worker mirrors an offset only once the state exists.
    mirrored = admin.group_offsets(fingerprint.partitions)[number]
    start = Position(admin.first_offsets(fingerprint.partitions)[number])
    partition = Partition(store, number, fingerprint.partitions)
    if "identity" not in partition.meta:
        if mirrored > 0:
            raise TouchlineError(
                f"Redis has no state for partition {number}, though workers had read it up to "
                f"offset {mirrored}: Redis was flushed or lost its data, or TOUCHLINE_REDIS names "
                f"another server. Restore Redis from its files, or rebuild. {_REBUILD}"
            )
        encode = msgspec.json.encode
        with suppress(Fenced):  # another worker was first
            partition.set_meta({"identity": encode(fingerprint), "position": encode(start)})
    return open_partition(store, admin, fingerprint, number)
