"""90% intervals for each channel's figures, from resampling users.

Users are dealt into groups by a hash of their id. Each draw weighs the groups' totals at random
(a Bayesian bootstrap) and is summarised like any totals, so every model can get an interval.
"""

from collections import defaultdict
from datetime import date
from typing import Any

import numpy as np
from scipy import sparse

from touchline.models.catalog import CAUSAL_MODEL
from touchline.models.grouping import grouped
from touchline.models.journeys import Ints
from touchline.models.metrics import around
from touchline.streamer.columnar.counting import Ledger
from touchline.streamer.columnar.journeys import JourneyTable
from touchline.streamer.events.times import Calendar
from touchline.streamer.settings import Settings
from touchline.streamer.totals.columns import Columns
from touchline.streamer.totals.rows import DAY, Rows
from touchline.streamer.totals.summary import Summary, View, summarise
from touchline.streamer.totals.tally import Tally

GROUPS, DRAWS = 256, 200
_INSIDE = date(1970, 1, 1)


class _Window(Calendar):
    """Two days: 0 inside the view and 1 outside, which keeps each group's totals small."""

    def __init__(self, timezone: str, view: View) -> None:
        super().__init__(timezone)
        self._days_in_view = view.days

    def days(self, times: Ints) -> Ints:
        days, inside = super().days(times), self._days_in_view
        return ((days < inside.start) | (days >= inside.stop)).astype(np.int64)


class Intervals:
    """Give `add` every journey of a replay, then call `add_to` with its summary."""

    def __init__(self, settings: Settings, view: View) -> None:
        self._ledger = Ledger(_Window(settings.timezone, view), settings.markov_order)
        self._tally = Tally()  # with each group's number in place of a day

    def add(self, journeys: JourneyTable) -> None:
        groups, rows = self._ledger.count(
            journeys, (journeys.user_hashes() % GROUPS).astype(np.int64)
        )
        is_inside, rows.keys[DAY] = rows.keys[DAY] == 0, groups
        self._tally.add(rows.where(is_inside), journeys.table.labels.codes)

    def add_to(self, summary: Summary) -> None:
        whole, *draws = self._resampled(View(_INSIDE, _INSIDE, order=summary["markov_order"]))
        for channel, figures in summary["channels"].items():
            # Spend that belongs to no user is the same in every draw.
            fixed = figures["spend"] - whole.get(channel, {}).get("spend", 0)
            drawn = [draw.get(channel, {"spend": 0, "models": {}}) for draw in draws]
            spend = np.array([each["spend"] + fixed for each in drawn])
            for model, credit in figures["models"].items():
                if model == CAUSAL_MODEL:  # chance is the least of its doubts, and it has its own
                    continue
                credits = [each["models"].get(model, defaultdict(float)) for each in drawn]
                amounts = np.array([[each["conversions"], each["value"]] for each in credits])
                conversions, value = amounts.clip(0).T
                credit["intervals"] = {
                    "conversions": around(credit["conversions"], conversions),
                    "value": around(credit["value"], value),
                    "roas": around(credit["roas"], value / spend)
                    if credit["roas"] is not None
                    else None,
                }

    def _resampled(self, view: View) -> list[dict[str, Any]]:
        """The channels' figures as they are, and then in each draw."""
        totals, by_group, results = self._tally.columns(), {}, []
        for kind, rows in totals.kinds.items():
            keys = rows.keys.copy()
            keys[DAY] = 0
            examples, places = grouped(keys, len(rows))
            cells = rows.floats(), (places, rows.keys[DAY])
            by_group[kind] = keys[:, examples], sparse.csr_array(cells, (len(examples), GROUPS))
        weights = GROUPS * np.random.default_rng(0).dirichlet(np.ones(GROUPS), DRAWS)
        for weight in (np.ones(GROUPS), *weights):
            kinds = {
                kind: Rows(keys, (sums @ weight)[None]) for kind, (keys, sums) in by_group.items()
            }
            results.append(summarise(Columns(totals.names, kinds), view)["channels"])
        return results
