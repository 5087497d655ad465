"""Simulated shops as data sets, and what `incremental` makes of them."""

from dataclasses import replace
from functools import cache

import polars as pl

from touchline.models.incremental.fitting import fit_incremental
from touchline.offline.replay.sources import records_source
from touchline.offline.simulation import simulate
from touchline.offline.spend.experiments import read_experiments
from touchline.offline.training.dataset import assemble
from touchline.streamer.settings import Settings


@cache
def shop(world="visits", seed=1, users=60_000, days=120):
    return simulate(world, seed=seed, users=users, days=days)


@cache
def dataset(*arguments, **more):
    return dataset_of(shop(*arguments, **more))


def dataset_of(simulation, events=None):
    simulation = simulation if events is None else replace(simulation, events=events)
    return assemble(records_source(simulation.records()), Settings())


def fit(data, **evidence):
    if isinstance(tests := evidence.get("experiments"), pl.DataFrame):
        evidence["experiments"] = read_experiments(tests, Settings())
    return fit_incremental(
        data.journeys,
        data.end,
        negative_rate=data.negative_rate,
        evidence=replace(data.evidence, **evidence),
    )


@cache
def fitted(*arguments, **more):
    return fit(dataset(*arguments, **more))


def error(model, truth):
    found = model.effects.by_channel()
    caused = {name: each.conversions for name, each in truth.channels.items()}
    return sum(abs(found[name]["conversions"] - caused[name]) for name in caused) / sum(
        caused.values()
    )
