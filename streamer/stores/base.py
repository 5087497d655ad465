"""What the engine asks of a store.

Each partition has named tables (field -> bytes), named logs (lists of bytes) and a token that
every commit replaces. Whoever holds the current token holds the current state.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from touchline.models.errors import TouchlineError

USERS = "users"
NO_TOKEN = b""
SCANNED_AT_ONCE = 10_000

Field = Any  # bytes in the users table, and text in all others


class Fenced(Exception):
    """The partition's state is no longer the one that the caller knows. Load it again."""


class StoreUnavailable(TouchlineError):
    """The store cannot answer now. A commit that raised this may or may not have happened."""


@dataclass
class Write:
    """One commit. Deletions and drops happen before sets and appends."""

    sets: dict[str, dict[Field, bytes]] = field(default_factory=dict)
    deletes: dict[str, list[Field]] = field(default_factory=dict)
    appends: dict[str, bytes] = field(default_factory=dict)
    drops: list[str] = field(default_factory=list)


class Commit(NamedTuple):
    partition: int
    token: bytes
    new_token: bytes
    write: Write


class Read(NamedTuple):
    """A request to read these users' state from one partition."""

    partition: int
    token: bytes
    keys: Sequence[bytes]


@dataclass
class Snapshot:
    """Whole tables and logs, all as of one commit."""

    token: bytes
    tables: dict[str, dict[str, bytes]]
    logs: dict[str, list[bytes]]


class Store(Protocol):
    """Holds the partitions' state. A call that names several partitions takes one round trip."""

    def snapshot(
        self, partition: int, tables: Sequence[str] = (), logs: Sequence[str] = ()
    ) -> Snapshot:
        """Read whole tables and logs atomically. Those never written are empty."""

    def get(
        self, partition: int, token: bytes | None, table: str, fields: Sequence[Field]
    ) -> list[bytes | None]:
        """Read some fields of a table. Raises Fenced unless `token` is current, or None."""

    def read_users(self, *reads: Read) -> list[list[bytes | None]]:
        """Read several partitions' users at once. Raises Fenced unless every token is current."""

    def scan(self, partition: int, table: str) -> Iterator[dict[bytes, bytes]]:
        """Read a table a part at a time, while commits go on. A field may come twice."""

    def commit(self, *commits: Commit) -> None:
        """Apply each commit wholly or not at all. Raises Fenced unless every token is current.

        After an exception, some may have been applied. Repeating one of those changes nothing.
        """

    def discard(self, table: str, fields: Mapping[int, Sequence[str]]) -> None:
        """Delete each partition's fields, whatever its token. For delivered outbox entries."""
