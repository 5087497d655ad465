"""What a transaction has changed, for the totals, the feed and the metrics."""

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
    is_erased: bool = False  # if so, `old` stays in the totals


@dataclass
class Outcome:
    ledger: Ledger
    changes: list[Change] = field(default_factory=list)
    finals: list[UserJourney] = field(default_factory=list)  # those that can no longer change
    side_messages: list[Message] = field(default_factory=list)  # rejects, forwards, control
    conversions: Iterable[Origin] = ()  # the accepted ones; lazy, since only metrics read it
