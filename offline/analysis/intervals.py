"""90% intervals for each channel's figures, from resampling users.

Users are dealt into groups by a hash of their id. Each draw weighs the groups' totals at random
(a Bayesian bootstrap) and is summarised like any totals, so every model can get an interval.
"""

from collections import defaultdict
from datetime import date
from typing import Any

import numpy as np
from scipy import sparse
from xxhash import xxh3_64_intdigest

from touchline.models.catalog import CAUSAL_MODEL
from touchline.models.metrics import around
from touchline.streamer.engine.ledger import Ledger
from touchline.streamer.events.cutting import UserJourney
from touchline.streamer.events.times import Calendar
from touchline.streamer.settings import Settings
from touchline.streamer.totals.columns import Columns
from touchline.streamer.totals.keys import Key
from touchline.streamer.totals.rows import Rows
from touchline.streamer.totals.summary import Summary, View, summarise

GROUPS, DRAWS = 256, 200
_INSIDE = date(1970, 1, 1)


class _Window(Calendar):
    """Two days: 0 inside the view and 1 outside, which keeps each group's totals small."""

    def __init__(self, timezone: str, view: View) -> None:
        super().__init__(timezone)
        self._days_in_view = view.days

    def day(self, time: int) -> int:
        return super().day(time) not in self._days_in_view


class Intervals:
    """Give `add` every journey of a replay, then call `add_to` with its summary."""

    def __init__(self, settings: Settings, view: View) -> None:
        self._window = _Window(settings.timezone, view)
        self._ledgers = [Ledger(self._window, settings.markov_order) for _ in range(GROUPS)]

    def add(self, owned: list[UserJourney]) -> None:
        for user_id, journey in owned:
            ledger = self._ledgers[xxh3_64_intdigest(user_id.encode()) % GROUPS]
            for event in journey.events:
                ledger.count_arrival(event)
            ledger.revise(None, journey)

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
        keys: dict[Key, int] = {}
        cells = [
            (float(amount), keys.setdefault(key, len(keys)), group)
            for group, ledger in enumerate(self._ledgers)
            for key, amount in ledger.close().items()
            if amount and not key[1]
        ]
        amounts, *places = np.array(cells).reshape(-1, 3).T
        by_group = sparse.csr_array((amounts, np.array(places, int)), shape=(len(keys), GROUPS))
        weights = GROUPS * np.random.default_rng(0).dirichlet(np.ones(GROUPS), DRAWS)
        # In place of its amount, each row of the columns has its key's number.
        numbered, results = Columns.of(keys), []
        for weight in (np.ones(GROUPS), *weights):
            drawn = by_group @ weight
            kinds = {kind: Rows(r.keys, drawn[r.limbs]) for kind, r in numbered.kinds.items()}
            results.append(summarise(Columns(numbered.names, kinds), view)["channels"])
        return results
