"""The embedded store, for replays and tests."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import batched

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


class MemoryStore:
    def __init__(self) -> None:
        self._tokens: dict[int, bytes] = {}
        self._tables: dict[tuple[int, str], dict[Field, bytes]] = defaultdict(dict)
        self._logs: dict[tuple[int, str], list[bytes]] = {}

    def snapshot(
        self, partition: int, tables: Sequence[str] = (), logs: Sequence[str] = ()
    ) -> Snapshot:
        return Snapshot(
            self._tokens.get(partition, NO_TOKEN),
            {name: dict(self._tables[partition, name]) for name in tables},
            {name: list(self._logs.get((partition, name), ())) for name in logs},
        )

    def get(
        self, partition: int, token: bytes | None, table: str, fields: Sequence[Field]
    ) -> list[bytes | None]:
        if token is not None:
            self._check(partition, token)
        return list(map(self._tables[partition, table].get, fields))

    def read_users(self, *reads: Read) -> list[list[bytes | None]]:
        return [self.get(partition, token, USERS, keys) for partition, token, keys in reads]

    def scan(self, partition: int, table: str) -> Iterator[dict[bytes, bytes]]:
        fields = list(self._tables[partition, table].items())
        return map(dict, batched(fields, SCANNED_AT_ONCE, strict=False))

    def commit(self, *commits: Commit) -> None:
        for commit in commits:
            self._apply(*commit)

    def discard(self, table: str, fields: Mapping[int, Sequence[Field]]) -> None:
        for partition, names in fields.items():
            values = self._tables[partition, table]
            for name in names:
                values.pop(name, None)

    def _apply(self, partition: int, token: bytes, new_token: bytes, write: Write) -> None:
        if self._tokens.get(partition) == new_token:
            return
        self._check(partition, token)
        for table, fields in write.deletes.items():
            self.discard(table, {partition: fields})
        for log in write.drops:
            self._logs.pop((partition, log), None)
        for table, values in write.sets.items():
            self._tables[partition, table].update(values)
        for log, entry in write.appends.items():
            self._logs.setdefault((partition, log), []).append(entry)
        self._tokens[partition] = new_token

    def _check(self, partition: int, token: bytes) -> None:
        if self._tokens.get(partition, NO_TOKEN) != token:
            raise Fenced
