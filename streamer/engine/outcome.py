"""What a step does, as its events and timers report it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import msgspec

from touchline.streamer.engine.ledger import Ledger
from touchline.streamer.events.batch import Origin
from touchline.streamer.events.cutting import Journey, UserJourney
from touchline.streamer.events.feed import Message


class Change(msgspec.Struct, gc=False):
    user_id: str
    old: Journey | None
    new: Journey | None
    is_erased: bool = False  # then `old` counts on, but names no one


@dataclass
class Outcome:
    ledger: Ledger
    changes: list[Change] = field(default_factory=list)
    finals: list[UserJourney] = field(default_factory=list)  # those that can no longer change
    side_messages: list[Message] = field(default_factory=list)  # rejects, forwards and notes
    conversions: Iterable[Origin] = ()  # those that it accepted; lazy, as only metrics ask
