"""The layout in which a 0/1 column on a touch's row says that a conversion followed."""

from collections import Counter
from typing import Any
from zoneinfo import ZoneInfo

import msgspec

from touchline.streamer.events.event import Rejected
from touchline.streamer.events.times import format_time, time_or_none

FLAG = "conversion"
FLAG_HEADERS = ("converted", "conversions", "is_conversion", "is_converted")
YES = ("1", "1.0", "1,0", "true", "t", "yes", "y")
NO = ("", "0", "0.0", "0,0", "false", "f", "no", "n", "na", "n/a", "null", r"\n")
UNTYPED = "click"  # a row with no type stands for a visit
_NO_TOUCH = ("spend", "identify", "refund", "erase")
_OF_CONVERSION = ("user_id", "timestamp", "value", "currency", "order_id")


class Turns:
    """Keeps a row that follows a marked one, with the same user and time, out of its journey.

    At equal times touches sort before conversions, so such a row is put a microsecond later.
    """

    def __init__(self, timezone: str) -> None:
        self._zone, self._marked = ZoneInfo(timezone), Counter[tuple[str, str]]()
        self.users = set[str]()  # who have had a marked row

    def timestamp(self, user: object, written: Any, flag: object) -> Any:
        """Call it for the rows in their order."""
        delay = self._marked[key := (str(user), str(written))]
        if _word(flag) in YES:
            self._marked[key] += 1
            self.users.add(key[0])
        time = time_or_none(written, self._zone) if delay else None
        return written if time is None else format_time(time + delay)


def flagged_records(row: dict[str, Any], flag: object) -> list[bytes]:
    """The row's own event and, if `flag` says so, one conversion at the same time."""
    said, kind = _word(flag), _word(row.get("type") or "")
    if said in NO or kind in _NO_TOUCH:
        return [msgspec.json.encode(row if kind else row | {"type": UNTYPED})]
    if said not in YES:
        raise Rejected(
            "invalid", f"{FLAG} is {str(flag)[:80]!r}; write 1 or 0, with a row for each conversion"
        )
    touch, conversion = dict(row), {name: row.get(name) for name in (*_OF_CONVERSION, "event_id")}
    conversion["type"] = "conversion"
    if not _word(row.get("channel")):
        return [msgspec.json.encode(conversion)]
    if kind in ("", "conversion"):
        touch["type"] = UNTYPED
    # The row's own event keeps the id, which a click or a refund may name.
    if _word(given := row.get("event_id")):
        if kind == "conversion":
            touch["event_id"] = f"{str(given).strip()}:touch"
        else:
            conversion["event_id"] = f"{str(given).strip()}:conversion"
    return [msgspec.json.encode(touch), msgspec.json.encode(conversion)]


def _word(cell: object) -> str:
    return "" if cell is None else str(cell).strip().lower()
