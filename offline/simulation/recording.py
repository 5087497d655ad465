"""An outcome as a simulation: the events that were logged of it, its truth and its tests."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from touchline.models.journeys import DAY
from touchline.offline.simulation.experiments import run_experiments
from touchline.offline.simulation.outcome import ORGANIC, Outcome
from touchline.offline.simulation.result import Simulation
from touchline.offline.simulation.tracking import timestamps, uuids
from touchline.offline.simulation.truth import Effect, Truth

_COLUMNS = ("event_id", "user_id", "type", "timestamp", "channel", "campaign", "cost", "value")


def record(outcome: Outcome, world: str, start: int, rng: np.random.Generator) -> Simulation:
    """Spend and tests go by UTC days, so the history begins at the midnight before `start`."""
    first_day = date(1970, 1, 1) + timedelta(start // DAY)
    sale = None
    if days := outcome.sale:
        sale = (first_day + timedelta(days[0]), first_day + timedelta(days[-1]))
    return Simulation(
        _events(outcome, start - start % DAY, rng),
        _truth(outcome, world),
        features=(),
        experiments=run_experiments(outcome, first_day, rng),
        sale=sale,
        responses=outcome.responses,
    )


def _events(outcome: Outcome, start: int, rng: np.random.Generator) -> pl.DataFrame:
    contacts, sales = outcome.contacts, outcome.sales
    sources = pl.DataFrame(
        [*outcome.campaigns, *((name, None) for name in outcome.unpaid)],
        {"channel": pl.String, "campaign": pl.String},
        orient="row",
    )
    user_ids = uuids(1 + int(max(contacts.user.max(initial=0), sales.user.max(initial=0))), rng)

    def rows(type_: str, frame: pl.DataFrame, **columns: pl.Series) -> pl.DataFrame:
        return frame.with_columns(**columns).with_columns(type=pl.repeat(type_, pl.len()))

    touches = rows(
        contacts.type,
        sources[contacts.source],
        user_id=user_ids.gather(contacts.user),
        timestamp=timestamps(contacts.time, start),
    )
    orders = rows(
        "conversion",
        pl.DataFrame({"value": sales.value}),
        user_id=user_ids.gather(sales.user),
        timestamp=timestamps(sales.time, start),
    )
    if contacts.cost is None:
        campaign, day = np.nonzero(outcome.spend)
        cost, noon = (
            pl.Series(outcome.spend[campaign, day]),
            timestamps(day.astype(np.float64) + 0.5, start),
        )
        parts = [touches, orders, rows("spend", sources[campaign], cost=cost, timestamp=noon)]
    else:
        parts = [touches.with_columns(cost=pl.Series(contacts.cost)), orders]
    events = pl.concat(parts, how="diagonal").sort("timestamp", maintain_order=True)
    return events.with_columns(event_id=uuids(len(events), rng)).select(_COLUMNS)


def _truth(outcome: Outcome, world: str) -> Truth:
    def effect(*causes: int) -> Effect:
        values = outcome.sales.value[np.isin(outcome.sales.cause, causes)]
        return Effect(float(len(values)), round(float(values.sum()), 2))

    places: dict[str, dict[str, int]] = {}
    for at, (channel, name) in enumerate(outcome.campaigns):
        places.setdefault(channel, {})[name] = at
    return Truth(
        {channel: effect(*names.values()) for channel, names in places.items()},
        organic=effect(ORGANIC),
        world=world,
        campaigns={
            channel: {name: effect(at) for name, at in names.items()}
            for channel, names in places.items()
        },
    )
