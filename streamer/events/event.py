"""What the engine knows of an event, and why one may be turned away."""

import msgspec

from touchline.models.journeys import HOUR

IMPRESSION, CLICK, CONVERSION, SPEND, IDENTIFY, REFUND, ERASE = range(7)
WHOLE_ORDER = -1  # the amount of a refund that names none
MILLIONTHS = 1_000_000
WHOLE = 10**12  # one conversion's credit

STATUSES = "open", "timed_out", "converted"  # of a journey
CUSTOMERS = None, "new", "returning"  # None for a conversion that format 1 counted
UNATTRIBUTED, BASELINE, UNSCORED = "(unattributed)", "(baseline)", "(unscored)"
NOT_CHANNELS = (UNATTRIBUTED, BASELINE, UNSCORED)  # the rows for what no channel gets
VISIT = "\x1f"  # before a visit's id in `refers_to`. Other ids are trimmed, so none starts with it
OF_NAME = "\x1e"  # so that conversions of different names are never copies of one order
VISIT_GAP = HOUR  # a longer pause between its clicks makes a new touch
_MARK = "\x1f"


class Event(msgspec.Struct, array_like=True, gc=False):
    """A checked event. Control messages and stored refunds depend on the order of its fields."""

    time: int  # microseconds since 1970
    kind: int
    id: str
    amount: int = 0  # a cost or a value, in millionths
    channel: str = ""
    campaign: str = ""
    features: str = ""  # see `pack_features`
    # A click's impression or visit, a refund's conversion, an id to link, or the payer of spend.
    # A conversion has its name here, unless that is the default.
    refers_to: str = ""
    via: bytes | None = None  # the linked ids that it has come through; see `user_ids.Hop`
    order_id: str = ""  # after its conversion's name and OF_NAME, unless that is the default
    priority: int = 0  # of a click, or of a conversion's value, among its copies


def pack_features(features: dict[str, str]) -> str:
    """Names and values in one string, which is far cheaper to store and load than a dict."""
    return _MARK.join(text.replace(_MARK, " ") for pair in features.items() for text in pair)


def unpack_features(packed: str) -> dict[str, str]:
    parts = packed.split(_MARK)
    return dict(zip(parts[::2], parts[1::2], strict=False))


def event_order(event: Event) -> tuple[int, bool, str]:
    """By timestamp, then touches before conversions, then id."""
    return event.time, event.kind == CONVERSION, event.id


class Rejected(Exception):
    """An event that cannot be used. The message names the field and the fix."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message
