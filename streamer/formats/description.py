"""What `touchline.toml` says of a tool's records: columns, constants, and which to keep."""

from functools import lru_cache

import msgspec

from touchline.models.errors import UsageError
from touchline.streamer.events.fields import Fields, given_features
from touchline.streamer.formats.layout import Layout, Row, found_at
from touchline.streamer.formats.reading import plain
from touchline.streamer.settings import Settings

_TOUCHES = ("click", "impression")
_LONGEST_CELL = 4096
# The types of event on which each constant is set. A refund's value is never a constant.
_SET_ON = {
    "value": ("conversion",),
    "currency": ("conversion", "refund", *_TOUCHES),
    **dict.fromkeys(("channel", "campaign", "cost"), _TOUCHES),
}
_SPEND_NAMES = ("day", "channel", "campaign", "cost", "currency")  # one map serves spend files too


class Description:
    def __init__(self, settings: Settings, layout: Layout) -> None:
        """Raises UsageError for a column or a constant that nothing reads."""
        self._layout, source = layout, settings.source
        self._tested = list({**source.keep, **source.drop})
        self._allows = lru_cache(4096)(source.allows)
        self.columns = {  # a field's path, and the user's name for it
            self._path(ours, f"--map {ours}={theirs}"): theirs
            for ours, theirs in settings.column_map.items()
            if not ours.lower().startswith("spend.")
            and (layout.path_of(ours) or plain(ours) not in _SPEND_NAMES)
        }
        self._on_events, self._features, self._on_rows = {}, {}, {}
        for name, text in source.constants.items():
            if plain(name) in _SET_ON:
                self._on_events[plain(name)] = text
            elif name in settings.features:
                self._features[name] = text
            else:
                self._on_rows[self._path(name, f"sources.{source.name}.constants")] = text
        self.changes_rows = bool(self.columns or self._on_rows)
        self.says_anything = bool(self.changes_rows or self._tested or source.constants)

    def keeps(self, row: Row) -> bool:
        for name in self._tested:
            cell = found_at(row, name)
            if not self._allows(name, "" if cell is None else str(cell)[:_LONGEST_CELL]):
                return False
        return True

    def nested(self, row: Row) -> Row:
        """A row as its tool would have written it."""
        if not self.changes_rows:
            return self._layout.nest(row)
        given = {path: found_at(row, theirs) for path, theirs in self.columns.items()}
        given |= self._on_rows
        taken = set(map(plain, self.columns.values()))
        rest = {
            column: cell
            for column, cell in row.items()
            if plain(column) not in taken and self._layout.path_of(column) not in given
        }
        return self._layout.nest(rest | given)

    def with_constants(self, event: Fields) -> Fields:
        for name, text in self._on_events.items():
            if event.type in _SET_ON[name]:
                setattr(event, name, text)
        if self._features and event.type in _TOUCHES:
            features = given_features(bytes(event.features)) | self._features
            event.features = msgspec.Raw(msgspec.json.encode(features))
        return event

    def _path(self, name: str, place: str) -> str:
        if path := self._layout.path_of(name):
            return path
        raise UsageError(
            f"{place}: nothing is named {name!r}. Write this format's name first, one of "
            + ", ".join(self._layout.paths)
        )
