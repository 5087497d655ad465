"""Compiling the engine's loops, or loading them from their cache, before any record waits."""

from touchline.streamer.engine.engine import Engine
from touchline.streamer.events.batch import Batch, Origin
from touchline.streamer.settings import Settings
from touchline.streamer.state.partition import Partition
from touchline.streamer.stores.memory import MemoryStore

_ORDER = b'{"user_id":"u","type":"conversion","timestamp":"1970-01-01T00:00:00Z"}'


def warm_up(settings: Settings) -> None:
    batch = Batch([_ORDER] * 100, 100, lambda _: Origin({}, 0))
    list(Engine(settings).run({Partition(MemoryStore(), 0, 1): batch}))


if __name__ == "__main__":
    warm_up(Settings())
