"""The right to read and change one partition's state, which lasts while its token is current."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from touchline.streamer.stores.base import Commit, Fenced, Field, Read, Store, Write


@dataclass
class FencingToken:
    """Reads a partition and builds its commits. They raise Fenced once another has committed."""

    store: Store
    partition: int
    token: bytes

    def get(self, table: str, fields: Sequence[Field]) -> list[bytes | None]:
        return self.store.get(self.partition, self.token, table, fields) if fields else []

    def logs(self, names: Sequence[str]) -> dict[str, list[bytes]]:
        snapshot = self.store.snapshot(self.partition, logs=names)
        if snapshot.token != self.token:
            raise Fenced
        return snapshot.logs

    def read_of(self, keys: Sequence[bytes]) -> Read:
        return Read(self.partition, self.token, keys)

    def commit_of(self, write: Write) -> Commit:
        # Random, because a counter would be issued twice after Redis loses its last second.
        return Commit(self.partition, self.token, os.urandom(12).hex().encode(), write)
