"""A smaller form of a journey's record, for a topic that would not take it whole."""

from typing import Any

import msgspec

OTHER = "(other)"

Record = dict[str, Any]


def condensed(record: bytes, limit: int) -> bytes:
    """An attribution keeps its sums of credit and cost. A timeout keeps the end of its path."""
    fields: Record = msgspec.json.decode(record) | {"condensed": True}
    if "touches" not in fields and "path" not in fields:
        return record
    name = "touches" if "touches" in fields else "path"
    parts = _by_campaign(fields[name]) if name == "touches" else fields[name]
    kept = len(parts)
    while True:
        fields[name] = parts[len(parts) - kept :]
        if name == "touches" and (rest := parts[: len(parts) - kept]):
            fields[name].insert(0, _merged(rest) | {"channel": OTHER, "campaign": None})
        if len(record := msgspec.json.encode(fields)) <= limit or not kept:
            return record
        kept //= 2


def _by_campaign(touches: list[Record]) -> list[Record]:
    """One for each channel and campaign, in the order of their last touches."""
    groups: dict[tuple[str, str | None], list[Record]] = {}
    for touch in touches:
        key = touch["channel"], touch["campaign"]
        groups[key] = groups.pop(key, [])
        groups[key].append(touch)
    return list(map(_merged, groups.values()))


def _merged(touches: list[Record]) -> Record:
    """Under the last one's id and time."""
    last = {name: value for name, value in touches[-1].items() if name != "features"}
    return last | {
        "clicked": any(touch["clicked"] for touch in touches),
        "cost": round(sum(touch["cost"] for touch in touches), 6),
        "credit": {m: round(sum(t["credit"][m] for t in touches), 12) for m in last["credit"]},
    }
