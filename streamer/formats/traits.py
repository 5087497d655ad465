"""A visit's country and kind of device, as features."""

import re
from collections.abc import Mapping, Sequence

import msgspec

from touchline.streamer.events.fields import MAX_TEXT, Fields, given_features
from touchline.streamer.formats.layout import Row, found_at

# Trackers give a kind of device in words of their own, or only a user agent. The first decides.
_DEVICES = {
    "tablet": re.compile(r"tablet|ipad|android \d(?!.*mobi)"),
    "mobile": re.compile(r"mobi|phone|^ios$|^android$"),
    "desktop": re.compile(r"desktop|computer|windows|macintosh|x11"),
}


def add_traits(touch: Fields, row: Row, places: Mapping[str, Sequence[str]]) -> None:
    """`places` has the fields in which each feature may be, the best first."""
    traits = {}
    for name, paths in places.items():
        if text := str(next(filter(None, (found_at(row, path) for path in paths)), "")):
            traits[name] = _device(text[:MAX_TEXT].lower()) if name == "device" else text[:MAX_TEXT]
    features = traits | given_features(bytes(touch.features))
    touch.features = msgspec.Raw(msgspec.json.encode(features))


def _device(text: str) -> str:
    return next((kind for kind, pattern in _DEVICES.items() if pattern.search(text)), "other")
