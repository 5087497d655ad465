"""The Redis store. A partition's keys share one hash tag, so a script can change them at once."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from touchline.streamer.stores.base import (
    NO_TOKEN,
    SCANNED_AT_ONCE,
    USERS,
    Commit,
    Fenced,
    Field,
    Read,
    Snapshot,
    Write,
)
from touchline.streamer.stores.connection import RedisConnection, ScriptCall

# The token is a field of the users table that no user's key can be, so that the hottest read
# checks it with a plain HMGET. KEYS[1] is always that table.
_TOKEN_FIELD = ""
_CHUNK = 4000  # Lua's unpack fails near 8,000 values

# From ARGV[3] on: a command, its key's index, the number of its arguments, and those.
_RUN_COMMANDS = """
local replies, at = {token}, 3
while at <= #ARGV do
  local last = at + 2 + ARGV[at + 2]
  replies[#replies + 1] = redis.call(ARGV[at], KEYS[tonumber(ARGV[at + 1])], unpack(ARGV, at + 3, last))
  at = last + 1
end
"""  # noqa: E501
_READ = f"""#!lua flags=no-writes
local token = redis.call('HGET', KEYS[1], '') or ''
{_RUN_COMMANDS}
return replies
"""
# Scripts do not roll back, so this one checks its rights, then only sets, appends and deletes.
# The shebang makes Redis refuse it before it starts when memory is full.
_COMMIT = f"""#!lua
local token = redis.call('HGET', KEYS[1], '') or ''
if token == ARGV[2] then return 1 end
if token ~= ARGV[1] then return 0 end
for _, command in ipairs({{'UNLINK', 'HDEL', 'HSET', 'RPUSH'}}) do
  if redis.acl_check_cmd and not redis.acl_check_cmd(command, KEYS[1], KEYS[1], KEYS[1]) then
    return redis.error_reply('NOPERM this user may not run ' .. command)
  end
end
{_RUN_COMMANDS}
redis.call('HSET', KEYS[1], '', ARGV[2])
return 1
"""

_Command = tuple[str, str, Sequence[str | bytes]]


class RedisStore:
    def __init__(self, connection: RedisConnection, namespace: str) -> None:
        self._connection = connection
        self._namespace = namespace

    def snapshot(
        self, partition: int, tables: Sequence[str] = (), logs: Sequence[str] = ()
    ) -> Snapshot:
        commands: list[_Command] = [("HGETALL", name, ()) for name in tables]
        commands += [("LRANGE", name, ("0", "-1")) for name in logs]
        token, *replies = self._read(partition, commands)
        return Snapshot(
            token,
            {name: _table(reply) for name, reply in zip(tables, replies, strict=False)},
            dict(zip(logs, replies[len(tables) :], strict=True)),
        )

    def get(
        self, partition: int, token: bytes | None, table: str, fields: Sequence[Field]
    ) -> list[bytes | None]:
        found, *chunks = self._read(partition, _chunked("HMGET", table, fields))
        if token not in (None, found):
            raise Fenced
        return list(chain.from_iterable(chunks))

    def read_users(self, *reads: Read) -> list[list[bytes | None]]:
        replies = self._connection.call_all(
            [("HMGET", self._key(at, USERS), *keys, _TOKEN_FIELD) for at, _, keys in reads]
        )
        if [reply.pop() or NO_TOKEN for reply in replies] != [read.token for read in reads]:
            raise Fenced
        return replies

    def scan(self, partition: int, table: str) -> Iterator[dict[bytes, bytes]]:
        cursor = None
        while cursor != 0:
            command = "HSCAN", self._key(partition, table), cursor or 0, "COUNT", SCANNED_AT_ONCE
            cursor, fields = self._connection.call(*command)
            fields.pop(_TOKEN_FIELD.encode(), None)
            if fields:
                yield fields

    def commit(self, *commits: Commit) -> None:
        calls = [self._call(c.partition, _writes(c.write), c.token, c.new_token) for c in commits]
        if not all(self._connection.run_scripts(_COMMIT, calls)):
            raise Fenced

    def discard(self, table: str, fields: Mapping[int, Sequence[str]]) -> None:
        self._connection.call_all(
            [("HDEL", self._key(partition, table), *names) for partition, names in fields.items()]
        )

    def _key(self, partition: int, name: str) -> str:
        return f"{self._namespace}:{{{self._namespace}:{partition}}}:{name}"

    def _read(self, partition: int, commands: list[_Command]) -> Any:
        return self._connection.run_script(_READ, *self._call(partition, commands))

    def _call(
        self,
        partition: int,
        commands: list[_Command],
        token: bytes = NO_TOKEN,
        new_token: bytes = NO_TOKEN,
    ) -> ScriptCall:
        indexes = {USERS: 1}
        arguments: list[str | bytes | int] = [token, new_token]
        for command, name, values in commands:
            arguments += (command, indexes.setdefault(name, len(indexes) + 1), len(values))
            arguments += values
        return [self._key(partition, name) for name in indexes], arguments


def _writes(write: Write) -> list[_Command]:
    commands: list[_Command] = [("UNLINK", log, ()) for log in write.drops]
    for table, fields in write.deletes.items():
        commands += _chunked("HDEL", table, fields)
    for table, values in write.sets.items():
        commands += _chunked("HSET", table, list(chain.from_iterable(values.items())))
    return commands + [("RPUSH", log, (entry,)) for log, entry in write.appends.items()]


def _chunked(command: str, name: str, values: Sequence[str | bytes]) -> list[_Command]:
    return [(command, name, values[at : at + _CHUNK]) for at in range(0, len(values), _CHUNK)]


def _table(reply: list[bytes]) -> dict[str, bytes]:
    table = dict(zip(map(bytes.decode, reply[::2]), reply[1::2], strict=True))
    table.pop(_TOKEN_FIELD, None)
    return table
