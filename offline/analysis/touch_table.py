"""Every journey of a history, touch by touch: the table of credits, and the journeys it lacks."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from touchline.models.bundle import ModelBundle
from touchline.models.journeys import Categories
from touchline.offline.replay.run import replay, warn_of_rejects
from touchline.offline.replay.sources import Source
from touchline.streamer.columnar.cutting import STATUS
from touchline.streamer.columnar.events import ID
from touchline.streamer.columnar.journeys import JourneyTable
from touchline.streamer.engine.publishing import attributions
from touchline.streamer.events.event import STATUSES
from touchline.streamer.settings import Settings
from touchline.streamer.totals.conversions import require_conversion
from touchline.streamer.totals.credit_table import FEATURE, SHARE, TIME, Layout, credit_table
from touchline.streamer.totals.view import View


def touch_table(
    source: Source, settings: Settings, model: ModelBundle | None, conversion: str | None
) -> pl.DataFrame:
    """Only the rows of converted journeys have credits, each share under its model's own name."""
    view = View(conversion=conversion).under(settings)
    model = None if view.conversion else model  # it knows only the default name
    layout = Layout.of(model.models if model else (), settings.features)
    won, others = [credit_table([], layout)], []
    no_revisions = np.zeros(source.partitions, np.int64)

    def add(journeys: JourneyTable) -> None:
        if len(orders := journeys.take(journeys.converted)):
            records = attributions(orders, no_revisions, settings.conversion)
            won.append(credit_table(list(records), layout))
        if len(rest := journeys.take(~journeys.converted & (journeys.lengths > 0))):
            others.append(_without_credit(rest, layout.features, model))

    run = replay(source, settings, model, on_journeys=add, conversion=view.conversion)
    warn_of_rejects(run)
    require_conversion(run.totals, view)
    credited = pl.concat(won).with_columns(status=pl.lit("converted"), value="order_value")
    shares = {name: SHARE + name for name in layout.models}
    table = pl.concat([credited, *others], how="diagonal").with_columns(**shares)
    when = pl.coalesce("timestamp", "order_time")
    return table.drop(shares.values()).sort("user_id", when, maintain_order=True)


def _without_credit(
    journeys: JourneyTable, features: Sequence[str], model: ModelBundle | None
) -> pl.DataFrame:
    arrays = journeys.arrays(features)

    def text(values: Sequence[str]) -> pl.Series:
        return pl.Series(values, dtype=pl.String)

    def spelled(column: Categories) -> pl.Series:
        return text(column.names).replace("", None).gather(column.codes)

    of_journey = {
        "user_id": text(journeys.user_ids),
        "journey_id": text(journeys.ids),
        "status": text(STATUSES).gather(journeys[STATUS]),
        "value": pl.Series(arrays.value),
    }
    if model:
        of_journey["conversion_probability"] = pl.Series(
            model.probability(arrays), dtype=pl.Float64
        )
    of_touch = {
        "touch_number": pl.Series(np.arange(len(arrays.time)) - arrays.first[arrays.owner] + 1),
        "event_id": text(journeys.table.heap.strings(journeys.of_touches(ID))),
        "timestamp": pl.Series(arrays.time).cast(TIME),
        "channel": spelled(arrays.channel),
        "campaign": spelled(arrays.campaign),
        "clicked": pl.Series(arrays.clicked),
        "cost": pl.Series(arrays.cost),
    }
    of_touch |= {FEATURE + name: spelled(column) for name, column in arrays.features.items()}
    return pl.DataFrame(
        {name: each.gather(arrays.owner) for name, each in of_journey.items()} | of_touch
    )
