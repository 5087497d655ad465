"""The stretches of users' events that are kept, and let go, as a whole."""

from typing import NamedTuple, Self

import numpy as np

from touchline.models.journeys import Flags, Ints
from touchline.streamer.columnar.cutting import FIRST_CREDITED, KEPT, OPEN, STATUS
from touchline.streamer.columnar.events import TIME
from touchline.streamer.columnar.journeys import JourneyTable
from touchline.streamer.columnar.layers import BARE
from touchline.streamer.columnar.users import LAYER, OWNER, START, STOP
from touchline.streamer.engine.limits import Limits
from touchline.streamer.events.times import NEVER


class Holds(NamedTuple):
    """Mostly one for each journey. Journeys that have events in common make one together.

    That is so for the conversions of different names, and for orders that share touches.
    """

    user: Ints
    start: Ints  # of its rows, as they are stored
    stop: Ints
    expires_at: Ints
    ends_at: Ints
    last_order: Ints  # its time, or -1

    @classmethod
    def of(cls, journeys: JourneyTable, limits: Limits, observed: str | None) -> Self:
        """`journeys` are all of one stage.

        An observer gets each journey once and whole, so those of the name that is `observed` hold
        their events together, even where another name's conversion lies among them.
        """
        own = journeys.take(journeys.is_published | journeys.is_seen_by(observed))
        origins, ends_at = own.origins, own.ends_at
        kept_for = np.where(own.converted, *map(limits.kept_for, (True, False)))
        holds = cls(
            own.of_user(OWNER),
            origins[own[KEPT]],
            origins[own[STOP] - 1] + 1,
            np.where(own[STATUS] == OPEN, NEVER, ends_at + kept_for),
            ends_at,
            np.where(own.converted, ends_at, -1),
        )
        holds._prolong(journeys, limits)
        if own.is_default.all() and not own.is_sharing.any():
            return holds
        firsts = origins[np.minimum(own[START], own[FIRST_CREDITED])]
        holds = holds.take(order := np.lexsort((firsts, holds.user)))
        # Users' rows are in no order, so the user's number is put before each row's.
        reach = np.maximum.accumulate(holds.user << 32 | holds.stop)
        begins = np.flatnonzero((holds.user << 32 | firsts[order]) >= np.append(0, reach[:-1]))
        user, start, *others = holds
        latest = (np.maximum.reduceat(column, begins) for column in others)
        return cls(user[begins], np.minimum.reduceat(start, begins), *latest)

    def _prolong(self, journeys: JourneyTable, limits: Limits) -> None:
        """Keep an order's touches while a conversion of another name may still be credited to them.

        That outlasts the order only if the user's touches go on for longer than `refund_window`.
        """
        lasted = journeys.ends_at - journeys.table.rows[journeys[KEPT], TIME]
        runs = journeys.take((lasted > limits.refund_window) & (journeys.of_user(LAYER) == BARE))
        if not len(runs):
            return
        runs = runs.take(runs.origins[runs[KEPT]].argsort())
        starts, stops = runs.origins[runs[KEPT]], runs.origins[runs[STOP] - 1] + 1
        run = starts.searchsorted(self.stop) - 1  # the last to start before each hold's end
        is_within = (run >= 0) & (self.start < stops[run])
        needed_until = (runs.ends_at[run] + limits.lateness) * is_within
        np.maximum(self.expires_at, needed_until, out=self.expires_at)

    def take(self, chosen: Ints | Flags) -> Self:
        return type(self)(*(column[chosen] for column in self))
