"""What a step does to journeys."""

from typing import NamedTuple

import msgspec

from touchline.streamer.engine.cutting import Journey
from touchline.streamer.engine.ledger import Ledger
from touchline.streamer.engine.scoring import Owned


class Change(msgspec.Struct, gc=False):
    user_id: str
    old: Journey | None
    new: Journey | None
    is_erased: bool = False  # then `old` counts on, but names no one


class Outcome(NamedTuple):
    ledger: Ledger
    changes: list[Change]
    finals: list[Owned]  # those that can no longer change
