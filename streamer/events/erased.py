"""Which published records are an erased user's."""

import re
from collections.abc import Iterable
from datetime import UTC

import msgspec

from touchline.streamer.events.refusals import user_named_in
from touchline.streamer.events.times import parse_time
from touchline.streamer.events.user_ids import UserKey, key_of


class _Conversion(msgspec.Struct, gc=False):
    timestamp: str


class _Published(msgspec.Struct, gc=False):
    user_id: str = ""
    revision: int = 0
    conversion: _Conversion | None = None
    started_at: str = ""
    original: str = ""


_decode = msgspec.json.Decoder(_Published).decode
_USER_TOMBSTONE = re.compile("user:([0-9a-f]{32}):([0-9]{1,17})")


def user_tombstone(user: UserKey, until: int) -> str:
    """The key that tells of an erasure itself, for readers who keep what the topic has dropped."""
    return f"user:{user.hex()}:{until}"


def erasure_in(key: str) -> tuple[UserKey, int] | None:
    found = _USER_TOMBSTONE.fullmatch(key)
    return (bytes.fromhex(found[1]), int(found[2])) if found else None


class ErasedRecords:
    """Is shown one topic's records in order, and finds the keys that need a tombstone."""

    def __init__(self, erasures: Iterable[tuple[UserKey, int]]) -> None:
        self._until = dict(sorted(erasures))  # each user's latest
        self._found: dict[str, tuple[int, bool]] = {}  # the highest revision, and whether it goes

    def see(self, key: str, record: bytes | None) -> None:
        if record is None:
            self._found.pop(key, None)
            return
        try:
            published = _decode(record)
        except msgspec.DecodeError, UnicodeDecodeError:
            return  # not ours
        user_id = published.user_id or user_named_in(published.original.encode())
        if user_id and (until := self._until.get(key_of(user_id))) is not None:
            time = published.conversion.timestamp if published.conversion else published.started_at
            latest = published.revision, not time or parse_time(time, UTC) <= until
            self._found[key] = max(latest, self._found.get(key, latest))

    def keys(self) -> list[str]:
        """Journeys that a user has made since their erasure stay."""
        return [key for key, (_, goes) in self._found.items() if goes]
