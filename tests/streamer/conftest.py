import pytest

from scripts.redis_likes import SERVERS
from touchline.streamer.stores.connection import RedisConnection
from touchline.streamer.stores.memory import MemoryStore
from touchline.streamer.stores.redis import RedisStore

LIKE_REDIS = [pytest.param(name, marks=pytest.mark.chaos) for name in ("valkey", "kvrocks")]


@pytest.fixture(params=["memory", "redis", *LIKE_REDIS])
def store(request, namespace, tmp_path):
    if request.param == "memory":
        yield MemoryStore()
    elif request.param == "redis":
        yield RedisStore(RedisConnection(request.getfixturevalue("redis_url")), namespace)
    else:
        with SERVERS[request.param](tmp_path / "server") as server:
            yield RedisStore(RedisConnection(server.url), namespace)
