"""Every journey of a history, touch by touch, with its scores."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from touchline.models.bundle import ModelBundle
from touchline.models.rules import RULE_MODELS
from touchline.offline.replay.run import replay, warn_of_rejects
from touchline.offline.replay.sources import Source
from touchline.streamer.columnar.cutting import STATUS
from touchline.streamer.columnar.events import ID
from touchline.streamer.columnar.journeys import JourneyTable
from touchline.streamer.events.event import STATUSES
from touchline.streamer.settings import Settings


def touch_table(source: Source, settings: Settings, model: ModelBundle | None) -> pl.DataFrame:
    """Only the touches of converted journeys have credits."""
    parts = [_rows(JourneyTable.empty(), model)]

    def add(journeys: JourneyTable) -> None:
        journeys = journeys.as_credited()
        parts.append(_rows(journeys.take(journeys.lengths > 0), model))

    warn_of_rejects(replay(source, settings, model, on_journeys=add))
    return pl.concat(parts).sort("user_id", "timestamp", maintain_order=True)


def _rows(journeys: JourneyTable, model: ModelBundle | None) -> pl.DataFrame:
    arrays = journeys.arrays(model.features if model else ())

    def text(values: Sequence[str]) -> pl.Series:
        return pl.Series(values, dtype=pl.String)

    of_journey = {
        "user_id": text(journeys.user_ids),
        "journey_id": text(journeys.ids),
        "status": text(STATUSES).gather(journeys[STATUS]),
        "value": pl.Series(arrays.value),
    }
    if model:
        of_journey["conversion_probability"] = pl.Series(model.probability(arrays))
    columns = {name: column.gather(arrays.owner) for name, column in of_journey.items()} | {
        "event_id": text(journeys.table.heap.strings(journeys.of_touches(ID))),
        "timestamp": pl.Series(arrays.time).cast(pl.Datetime("us", "UTC")),
        "channel": text(arrays.channel.names).gather(arrays.channel.codes),
        "campaign": text(arrays.campaign.names).replace("", None).gather(arrays.campaign.codes),
        "clicked": pl.Series(arrays.clicked),
        "cost": pl.Series(arrays.cost),
    }
    credits = journeys.take(journeys.converted).credits()
    credited = [shares for credit in credits for shares in credit.shares[:-1]]
    for name in (*RULE_MODELS, *(model.models if model else ())):
        shares = np.full(len(arrays.time), np.nan)
        shares[arrays.converted[arrays.owner]] = [each.get(name, np.nan) for each in credited]
        columns[name] = pl.Series(shares, nan_to_null=True)
    return pl.DataFrame(columns)
