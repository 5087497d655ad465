"""JSON Lines records under the `column_map` setting."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from touchline.offline.readers.conversion_flags import FLAG, FLAG_HEADERS, YES, Turns
from touchline.offline.readers.event_columns import FEATURE, event_columns, has_flag
from touchline.offline.readers.records import Records
from touchline.offline.tables.columns import no_column
from touchline.streamer.events.fields import MAX_RECORD_BYTES
from touchline.streamer.formats.reading import plain
from touchline.streamer.settings import Settings

_LISTED_KEYS = 30
_FLAG_KEY = re.compile(rb'conver(?:sions?|ted)"\s*:\s*"?[1tTyY]')
_parse = msgspec.json.Decoder(dict[str, Any]).decode
_plain = lru_cache(maxsize=1024)(plain)


def renamed_records(path: Path, parts: Iterable[Records], settings: Settings) -> Iterator[Records]:
    """Rename the mapped keys. Raises TouchlineError, at the end, for one that no record has."""
    columns = event_columns(settings)
    flagged, turns = has_flag(columns), Turns(settings.timezone)
    wanted = {column.name: column.headers[0] for column in columns if column.mapped}
    unseen, keys = set(wanted), dict[str, Any]()
    for part in parts:
        renamed = Records([], [])
        for record, line in zip(part.records, part.lines, strict=True):
            if (row := _object(record)) is None:
                renamed.add(record, line)  # for the decoder to explain
                continue
            found = _values(row, wanted)
            if unseen:
                unseen.difference_update(found)
                if len(keys) < _LISTED_KEYS:
                    keys |= row
            if not flagged and (key := _unread_flag(row)):
                renamed.unread_flag = key
            _place(row, wanted, found)
            if flagged:
                given = row.get("user_id"), row.get("timestamp"), row[FLAG]
                row["timestamp"] = turns.timestamp(*given)
                renamed.add_flagged(row, row.pop(FLAG), line)
            else:
                renamed.add(msgspec.json.encode(row), line)
        yield renamed
    if unseen and keys:
        raise no_column(path, [column for column in columns if column.name in unseen], list(keys))


def unread_flag_in(records: list[bytes]) -> str | None:
    """A key that seems to mark conversions."""
    if not _FLAG_KEY.search(b"".join(records)):
        return None
    rows = filter(None, map(_object, filter(_FLAG_KEY.search, records)))
    return next(filter(None, map(_unread_flag, rows)), None)


def _object(record: bytes) -> dict[str, Any] | None:
    try:
        return _parse(record) if len(record) <= MAX_RECORD_BYTES else None
    except msgspec.DecodeError, UnicodeDecodeError, RecursionError:
        return None


def _values(row: dict[str, Any], wanted: dict[str, str]) -> dict[str, Any]:
    """Find each wanted key as written, else in another spelling or among the features."""
    found, spelled = {}, None
    for name, key in wanted.items():
        if key in row:
            found[name] = row[key]
            continue
        if spelled is None:
            spelled = {_plain(other): value for other, value in (_features(row) | row).items()}
        if _plain(key) in spelled:
            found[name] = spelled[_plain(key)]
    return found


def _place(row: dict[str, Any], wanted: dict[str, str], found: dict[str, Any]) -> None:
    for name in wanted:
        if name.startswith(FEATURE):
            row["features"] = _features(row) | {name.removeprefix(FEATURE): found.get(name)}
        else:
            row[name] = found.get(name)


def _features(row: dict[str, Any]) -> dict[str, Any]:
    features = row.get("features")
    return features if isinstance(features, dict) else {}


def _unread_flag(row: dict[str, Any]) -> str | None:
    for key in (FLAG, *FLAG_HEADERS):
        if key in row and str(row[key]).lower() in YES:
            return key
    return None
