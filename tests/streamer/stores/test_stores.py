"""One suite for both stores."""

import pytest
from redis import Redis

from scripts.redis_server import RedisServer
from touchline.models.errors import TouchlineError
from touchline.streamer.stores.base import (
    NO_TOKEN,
    USERS,
    Commit,
    Fenced,
    Read,
    StoreUnavailable,
    Write,
)
from touchline.streamer.stores.connection import RedisConnection
from touchline.streamer.stores.redis import RedisStore

DOCUMENTED_RIGHTS = ("+@read", "+@write", "+@scripting", "+@connection", "+info")


def test_commit_sets_appends_deletes_and_drops(store):
    first = Write(
        {USERS: {"a": b"1", "ü\0": b"\xff"}, "t": {"x": b""}}, appends={"l": b"1", "m": b"1"}
    )
    store.commit(Commit(0, NO_TOKEN, b"one", first))
    second = Write({"t": {"y": b"2"}}, {USERS: ["a"], "t": ["y"]}, {"l": b"2", "m": b"2"}, ["m"])
    store.commit(Commit(0, b"one", b"two", second))

    snapshot = store.snapshot(0, [USERS, "t", "none"], ["l", "m", "nothing"])
    assert snapshot.token == b"two"
    assert snapshot.tables == {USERS: {"ü\0": b"\xff"}, "t": {"x": b"", "y": b"2"}, "none": {}}
    assert snapshot.logs == {"l": [b"1", b"2"], "m": [b"2"], "nothing": []}
    assert store.get(0, b"two", USERS, ["a", "ü\0"]) == [None, b"\xff"]
    assert store.get(0, b"two", "t", ["z", "y"]) == [None, b"2"]
    assert store.snapshot(1, [USERS]).tables == {USERS: {}}


def test_stale_token_can_neither_read_nor_write(store):
    store.commit(Commit(0, NO_TOKEN, b"one", Write()))
    store.commit(Commit(0, b"one", b"two", Write()))
    with pytest.raises(Fenced):
        store.commit(Commit(0, b"one", b"zombie", Write({USERS: {"a": b"1"}})))
    for table in (USERS, "t"):
        with pytest.raises(Fenced):
            store.get(0, b"one", table, ["a"])
    assert store.get(0, b"two", USERS, ["a"]) == [None]


def test_repeated_commit_counts_once(store):
    for _ in range(2):
        store.commit(Commit(0, NO_TOKEN, b"one", Write(appends={"l": b"1"})))
    assert store.snapshot(0, logs=["l"]).logs == {"l": [b"1"]}


def test_commit_of_more_values_than_lua_can_unpack(store):
    values = {f"u{n}": b"%d" % n for n in range(20_001)}
    store.commit(Commit(0, NO_TOKEN, b"one", Write({"t": values})))
    assert store.get(0, b"one", "t", list(values)) == list(values.values())
    store.commit(Commit(0, b"one", b"two", Write(deletes={"t": list(values)[1:]})))
    assert store.snapshot(0, ["t"]).tables == {"t": {"u0": b"0"}}


def test_discard_takes_only_the_named_fields_and_keeps_the_token(store):
    store.commit(
        Commit(0, NO_TOKEN, b"one", Write({"outbox": {"mine": b"1", "successor's": b"2"}}))
    )
    store.discard("outbox", {0: ["mine", "gone"]})
    snapshot = store.snapshot(0, ["outbox"])
    assert (snapshot.token, snapshot.tables["outbox"]) == (b"one", {"successor's": b"2"})


def test_several_partitions_are_committed_read_and_discarded_together(store):
    def writing(number, token):
        write = Write({USERS: {b"a": token + b"%d" % number}, "outbox": {"x": b""}})
        return Commit(number, token, token + b"+", write)

    store.commit(writing(0, NO_TOKEN), writing(1, NO_TOKEN))
    reads = Read(1, b"+", [b"b", b"a"]), Read(0, b"+", [b"a"]), Read(2, NO_TOKEN, [])
    assert store.read_users(*reads) == [[None, b"1"], [b"0"], []]
    store.discard("outbox", {0: ["x"], 1: ["x"]})
    assert [store.snapshot(n, ["outbox"]).tables["outbox"] for n in (0, 1)] == [{}, {}]

    with pytest.raises(Fenced):
        store.commit(writing(0, b"+"), writing(1, b"stale"))
    assert store.read_users(Read(0, b"++", [b"a"]), Read(1, b"+", [b"a"])) == [[b"+0"], [b"1"]]
    with pytest.raises(Fenced):
        store.read_users(Read(1, b"+", [b"a"]), Read(0, b"+", [b"a"]))


@pytest.mark.parametrize("command", ["unlink", "hdel", "hset", "rpush"])
def test_a_user_who_lacks_one_command_commits_nothing(redis_url, namespace, command):
    def store_of(*rights):
        Redis.from_url(redis_url).execute_command(
            "ACL",
            "SETUSER",
            namespace,
            "on",
            ">word",
            f"~{namespace}:*",
            *DOCUMENTED_RIGHTS,
            *rights,
        )
        url = redis_url.replace("://", f"://{namespace}:word@")
        return RedisStore(RedisConnection(url), namespace)

    store_of().commit(Commit(0, NO_TOKEN, b"one", Write({"t": {"x": b"1"}}, appends={"m": b"1"})))
    write = Write({"t": {"y": b"2"}}, {"t": ["x"]}, {"l": b"2"}, ["m"])
    store = store_of(f"-{command}")
    before = store.snapshot(0, ["t"], ["l", "m"])
    with pytest.raises(TouchlineError, match=f"denied access.*{command.upper()}"):
        store.commit(Commit(0, b"one", b"two", write))
    assert store.snapshot(0, ["t"], ["l", "m"]) == before


def test_a_server_that_has_become_a_replica_is_connected_to_anew(tmp_path):
    with RedisServer(tmp_path) as server:
        connection = RedisConnection(server.url)
        first = connection.call("CLIENT", "ID")
        server.client().replicaof("127.0.0.1", server.port)
        with pytest.raises(StoreUnavailable, match="is a replica"):
            RedisStore(connection, "n").commit(Commit(0, NO_TOKEN, b"one", Write()))
        assert connection.call("CLIENT", "ID") != first
