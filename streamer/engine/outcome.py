"""What a turn has changed, for the metrics."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from touchline.streamer.events.batch import Origin
from touchline.streamer.totals.keys import Totals


@dataclass
class Outcome:
    counts: list[Totals] = field(default_factory=list)  # each partition's events and rejects
    revised: int = 0  # closed journeys
    retracted: int = 0
    conversions: list[Iterable[Origin]] = field(default_factory=list)  # accepted; looked up lazily
    forwards: int = 0  # records that were in the wrong partition
    first_forward: Origin | None = None
    first_late: tuple[Origin, str] | None = None
