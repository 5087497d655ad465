import json
from dataclasses import replace

import polars as pl
import pytest

from touchline.models.errors import UsageError
from touchline.offline.history.loading import open_history
from touchline.offline.simulation import IMPRESSION_WORLDS, WORLDS, simulate
from touchline.streamer.events.decoding import Decoder
from touchline.streamer.settings import Settings


@pytest.fixture(scope="module")
def shop():
    return simulate(users=60_000)


def conversions(simulation):
    return simulation.events.filter(type="conversion")


def test_a_seed_fixes_the_events():
    first, again, other = (simulate(users=200, seed=seed).records() for seed in (1, 1, 2))
    assert first == again != other


def test_traffic_has_the_stated_mix(shop):
    events = shop.events
    assert events["timestamp"].is_sorted()
    assert events["timestamp"].dt.date().n_unique() == 60
    assert events["event_id"].is_unique().all()
    assert 0.015 < (events["type"] == "conversion").mean() < 0.02
    assert 0.07 < (events["type"] == "click").mean() < 0.09
    assert 4.5 < len(events) / 60_000 < 5.5
    assert conversions(shop)["user_id"].is_duplicated().any()


def test_a_click_follows_the_impression_it_names(shop):
    clicks = shop.events.drop_nulls("impression_id")
    pairs = clicks.join(
        shop.events.filter(type="impression"),
        left_on=["impression_id", "user_id", "channel"],
        right_on=["event_id", "user_id", "channel"],
    )
    assert len(pairs) == len(clicks) > 0
    assert (pairs["timestamp"] > pairs["timestamp_right"]).all()


def test_truth_accounts_for_every_conversion_with_varied_returns(shop):
    effects = [*shop.truth.channels.values(), shop.truth.organic]
    assert sum(each.conversions for each in effects) == pytest.approx(len(conversions(shop)))
    assert sum(each.value for each in effects) == pytest.approx(conversions(shop)["value"].sum())
    spend = shop.events.drop_nulls("cost").group_by("channel").agg(pl.col("cost").sum())
    roas = [shop.truth.channels[name].value / cost for name, cost in spend.rows()]
    assert min(roas) < 1 < 6 < max(roas) < 10


@pytest.mark.parametrize(
    "off", [{"paid_search", "video"}, {c.name for c in WORLDS["shop"].channels}]
)
def test_truth_is_what_an_experiment_would_lose(shop, monkeypatch, off):
    world = WORLDS["shop"]
    channels = tuple(replace(c, lift=0) if c.name in off else c for c in world.channels)
    monkeypatch.setitem(WORLDS, "holdout", replace(world, channels=channels))
    lost = len(conversions(shop)) - len(conversions(simulate("holdout", users=60_000)))
    claimed = sum(shop.truth.channels[name].conversions for name in off)
    assert lost == pytest.approx(claimed, abs=250)  # about three standard deviations


@pytest.mark.parametrize(
    "name", [name for name in IMPRESSION_WORLDS if WORLDS[name].repeat_buyers][1:]
)
def test_organic_conversions_are_those_of_the_same_world_without_ads(monkeypatch, name):
    world = WORLDS[name]
    channels = tuple(replace(each, lift=0) for each in world.channels)
    monkeypatch.setitem(WORLDS, "holdout", replace(world, channels=channels))
    without = len(conversions(simulate("holdout")))
    assert simulate(name, seed=1).truth.organic.conversions == pytest.approx(without, rel=0.13)


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
@pytest.mark.parametrize("packing", ["", ".gz"])
def test_every_format_reads_back_as_the_same_events(tmp_path, suffix, packing):
    simulation, path = simulate(users=150), tmp_path / f"a.{suffix}{packing}"
    settings = Settings(features=simulation.features)
    decode = Decoder(settings).decode
    simulation.write(path)
    with open_history([path], settings) as history:
        found = [decode(record) for rows in history.batches(500) for record in rows.records]
    assert found == list(map(decode, simulation.records()))
    assert not any(None in json.loads(record).values() for record in simulation.records())


def test_the_smallest_world_runs():
    assert {len(simulate(users=1, days=1, seed=seed).records()) > 0 for seed in range(12)} == {
        True,
        False,
    }


@pytest.mark.parametrize("wrong", [{"world": "mars"}, {"users": 10**9}, {"days": 0}, {"seed": -1}])
def test_wrong_arguments_are_refused(wrong):
    with pytest.raises(UsageError, match=next(iter(wrong))):
        simulate(**{"users": 5} | wrong)
