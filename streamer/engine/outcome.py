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
    # For the feed alone: journeys that smaller batches would have published on the way.
    passing: list[Change] = field(default_factory=list)
    finals: list[UserJourney] = field(default_factory=list)  # those that can no longer change
    rejects: list[Message] = field(default_factory=list)
    conversions: Iterable[Origin] = ()  # the accepted ones; lazy, since only metrics read it
    forwards: int = 0  # records that were in the wrong partition
    first_forward: Origin | None = None
    first_late: tuple[Origin, str] | None = None
