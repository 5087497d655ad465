"""What the names of a source's events mean, and which kind of conversion each is."""

from collections.abc import Mapping
from typing import NamedTuple

from touchline.streamer.formats.reading import plain
from touchline.streamer.settings import PURCHASE, Settings, conversion_name

CLICK, IMPRESSION, CONVERSION, REFUND, SKIP = "click", "impression", "conversion", "refund", "skip"


class Meaning(NamedTuple):
    type: str
    conversion_name: str | None = None  # None where an event that names none would have it too
    is_main: bool = True  # whether it is the source's main kind of conversion, or a refund of one


def meanings_of(settings: Settings, own: Mapping[str, str], has_orders: bool) -> dict[str, Meaning]:
    """By each name's plain spelling. `own` are the format's, and the settings replace or add.

    The main conversion is the format's own order if it `has_orders`, and else the first listed.
    Any other is known by its event's name, so that a sign-up does not pass for a purchase.
    """
    listed = []
    for type_, given in (
        (CONVERSION, settings.conversion_events),
        (REFUND, settings.refund_events),
    ):
        listed += [(type_, *each.partition("=")[::2]) for each in given]
        listed += [(type_, event, "") for event, of in own.items() if of == type_ and not given]
    for event, meaning in settings.source.events.items():
        type_, _, name = meaning.partition(":")
        listed.append((type_, event, name))

    orders = {plain(event) for event, type_ in own.items() if type_ == CONVERSION}
    conversions = [(plain(event), name) for type_, event, name in listed if type_ == CONVERSION]
    own_names = [name or PURCHASE for event, name in conversions if has_orders and event in orders]
    others = (event for event, name in conversions if not (name or own_names or event in orders))
    first = next(others, None)
    main = settings.conversion if first else conversion_name([*own_names, PURCHASE][0])
    meanings = {}
    for type_, event, name in listed:
        usual = main if type_ == REFUND or plain(event) in (first, *orders) else event
        name = conversion_name(name or usual)
        is_implied = name == PURCHASE == settings.conversion or type_ not in (CONVERSION, REFUND)
        meanings[plain(event)] = Meaning(type_, None if is_implied else name, name == main)
    return meanings
