"""90% intervals for each channel's and campaign's figures, from resampling users.

Users are dealt into groups by a hash of their id. Each draw weighs the groups' totals at random
(a Bayesian bootstrap). Credit is summed under those weights, and Markov's chain is solved again.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
from scipy import sparse

from touchline.models.catalog import CAUSAL_MODEL
from touchline.models.grouping import grouped
from touchline.models.journeys import Floats, Ints
from touchline.models.metrics import around
from touchline.streamer.columnar.counting import Ledger
from touchline.streamer.columnar.journeys import JourneyTable
from touchline.streamer.events.event import MILLIONTHS, WHOLE
from touchline.streamer.events.times import Calendar
from touchline.streamer.settings import Settings
from touchline.streamer.totals import keys as kinds
from touchline.streamer.totals.channel_rows import Channels, rows_at
from touchline.streamer.totals.columns import Columns
from touchline.streamer.totals.credits import CAMPAIGN, CHANNEL, MODEL, completed, models_in
from touchline.streamer.totals.keys import Key
from touchline.streamer.totals.markov import OF_MARKOV, credit_markov
from touchline.streamer.totals.rows import DAY, FIRST_NAME, Rows
from touchline.streamer.totals.summary import Summary, View
from touchline.streamer.totals.tally import Tally

GROUPS, DRAWS = 256, 200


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
        self._on_touch_day = view.on_touch_day
        self._markov_draws: dict[str, Floats] | None = None

    def add(self, journeys: JourneyTable) -> None:
        groups, rows = self._ledger.count(
            journeys, (journeys.user_hashes() % GROUPS).astype(np.int64)
        )
        is_inside, rows.keys[DAY] = rows.keys[DAY] == 0, groups
        self._tally.add(rows.where(is_inside), journeys.table.labels.codes)

    def add_to(self, summary: Summary) -> None:
        """To each channel and campaign. A row for the rest gets none."""
        channels, order = summary["channels"], summary["markov_order"]
        totals = completed(self._totals, models_in(self._totals))
        for splits in ((), ("campaign",)):
            rows = {path: row for path, row in rows_at(channels, splits) if "rest" not in row}
            if not rows:
                continue
            places = (CHANNEL, CAMPAIGN)[: 1 + len(splits)]
            spent = _Draws(totals, kinds.SPEND, places, MILLIONTHS)
            counts, values = (
                _Draws(totals, kind, (*places, MODEL), unit)
                for kind, unit in zip(kinds.CREDIT, (WHOLE, WHOLE * MILLIONTHS), strict=True)
            )
            for path, row in rows.items():
                # Spend that belongs to no user is the same in every draw.
                spend = (own := spent[path])[1:] - own[0] + row["spend"]
                for model, credit in row["models"].items():
                    if model == "markov":
                        _add(credit, self._markov(order)[path[0]], spend)
                    # Chance is the least of `incremental`'s doubts, and it has its own intervals.
                    elif model not in (CAUSAL_MODEL, "shapley"):
                        key = *path, model
                        _add(credit, np.array([counts[key][1:], values[key][1:]]), spend)

    @cached_property
    def _totals(self) -> Columns:
        return self._tally.columns().select(on_touch_day=self._on_touch_day)

    def _markov(self, order: int) -> dict[str, Floats]:
        """By channel, the draws of its conversions and value."""
        if self._markov_draws is None:
            self._markov_draws = defaultdict(lambda: np.zeros((2, DRAWS)))
            by_group = {
                kind: _by_group(rows, range(FIRST_NAME, len(rows.keys)))
                for kind, rows in self._totals.only(*OF_MARKOV).kinds.items()
            }
            for draw, weight in enumerate(_weights()[1:]):
                drawn = {
                    k: Rows(keys, (sums @ weight)[None]) for k, (keys, sums) in by_group.items()
                }
                channels: Channels = {}
                credit_markov(channels, Columns(self._totals.names, drawn), order)
                for name, row in channels.items():
                    credit = row["models"]["markov"]
                    self._markov_draws[name][:, draw] = credit["conversions"], credit["value"]
        return self._markov_draws


class _Draws:
    """One kind's sums by the names at `places`: each as it is, and then in every draw."""

    def __init__(self, totals: Columns, kind: str, places: Sequence[int], unit: int) -> None:
        keys, sums = _by_group(totals.rows(kind, MODEL + 1), places)
        names = (map(totals.names.__getitem__, keys[at].tolist()) for at in places)
        self._place = {key: at for at, key in enumerate(zip(*names, strict=True))}
        self._draws: Floats = sums @ _weights().T / unit

    def __getitem__(self, key: Key) -> Floats:
        return self._draws[self._place[key]] if key in self._place else np.zeros(1 + DRAWS)


@cache
def _weights() -> Floats:
    """Of each group: all 1, and then a row for each draw."""
    drawn = GROUPS * np.random.default_rng(0).dirichlet(np.ones(GROUPS), DRAWS)
    return np.vstack([np.ones(GROUPS), drawn])


def _by_group(rows: Rows, places: Iterable[int]) -> tuple[Any, Any]:
    """The keys that differ at `places`, and a matrix of their sums by group."""
    examples, place = grouped((rows.keys[at] for at in places), len(rows))
    cells = rows.floats(), (place, rows.keys[DAY])
    return rows.keys[:, examples], sparse.csr_array(cells, (len(examples), GROUPS))


def _add(credit: dict[str, Any], draws: Floats, spend: Floats) -> None:
    conversions, value = draws.clip(0)
    credit["intervals"] = {
        "conversions": around(credit["conversions"], conversions),
        "value": around(credit["value"], value),
        "roas": None if credit["roas"] is None else around(credit["roas"], value / spend),
    }
