"""Source partitions as one stream in the order of event time."""

from operator import itemgetter

from touchline.streamer.events.times import NEVER
from touchline.streamer.ingest.lanes import TIMELESS, Keyed, Lane

Place = tuple[str, int]  # a topic and a partition

PAUSE_BYTES = 64 * 1024 * 1024  # shared among the lanes
MOST_BYTES = 256 * 1024 * 1024


class Merge:
    """Gives out one stretch of time after another, each at most `stretch` long.

    Before each, the caller commits and looks up the lanes' ends. So what a restart sends again is
    never far behind, and a partition counts as idle only on fresh evidence.
    """

    def __init__(self, stretch: int) -> None:
        self.lanes: dict[Place, Lane] = {}
        self._stretch = stretch
        self._horizon = TIMELESS

    def take(self) -> Keyed:
        """Take the stretch's records, up to the time that every partition has reached."""
        until = min(self._reached(), self._horizon)
        taken = [each for lane in self.lanes.values() for each in lane.take(until)]
        taken.sort(key=itemgetter(0))
        return [record for _, _, records in taken for record in records]

    @property
    def needs_stretch(self) -> bool:
        oldest = self._oldest()
        return self._horizon < oldest < NEVER and oldest <= self._reached()

    def next_stretch(self) -> None:
        self._horizon = self._oldest() + self._stretch

    @property
    def is_drained(self) -> bool:
        return all(lane.is_caught_up and not lane.held for lane in self.lanes.values())

    def ahead(self, paused: set[Place]) -> set[Place]:
        """Choose the partitions to pause because they hold too much. The slowest never is."""
        share = PAUSE_BYTES // max(len(self.lanes), 1)
        full = {
            place: lane
            for place, lane in self.lanes.items()
            if lane.held_bytes > (share // 2 if place in paused else share)
        }
        slowest = min(map(Lane.reached, self.lanes.values())) if full else NEVER
        return {place for place, lane in full.items() if lane.reached() > slowest}

    def _oldest(self) -> int:
        return min((lane.oldest for lane in self.lanes.values()), default=NEVER)

    def _reached(self) -> int:
        lanes = self.lanes.values()
        reached = min(map(Lane.reached, lanes), default=NEVER)
        if sum(lane.held_bytes for lane in lanes) > MOST_BYTES:
            # A partition in no order of time at all must not fill the memory.
            return max(reached, self._oldest() + self._stretch)
        return reached
