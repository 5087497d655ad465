"""The simulated shop at other sizes, and the totals that any run over it must reach."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import polars as pl
from confluent_kafka import Producer

from benchmarks.harness import require
from touchline.offline.simulation import IMPRESSION_WORLDS, WORLDS, Simulation, simulate
from touchline.offline.simulation.parameters import Visitors
from touchline.streamer.totals.summary import Summary

FEATURES = {"features": "device,segment"}
CHANNELS = len(IMPRESSION_WORLDS["shop"].channels)
WARM_UP_DAYS = 20  # the first journeys time out on day 14, and are dropped on day 44
IS_CONVERSION = pl.col("type") == "conversion"


def shop(
    users: int, days: int = 60, seed: int = 1, channels: int = CHANNELS, length: int = 1
) -> Simulation:
    """Users arrive steadily. `length` times the touches last as long, and convert as often."""
    world = IMPRESSION_WORLDS["shop"]
    visitors = world.traffic
    assert isinstance(visitors, Visitors)
    copies = []
    for number in range(channels):
        like = world.channels[number % CHANNELS]
        name = like.name if number < CHANNELS else f"{like.name}_{number // CHANNELS}"
        copies.append(replace(like, name=name, lift=like.lift / length))
    touches = visitors.mean_touches * length
    gap = visitors.mean_gap * (visitors.mean_touches - 1) / (touches - 1)
    traffic = replace(visitors, mean_touches=touches, mean_gap=gap)
    with patch.dict(WORLDS, shop=replace(world, channels=tuple(copies), traffic=traffic)):
        return simulate(users=users, days=days, seed=seed)


def with_logins(simulation: Simulation) -> Simulation:
    """A third of the users begin under an anonymous id, and log in halfway through their events."""
    user, place = pl.col("user_id"), pl.int_range(pl.len()).over("user_id")
    logs_in, last_anonymous = user.rank("dense") % 3 == 0, (pl.len().over("user_id") - 1) // 2
    events = simulation.events.with_columns(
        anonymous_id=pl.when(logs_in).then("a" * 8 + user.str.slice(8))
    )
    logins = events.filter(logs_in & (place == last_anonymous)).select(
        "user_id",
        "anonymous_id",
        "timestamp",
        type=pl.lit("identify"),
        event_id="a" * 8 + pl.col("event_id").str.slice(8),
    )
    id_then = pl.when(logs_in & (place <= last_anonymous)).then("anonymous_id").otherwise(user)
    touches = events.with_columns(user_id=id_then).drop("anonymous_id")
    both = pl.concat([touches, logins], how="diagonal_relaxed")
    return replace(simulation, events=both.sort("timestamp", maintain_order=True))


def with_three_names(simulation: Simulation) -> Simulation:
    """Beside the purchases come as many sign-ups and trials, each a minute after a touch."""
    events, more = simulation.events, []
    touches, count = events.filter(~IS_CONVERSION), events.filter(IS_CONVERSION).height
    for seed, name in enumerate(("sign-up", "trial")):
        more.append(
            touches.sample(count, seed=seed).select(
                "user_id",
                pl.col("timestamp") + pl.duration(minutes=1),
                type=pl.lit("conversion"),
                conversion_name=pl.lit(name),
                event_id=str(seed) * 8 + pl.col("event_id").str.slice(8),
            )
        )
    both = pl.concat([events, *more], how="diagonal_relaxed")
    return replace(simulation, events=both.sort("timestamp", maintain_order=True))


@dataclass(frozen=True)
class Tally:
    events: int = 0
    conversions: int = 0
    value: float = 0.0

    def plus(self, events: pl.DataFrame) -> Tally:
        orders = events.filter(IS_CONVERSION)["value"].drop_nulls()  # only purchases have one
        value = self.value + float(orders.sum())
        return Tally(self.events + len(events), self.conversions + len(orders), value)

    def check(self, summary: Summary) -> None:
        found = Tally(summary["events"]["accepted"], summary["conversions"], self.value)
        agree = found == self and math.isclose(summary["value"], self.value, rel_tol=1e-6)
        require(agree, f"expected {self}, but found {replace(found, value=summary['value'])}")


@dataclass(frozen=True)
class Part:
    """Events, and the JSON Lines file that holds them."""

    simulation: Simulation
    file: Path

    @property
    def events(self) -> pl.DataFrame:
        return self.simulation.events

    def sliced(self, offset: int, length: int, file: Path) -> Part:
        return written(replace(self.simulation, events=self.events.slice(offset, length)), file)


def written(simulation: Simulation, file: Path) -> Part:
    simulation.write(file)
    return Part(simulation, file)


def split(simulation: Simulation, directory: Path, *days: int) -> list[Part]:
    """The events before the first of `days`, between them, and after the last."""
    events, time = simulation.events, pl.col("timestamp")
    cuts = [events.select((time < time.min() + pl.duration(days=d)).sum()).item() for d in days]
    return [
        written(replace(simulation, events=events[start:end]), directory / f"part{number}.jsonl")
        for number, (start, end) in enumerate(pairwise([0, *cuts, len(events)]))
    ]


def produce(part: Part, broker: str, topic: str, is_keyed: bool = True) -> None:
    """As a plain producer does, with none of what `send` adds."""
    producer = Producer({"bootstrap.servers": broker, "partitioner": "murmur2_random"})
    records = zip(part.file.read_bytes().splitlines(), part.events["user_id"], strict=True)
    for count, (record, user) in enumerate(records):
        producer.produce(topic, record, user if is_keyed else None)
        if count % 50_000 == 0:
            producer.flush()
    require(not producer.flush(60), "Kafka did not take all the events")
