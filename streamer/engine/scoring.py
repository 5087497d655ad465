"""From the engine's journeys to the models' arrays, and back to credits."""

from collections.abc import Callable, Sequence

import numpy as np
from xxhash import xxh3_64_intdigest

from touchline.models.bundle import ModelBundle, Scores
from touchline.models.checks import TOLERANCE
from touchline.models.journeys import Categories, Floats, Journeys
from touchline.models.rules import RuleOptions, rule_credits
from touchline.streamer.events.cutting import CONVERTED, Credit, Journey, UserJourney
from touchline.streamer.events.event import CLICK, MILLIONTHS, WHOLE, unpack_features
from touchline.streamer.events.feed import journey_id
from touchline.streamer.settings import Settings


def user_hash(user_id: str) -> int:
    """How the models know a user."""
    return xxh3_64_intdigest(user_id.encode())


def to_arrays(pairs: Sequence[UserJourney], features: Sequence[str]) -> Journeys:
    """Journeys that have touches, as the models read them in training and in serving alike."""
    journeys = [journey for _, journey in pairs]
    touches = [touch for journey in journeys for touch in journey.touches]
    values = [j.value / MILLIONTHS if j.status == CONVERTED else 0 for j in journeys]
    return Journeys(
        lengths=np.array([len(journey.touches) for journey in journeys], np.int64),
        user=np.array([user_hash(user_id) for user_id, _ in pairs], np.uint64),
        converted=np.array([journey.status == CONVERTED for journey in journeys], np.bool_),
        ended_at=np.array([journey.ends_at for journey in journeys], np.int64),
        value=np.array(values, np.float64),
        time=np.array([touch.time for touch in touches], np.int64),
        channel=Categories.of([touch.channel for touch in touches]),
        campaign=Categories.of([touch.campaign for touch in touches]),
        clicked=np.array([touch.kind == CLICK for touch in touches], np.bool_),
        cost=np.array([touch.amount / MILLIONTHS for touch in touches], np.float64),
        features=_feature_columns(Categories.of([touch.features for touch in touches]), features),
        visit=np.array([each for journey in journeys for each in _visits(journey)], np.bool_),
    )


def _visits(journey: Journey) -> list[bool]:
    """For each touch, whether it is a click that no impression came before."""
    shown = {click.refers_to for click in journey.joined_clicks}
    return [touch.kind == CLICK and touch.id not in shown for touch in journey.touches]


class Scorer:
    """Credits conversions under every model. `model` may be replaced between batches."""

    def __init__(self, settings: Settings, model: ModelBundle | None, announces: bool) -> None:
        self.model = model
        # The one call to the learned models, which a worker wraps to measure it.
        self.run_model: Callable[[ModelBundle, Journeys], Scores] = ModelBundle.score
        self._rules = RuleOptions(
            settings.direct_channels, settings.click_lookback, settings.view_lookback
        )
        self._scored_below = settings.score_timeouts * 16**8 if announces else 0

    def score(self, closed: Sequence[UserJourney]) -> None:
        """Set `credit` on conversions and on the scored share of timeouts, in one model call."""
        model = self.model
        scored = [pair for pair in closed if pair[1].status == CONVERTED]
        for _, journey in scored:
            journey.credit = Credit()
        scored = [pair for pair in scored if pair[1].touches]
        credits = [journey.credit for _, journey in scored if journey.credit is not None]
        if model is not None and self._scored_below:
            scored += filter(self._is_scored_timeout, closed)
        if not scored:
            return
        journeys = to_arrays(scored, model.features if model else ())
        shares = rule_credits(journeys, self._rules) if credits else {}
        if model is not None:
            scores = self.run_model(model, journeys)
            shares |= scores.credits
            probabilities = scores.probability.round(9).tolist()
            for (_, journey), probability in zip(scored, probabilities, strict=True):
                credit = journey.credit = journey.credit or Credit()
                credit.model_version, credit.probability = model.version, probability
                credit.has_effects = model.effects is not None
        if credits:
            with_baseline = [n for n, m in model.models.items() if m.has_baseline] if model else []
            _share_out(shares, with_baseline, journeys, credits)

    def _is_scored_timeout(self, pair: UserJourney) -> bool:
        return pair[1].status != CONVERTED and int(journey_id(*pair)[:8], 16) < self._scored_below


def _share_out(
    shares: dict[str, Floats], with_baseline: list[str], journeys: Journeys, credits: list[Credit]
) -> None:
    """Write each model's shares into `credits`, which are those of the first journeys."""
    spans = list(map(slice, journeys.first.tolist(), (journeys.last + 1).tolist()))
    for name, share in shares.items():
        parts = np.rint(share * WHOLE).astype(np.int64).tolist()
        for credit, span in zip(credits, spans, strict=False):
            credit.shares[name] = parts[span]
        if name in with_baseline:
            for credit in credits:
                credit.rest[name] = 0
        for index in np.flatnonzero(journeys.total(share)[: len(credits)] < 1 - TOLERANCE):
            credits[index].rest[name] = WHOLE - sum(credits[index].shares[name])


def _feature_columns(packed: Categories, names: Sequence[str]) -> dict[str, Categories]:
    distinct = list(map(unpack_features, packed.names))
    columns = {name: Categories.of([each.get(name, "") for each in distinct]) for name in names}
    return {name: column.take(packed.codes) for name, column in columns.items()}
