"""Erasures that are under way. Each is a field's name in one of two tables."""

from collections.abc import Iterable

from touchline.streamer.events.user_ids import UserKey

ERASING = "erasing"  # asked for, and waiting until the events sent before it have been read
SWEEPING = "sweeping"  # gone from the state, and waiting for tombstones for the older records

Erasure = tuple[UserKey, int]  # whose, and up to what time


def name_of(erasure: Erasure) -> str:
    return f"{erasure[0].hex()}:{erasure[1]}"


def erasures_in(names: Iterable[str]) -> list[Erasure]:
    return sorted((bytes.fromhex(key), int(time)) for key, time in (n.split(":") for n in names))
