"""Every journey of a history, touch by touch, with its scores."""

from typing import Any

import polars as pl

from touchline.models.bundle import ModelBundle
from touchline.models.rules import RULE_MODELS
from touchline.offline.replay.run import replay, warn_of_rejects
from touchline.offline.replay.sources import Source
from touchline.streamer.engine.scoring import to_arrays
from touchline.streamer.events.cutting import CONVERTED, UserJourney
from touchline.streamer.events.event import WHOLE
from touchline.streamer.events.feed import journey_id
from touchline.streamer.settings import Settings


def touch_table(source: Source, settings: Settings, model: ModelBundle | None) -> pl.DataFrame:
    """Only the touches of converted journeys have credits."""
    parts = [_rows([], model)]

    def add(owned: list[UserJourney]) -> None:
        if touched := [each for each in owned if each[1].touches]:
            parts.append(_rows(touched, model))

    warn_of_rejects(replay(source, settings, model, on_journeys=add))
    return pl.concat(parts).sort("user_id", "timestamp", maintain_order=True)


def _rows(owned: list[UserJourney], model: ModelBundle | None) -> pl.DataFrame:
    arrays = to_arrays(owned, model.features if model else ())
    touches = [touch for _, journey in owned for touch in journey.touches]

    def text(values: list[Any]) -> pl.Series:
        return pl.Series(values, dtype=pl.String)

    of_journey = {
        "user_id": text([user_id for user_id, _ in owned]),
        "journey_id": text([journey_id(*each) for each in owned]),
        "status": text([journey.status for _, journey in owned]),
        "value": pl.Series(arrays.value),
    }
    if model:
        of_journey["conversion_probability"] = pl.Series(model.probability(arrays))
    columns = {name: column.gather(arrays.owner) for name, column in of_journey.items()} | {
        "event_id": text([touch.id for touch in touches]),
        "timestamp": pl.Series(arrays.time).cast(pl.Datetime("us", "UTC")),
        "channel": text([touch.channel for touch in touches]),
        "campaign": text([touch.campaign or None for touch in touches]),
        "clicked": pl.Series(arrays.clicked),
        "cost": pl.Series(arrays.cost),
    }
    for name in (*RULE_MODELS, *(model.models if model else ())):
        shares: list[int | None] = []
        for _, journey in owned:
            credit = journey.credit if journey.status == CONVERTED else None
            shares += credit.shares[name] if credit else [None] * len(journey.touches)
        columns[name] = pl.Series(shares, dtype=pl.Int64) / WHOLE
    return pl.DataFrame(columns)
