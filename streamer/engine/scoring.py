"""Crediting conversions under every model."""

import math
from collections.abc import Callable

import numpy as np

from touchline.models.bundle import ModelBundle, Scores
from touchline.models.checks import TOLERANCE
from touchline.models.journeys import Flags, Floats, Ints, Journeys
from touchline.models.rules import RuleOptions, rule_credits
from touchline.streamer.columnar.cutting import CREDITED, IS_CHANGED, MATCH
from touchline.streamer.columnar.events import CREDIT, LABEL
from touchline.streamer.columnar.journeys import PROBABILITY_UNITS, JourneyTable
from touchline.streamer.columnar.labels import Scheme
from touchline.streamer.columnar.packing import pack_credits
from touchline.streamer.columnar.users import NEW, STAGE, STOP, USER
from touchline.streamer.events.event import WHOLE
from touchline.streamer.settings import Settings


class Scorer:
    """`model` may be replaced between batches."""

    def __init__(self, settings: Settings, model: ModelBundle | None) -> None:
        self.model = model
        # The one call to the learned models, which a worker wraps to measure it.
        self.run_model: Callable[[ModelBundle, Journeys], Scores] = ModelBundle.score
        self._rules = RuleOptions(
            settings.direct_channels, settings.click_lookback, settings.view_lookback
        )
        # A timeout is scored if its id, which is a hash in hex, sorts before this.
        share = settings.score_timeouts
        self._scored_below = "g" if share == 1 else f"{math.ceil(share * 16**8):08x}"

    def score(self, closed: JourneyTable) -> Floats:
        """Credit the conversions that have no credit, and score a share of the timeouts.

        It takes one call to the model. Returns the probabilities that it gave, and NaN for others.
        """
        model, probabilities = self.model, np.full(len(closed), np.nan)
        lacks_credit = closed.converted & (closed.of_conversion(CREDIT) == 0)
        # The learned models know only the default conversion, and only a journey's own touches.
        is_learned = closed.is_default & (closed.lengths > 0)
        if len(ruled := closed.take(lacks_credit & ~is_learned & (closed[CREDITED] > 0))):
            shares = rule_credits(journeys := ruled.as_credited().arrays(()), self._rules)
            numbers = _credit_numbers(shares, np.zeros(len(ruled), np.int64), journeys)
            _set_credits(ruled, Scheme(tuple(shares)), *numbers)
        if len(bare := np.flatnonzero(lacks_credit & (closed[CREDITED] == 0))):
            _set_credits(
                closed.take(bare),
                Scheme(),
                np.zeros(len(bare), np.int64),
                np.ones(len(bare), np.int64),
            )
        chosen = won = np.flatnonzero(lacks_credit & is_learned)
        if model is not None and not closed.converted.all():
            chosen = np.concatenate(
                [won, np.flatnonzero(self._is_scored(closed) & ~closed.converted)]
            )
        if not len(chosen):
            return probabilities
        journeys = closed.take(chosen).arrays(model.features if model else ())
        shares = rule_credits(journeys, self._rules) if len(won) else {}
        chances = np.zeros(len(chosen), np.int64)
        if model is not None:
            scores = self.run_model(model, journeys)
            shares |= scores.credits
            chances += 1 + np.rint(scores.probability * PROBABILITY_UNITS).astype(np.int64)
            probabilities[chosen] = (chances - 1) / PROBABILITY_UNITS
        if len(won):
            made_by = (model.version, model.effects is not None) if model else (None, False)
            numbers = _credit_numbers(shares, chances[: len(won)], journeys)
            _set_credits(closed.take(won), Scheme(tuple(shares), *made_by), *numbers)
        return probabilities

    def take_back(self, journeys: JourneyTable, users: list[int]) -> None:
        """Take another model's credit from these users' conversions, which then have changed."""
        if self.model is not None:
            is_asked = (journeys[STAGE] == NEW) & np.isin(journeys[USER], users)
            stale = np.flatnonzero(is_asked & is_scored_by_other(journeys, self.model.version))
            journeys.table.rows[journeys[STOP][stale] - 1, CREDIT] = 0
            journeys.journeys[np.append(stale, journeys[MATCH][stale]), IS_CHANGED] = 1

    def _is_scored(self, closed: JourneyTable) -> Flags:
        return np.fromiter(map(self._scored_below.__gt__, closed.ids), np.bool_, len(closed))


def is_scored_by_other(journeys: JourneyTable, version: str) -> Flags:
    """The conversions that this model could score, and that have been credited without it."""
    labels = journeys.table.labels.names
    is_other = np.array(
        [isinstance(each, Scheme) and each.model_version != version for each in labels]
    )
    has_credit = journeys.converted & (journeys.of_conversion(CREDIT) != 0)
    is_learned = journeys.is_default & (journeys.lengths > 0)
    found: Flags = has_credit & is_learned & is_other[journeys.of_conversion(LABEL)]
    return found


def _credit_numbers(
    shares: dict[str, Floats], chances: Ints, journeys: Journeys
) -> tuple[Ints, Ints]:
    """Those of the first journeys, one for each of `chances`, end to end; and each one's count."""
    first, steps = journeys.first[: len(chances)], journeys.lengths[: len(chances)] + 1
    owner = journeys.owner[: steps.sum() - len(steps)]
    by_model = np.array([share[: len(owner)] for share in shares.values()])
    parts = np.rint(by_model * WHOLE).astype(np.int64)
    is_partial = np.add.reduceat(by_model, first, 1) < 1 - TOLERANCE
    counts = 1 + len(shares) * steps
    starts, numbers = counts.cumsum() - counts, np.empty(counts.sum(), np.int64)
    places = starts + 1 + np.arange(len(shares))[:, None] * steps  # of each model's first
    numbers[starts] = chances
    numbers[places[:, owner] + np.arange(len(owner)) - first[owner]] = parts
    numbers[places + steps - 1] = (WHOLE - np.add.reduceat(parts, first, 1)) * is_partial
    return numbers, counts


def _set_credits(journeys: JourneyTable, scheme: Scheme, numbers: Ints, counts: Ints) -> None:
    table, conversions = journeys.table, journeys[STOP] - 1
    table.rows[conversions, LABEL] = table.labels[scheme]
    table.rows[conversions, CREDIT] = pack_credits(table.heap, numbers, counts)
