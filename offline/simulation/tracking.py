"""What a tracker would have logged of a simulated world: events with ids, costs and names."""

import numpy as np
import polars as pl

from touchline.models.journeys import DAY
from touchline.offline.simulation.arrays import Floats, noise
from touchline.offline.simulation.orders import Orders
from touchline.offline.simulation.parameters import World
from touchline.offline.simulation.traffic import People, Touches

FEATURES = ("device", "segment")
_COLUMNS = (
    *("event_id", "user_id", "type", "timestamp", "channel", "campaign"),
    *("cost", "value", "impression_id", *FEATURES),
)


def log_events(
    world: World,
    people: People,
    touches: Touches,
    orders: Orders,
    start: int,
    rng: np.random.Generator,
) -> pl.DataFrame:
    """Events in time order, with the features as columns of their own."""
    user_ids = uuids(len(people.arrival), rng)
    seen = _describe(world, people, touches, rng).with_columns(
        user_id=user_ids.gather(touches.user)
    )
    visit = pl.col("visit")
    shown = seen.with_columns(
        type=pl.when(visit).then(pl.lit("click")).otherwise(pl.lit("impression")),
        cost=pl.when(visit).then("click_cost").otherwise("impression_cost"),
        timestamp=timestamps(touches.time, start),
    )
    clicked = np.isfinite(touches.click_time)
    clicks = seen.filter(clicked).with_columns(
        type=pl.lit("click"),
        cost="click_cost",
        timestamp=timestamps(touches.click_time[clicked], start),
        impression_id="event_id",
        event_id=uuids(int(clicked.sum()), rng),
    )
    conversions = pl.DataFrame(
        {
            "event_id": uuids(len(orders.user), rng),
            "user_id": user_ids.gather(orders.user),
            "timestamp": timestamps(orders.time, start),
            "value": orders.value,
        }
    ).with_columns(type=pl.lit("conversion"))
    events = pl.concat([shown, clicks, conversions], how="diagonal").select(_COLUMNS)
    events = events.with_columns(pl.col("cost").round(4).replace(0, None))
    return events.sort("timestamp", maintain_order=True)


def _describe(
    world: World, people: People, touches: Touches, rng: np.random.Generator
) -> pl.DataFrame:
    size, channels = len(touches.user), world.channels
    campaigns = [each.campaigns or (None,) for each in channels]
    counts = np.array([len(names) for names in campaigns])
    campaign = (np.cumsum(counts) - counts)[touches.channel] + rng.integers(counts[touches.channel])
    price = noise(0.3, size, rng)
    by_channel = pl.DataFrame(
        {
            "channel": [each.name for each in channels],
            "visit": [each.click_rate is None for each in channels],
            "impression_cost": [float(each.impression_cost) for each in channels],
            "click_cost": [float(each.click_cost) for each in channels],
        }
    )
    campaign_names = pl.Series([name for names in campaigns for name in names], dtype=pl.String)
    segment_names = pl.Series([each.name for each in world.segments])
    return by_channel[touches.channel].with_columns(
        pl.col("impression_cost", "click_cost") * pl.Series(price),
        event_id=uuids(size, rng),
        campaign=campaign_names.gather(campaign),
        device=pl.Series(list(world.devices)).gather(people.device[touches.user]),
        segment=segment_names.gather(people.segment[touches.user]),
    )


def timestamps(days: Floats, start: int) -> pl.Series:
    milliseconds = (days * (DAY // 1000)).astype(np.int64)
    return pl.Series(start + 1000 * milliseconds).cast(pl.Datetime("us", "UTC"))


def uuids(size: int, rng: np.random.Generator) -> pl.Series:
    digits = np.frombuffer(b"0123456789abcdef", np.uint8)
    text = digits[rng.integers(16, size=(size, 36), dtype=np.uint8)]
    text[:, [8, 13, 18, 23]] = ord("-")
    return pl.Series(text.view("S36").ravel(), dtype=pl.Binary).cast(pl.String)
