"""A record that was rejected before it reached the engine, on its way to the rejects.

It travels as input, so that it is counted and published like any other reject.
"""

from typing import Literal

import msgspec

from touchline.streamer.events.event import Rejected

_KEPT_BYTES = 64 * 1024
_START = b'{"touchline_refusal":'


class Refusal(msgspec.Struct, omit_defaults=True):
    reason: Literal["malformed", "invalid", "too_large"] = msgspec.field(name="touchline_refusal")
    message: str
    original: bytes
    position: dict[str, str | int] | None = None  # in its source topic


def refusal(
    record: bytes, problem: Rejected, position: dict[str, str | int] | None = None
) -> bytes:
    reason, original = problem.reason, record[:_KEPT_BYTES]
    return msgspec.json.encode(Refusal(reason, problem.message, original, position))  # type: ignore[arg-type]


def read_refusal(record: bytes | None) -> Refusal | None:
    """Return the refusal that a record holds, or None if it is any other record."""
    if record is None or not record.startswith(_START):
        return None
    try:
        return msgspec.json.decode(record, type=Refusal)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
