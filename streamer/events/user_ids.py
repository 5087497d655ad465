"""How users are known: the key that their state is stored under, and links between their ids.

The key is a hash of the id, so erasing a user leaves the id nowhere.
"""

from collections.abc import Sequence
from itertools import repeat

import msgspec
from confluent_kafka import murmur2
from xxhash import xxh3_128_digest

UserKey = bytes
Hop = bytes  # a linked id's key, then its partition. An event's `via` is its hops, end to end

MOST_HOPS = 8  # so a shared device that passes each user on to the next cannot join them all
ERASED = "(erased) "  # begins the id that stands in for an erased one. It is never published
_ORDER = "\x1f"  # ids are trimmed, so none starts with it
_KEY_BYTES, _HOP_BYTES = 16, 18


def key_of(user_id: str) -> UserKey:
    return xxh3_128_digest(user_id.encode())


def keys_of(user_ids: list[str]) -> list[UserKey]:
    return list(map(xxh3_128_digest, map(str.encode, user_ids)))


def partition_of(user_id: str, partitions: int) -> int:
    """The user's partition, by Kafka's standard partitioner."""
    return murmur2(user_id.encode(), partitions)


def partitions_of(user_ids: list[str], partitions: int) -> list[int]:
    if partitions == 1:
        return [0] * len(user_ids)
    return list(map(murmur2, map(str.encode, user_ids), repeat(partitions)))


def id_of_order(order_id: str) -> str:
    """The id under which an order's own state is stored, as if it were a user."""
    return _ORDER + order_id


class Link(msgspec.Struct, array_like=True, order=True, gc=False):
    """A user's claim to an anonymous id. Of two claims, the one that sorts first wins."""

    time: int
    user_id: str


def goes_on(key: UserKey, passed: Sequence[UserKey]) -> bool:
    """Whether an event follows this id's link, having followed those of the ids in `passed`.

    Where links form a ring, the id with the lowest key keeps the events.
    """
    ring = passed[passed.index(key) :] if key in passed else ()
    return len(passed) < MOST_HOPS and not (ring and key == min(ring))


def hop_of(key: UserKey, partition: int) -> Hop:
    return key + partition.to_bytes(_HOP_BYTES - _KEY_BYTES)


def place_of(hop: Hop) -> tuple[UserKey, int]:
    return hop[:_KEY_BYTES], int.from_bytes(hop[_KEY_BYTES:])


def hops_in(via: bytes | None) -> list[Hop]:
    return [via[at : at + _HOP_BYTES] for at in range(0, len(via), _HOP_BYTES)] if via else []


def keys_in(via: bytes | None) -> list[UserKey]:
    return [hop[:_KEY_BYTES] for hop in hops_in(via)]
