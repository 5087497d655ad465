"""A record that was rejected before it reached the engine, on its way to the rejects.

It travels as input, so that it is counted and published like any other reject.
"""

import re
from typing import Literal

import msgspec

from touchline.streamer.events.event import Rejected

_KEPT_BYTES = 64 * 1024
_START = b'{"touchline_refusal":'
_USER_IDS = [
    re.compile(rb'"(?:%s)"\s*:\s*("(?:[^"\\]|\\.){1,1600}"|-?\d{1,256})' % names)
    for names in (b"user_id|userId", b"anonymousId|anonymous_id|user_pseudo_id|domain_userid")
]
# The user_id, or else the domain_userid, of a line of Snowplow's TSV.
_USER_IDS_IN_TSV = [re.compile(rb"(?:[^\t]*\t){%d}([^\t]{1,1600})\t" % place) for place in (12, 15)]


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
    except msgspec.DecodeError, UnicodeDecodeError, RecursionError:
        return None


def user_named_in(record: bytes | None) -> str:
    """Whose a record seems to be, though it cannot be read as an event; "" if nobody's."""
    refused = read_refusal(record)
    text = (refused.original if refused else record or b"")[:_KEPT_BYTES]
    if not text.lstrip().startswith(b"{"):
        for cell in filter(None, (pattern.match(text) for pattern in _USER_IDS_IN_TSV)):
            return cell[1].decode(errors="replace").strip()
    match = next(filter(None, (pattern.search(text) for pattern in _USER_IDS)), None)
    try:
        return str(msgspec.json.decode(match[1])).strip() if match else ""
    except msgspec.DecodeError, UnicodeDecodeError:
        return ""
