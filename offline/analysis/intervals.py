"""90% intervals for each channel's figures, from resampling users.

Users are dealt into groups by a hash of their id. Each draw weighs the groups' totals at random
(a Bayesian bootstrap) and is summarised like any totals, so every model gets an interval.
"""

from collections import defaultdict
from datetime import date
from typing import Any

import numpy as np
from scipy import sparse
from xxhash import xxh3_64_intdigest

from touchline.models.bundle import ModelBundle
from touchline.models.journeys import Floats, Journeys
from touchline.streamer.engine.ledger import Ledger
from touchline.streamer.engine.scoring import to_arrays
from touchline.streamer.events.cutting import CONVERTED, UserJourney
from touchline.streamer.events.event import BASELINE
from touchline.streamer.events.times import Calendar
from touchline.streamer.settings import Settings
from touchline.streamer.totals.columns import Columns
from touchline.streamer.totals.keys import Key
from touchline.streamer.totals.rows import Rows
from touchline.streamer.totals.summary import Summary, View, summarise

LEVEL = 0.9
GROUPS, DRAWS = 256, 200
_ENOUGH_CONVERSIONS = 400  # of a channel, to measure how the fit's doubt moves its credit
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

    def __init__(self, settings: Settings, model: ModelBundle | None, view: View) -> None:
        self._window = _Window(settings.timezone, view)
        self._ledgers = [Ledger(self._window, settings.markov_order) for _ in range(GROUPS)]
        self._model = model
        self._conversions: list[Journeys] = []

    def add(self, owned: list[UserJourney]) -> None:
        won = []
        for user_id, journey in owned:
            ledger = self._ledgers[xxh3_64_intdigest(user_id.encode()) % GROUPS]
            for event in journey.events:
                ledger.count_arrival(event)
            ledger.revise(None, journey)
            if (
                journey.status == CONVERTED
                and journey.touches
                and not self._window.day(journey.ends_at)
            ):
                won.append((user_id, journey))
        if won and self._model:
            self._conversions.append(to_arrays(won, self._model.features))

    def add_to(self, summary: Summary) -> None:
        whole, *draws = self._resampled(View(_INSIDE, _INSIDE, order=summary["markov_order"]))
        fit_errors = self._fit_errors()
        for channel, figures in summary["channels"].items():
            # Spend that belongs to no user is the same in every draw.
            fixed = figures["spend"] - whole.get(channel, {}).get("spend", 0)
            drawn = [draw.get(channel, {"spend": 0, "models": {}}) for draw in draws]
            spend = np.array([each["spend"] + fixed for each in drawn])
            for model, credit in figures["models"].items():
                credits = [each["models"].get(model, defaultdict(float)) for each in drawn]
                amounts = np.array([[each["conversions"], each["value"]] for each in credits])
                if model == "incremental":
                    amounts += fit_errors[channel]
                conversions, value = amounts.clip(0).T
                credit["intervals"] = {
                    "conversions": _around(credit["conversions"], conversions),
                    "value": _around(credit["value"], value),
                    "roas": _around(credit["roas"], value / spend) if figures["spend"] else None,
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

    def _fit_errors(self) -> dict[str, Floats]:
        """By channel, draws of the error in conversions and value from `incremental`'s fit."""
        errors: dict[str, Floats] = defaultdict(lambda: np.zeros((DRAWS, 2)))
        if self._model is None or not self._conversions:
            return errors
        won, weight = _thinned(Journeys.concatenate(self._conversions))
        names, worth = won.channel.names, np.array([weight, weight * won.value])[:, won.owner]
        by_channel = np.array(
            [
                [np.bincount(won.channel.codes, error * each, len(names)) for each in worth]
                for error in self._model.incremental.credit_errors(won, DRAWS)
            ]
        )
        errors |= dict(zip(names, np.moveaxis(by_channel, 2, 0), strict=True))
        errors[BASELINE] = -by_channel.sum(axis=2)
        return errors


def _thinned(won: Journeys) -> tuple[Journeys, Floats]:
    """Enough conversions of every channel, and how many each stands for."""
    won = won.take(np.lexsort((won.user, won.ended_at)))
    pairs = np.unique(won.owner * len(won.channel.names) + won.channel.codes)
    conversions = np.bincount(pairs % len(won.channel.names))
    rarest = np.minimum.reduceat(conversions[won.channel.codes], won.first)
    weight = np.maximum(rarest / _ENOUGH_CONVERSIONS, 1)
    kept = np.random.default_rng(0).random(len(won)) * weight < 1
    return won.take(kept), weight[kept]


def _around(estimate: float, draws: Floats) -> list[float]:
    low, high = np.quantile(draws, [(1 - LEVEL) / 2, (1 + LEVEL) / 2]).round(9).tolist()
    return [min(low, estimate), max(high, estimate)]
