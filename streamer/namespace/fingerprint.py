"""What stored state was built from. A worker that would build on it differently is refused."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from touchline.models.errors import TouchlineError
from touchline.streamer.kafka.admin import InputTopic
from touchline.streamer.settings import FIXED_SETTINGS, Settings, checked_settings, format_duration
from touchline.streamer.state.partition import META
from touchline.streamer.stores.base import Store
from touchline.streamer.stores.connection import RedisConnection
from touchline.streamer.stores.redis import RedisStore

STATE_FORMAT = 2
REBUILD = "To rebuild, run `touchline rebuild --from THIS_NAMESPACE --namespace A_NEW_ONE`"


class Fingerprint(msgspec.Struct):
    format: int
    topic_id: str
    partitions: int
    settings: dict[str, str]

    @classmethod
    def of(cls, settings: Settings, topic: InputTopic) -> Fingerprint:
        fixed = {name: str(getattr(settings, name)) for name in FIXED_SETTINGS}
        fixed["timeout"] = format_duration(settings.timeout)
        return cls(STATE_FORMAT, topic.id, topic.partitions, fixed)

    @classmethod
    def stored(cls, meta: Mapping[str, bytes]) -> Fingerprint | None:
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
                f"built on {self.partitions}, so users would be split in two. {REBUILD}"
            )

    def require(self, wanted: Fingerprint) -> None:
        self.require_topic(InputTopic(wanted.topic_id, wanted.partitions))
        for name, value in wanted.settings.items():
            if (stored := self.settings.get(name, _default(name))) != value:
                raise TouchlineError(
                    f"`{name}` is {value}, but the state in Redis was built with {stored}. "
                    f"Set it back, or rebuild. {REBUILD}"
                )


class Namespace(NamedTuple):
    """The state that workers have built, for a command that reads it."""

    store: Store
    partitions: int
    settings: Settings  # with the fixed ones as the state has them

    @classmethod
    def connect(cls, settings: Settings) -> Namespace:
        store = RedisStore(RedisConnection(settings.redis.get_secret_value()), settings.namespace)
        if (stored := stored_fingerprint(store)) is None:
            raise TouchlineError(f"no worker has run in the namespace {settings.namespace!r} yet")
        theirs = checked_settings(dict(stored.settings))
        fixed = {name: getattr(theirs, name) for name in FIXED_SETTINGS}
        return cls(store, stored.partitions, settings.model_copy(update=fixed))


def _default(name: str) -> str:
    """State from before a setting existed was built with its default."""
    return str(Settings.model_fields[name].default)


def stored_fingerprint(store: Store) -> Fingerprint | None:
    """The namespace's fingerprint, or None if no worker has started there."""
    return Fingerprint.stored(store.snapshot(0, (META,)).tables[META])
