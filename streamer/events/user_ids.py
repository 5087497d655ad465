"""How users are known: the key that their state is stored under, and links between their ids.

The key is a hash of the id, so erasing a user leaves the id nowhere.
"""

import msgspec
from xxhash import xxh3_128_digest

UserKey = bytes


def key_of(user_id: str) -> UserKey:
    return xxh3_128_digest(user_id.encode())


def keys_of(user_ids: list[str]) -> list[UserKey]:
    return list(map(xxh3_128_digest, map(str.encode, user_ids)))


class Link(msgspec.Struct, array_like=True, order=True, gc=False):
    """A user's claim to an anonymous id. Of two claims, the one that sorts first wins."""

    time: int
    user_id: str
