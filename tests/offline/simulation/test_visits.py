"""The worlds of visits and daily spend are what they claim to be."""

import json
from datetime import UTC, date, datetime
from functools import cache

import numpy as np
import polars as pl
import pytest

from touchline.models.errors import UsageError
from touchline.offline.history.loading import open_history
from touchline.offline.simulation import IMPRESSION_WORLDS, WORLDS, Truth, simulate
from touchline.offline.simulation.visits.run import run_visits
from touchline.streamer.events.decoding import Decoder
from touchline.streamer.settings import Settings

pytestmark = pytest.mark.slow

WITH_SPEND = [name for name in WORLDS if name not in IMPRESSION_WORLDS]
DAY = pl.col("timestamp").dt.date()
world = cache(simulate)


def orders(simulation):
    return simulation.events.filter(type="conversion")


def caused(simulation):
    return {name: each.conversions for name, each in simulation.truth.channels.items()}


def last_touch(simulation, by="channel"):
    events = simulation.events.with_columns(pl.col(by).fill_null(""))
    seen = pl.when(type="click").then(by).forward_fill().over("user_id")
    return dict(events.with_columns(seen).filter(type="conversion").group_by(by).len().rows())


def daily(simulation, total, **where):
    """For every day of the history."""
    chosen = pl.all_horizontal(pl.col(name) == value for name, value in where.items())
    days = simulation.events.group_by(DAY).agg(total=total.filter(chosen).sum())
    return days.sort("timestamp")["total"].to_numpy()


def spend(simulation, channel):
    return daily(simulation, pl.col("cost"), channel=channel)


def count(simulation, **where):
    return daily(simulation, pl.col("type").is_not_null(), **where)


def test_the_ordinary_shop_logs_only_visits_orders_and_spend():
    shop = world("visits")
    events, visits = shop.events, shop.events.filter(type="click")
    assert set(events["type"]) == {"click", "conversion", "spend"}
    assert events["timestamp"].is_sorted() and events.select(DAY).n_unique() == 182
    assert 290_000 < len(events) < 370_000 and 14_000 < len(orders(shop)) < 21_000
    assert visits["cost"].is_null().all()
    assert set(visits["channel"]) ^ set(caused(shop)) == {"TV", "Direct", "Organic Search"}
    assert not events.filter(type="spend").select(DAY, "campaign").is_duplicated().any()
    assert orders(shop)["user_id"].is_duplicated().any()

    gaps = events.with_columns(gap=pl.col("timestamp").diff().over("user_id"))
    assert 3 < gaps.filter(type="conversion")["gap"].dt.total_minutes().median() < 20
    in_sale = orders(shop).filter(DAY.is_between(*shop.sale))
    assert len(in_sale) / 7 > 1.15 * len(orders(shop)) / 182


@pytest.mark.parametrize("name", WITH_SPEND)
def test_truth_accounts_for_every_order(name):
    truth, sold = world(name).truth, orders(world(name))
    effects = [*truth.channels.values(), truth.organic]
    assert sum(each.conversions for each in effects) == len(sold)
    assert sum(each.value for each in effects) == pytest.approx(sold["value"].sum())
    by_campaign = {
        c: sum(e.conversions for e in truth.campaigns[c].values()) for c in truth.channels
    }
    assert by_campaign == caused(world(name))
    ads = sum(each.value for each in truth.channels.values())
    assert world(name).caused_value({}) == pytest.approx(ads, rel=0.06)


@pytest.mark.parametrize(
    "multiples",
    [
        {"TV": 0, "Paid Video": 0},
        {"Generic Search": 0},
        {"Brand Search": 0, "Retargeting": 0, "Affiliates": 0},
        {"Paid Social": 2, "TV": 2},
    ],
)
def test_running_the_shop_at_another_spend_changes_sales_as_the_truth_says(multiples):
    def sold(multiples):
        rng = np.random.default_rng(1)
        return run_visits(WORLDS["visits"], 680_000, 182, rng, multiples).sales.value.sum()

    shop = world("visits", users=680_000, seed=1)
    change = sold(multiples) - orders(shop)["value"].sum()
    noise = 110_000  # about three standard deviations
    assert abs(change) > 2 * noise
    assert change == pytest.approx(shop.caused_value(multiples) - shop.caused_value({}), abs=noise)
    if not any(multiples.values()):
        claimed = sum(shop.truth.channels[name].value for name in multiples)
        assert -change == pytest.approx(claimed, abs=noise)


def test_returns_diminish_in_every_channel():
    shop = world("visits")
    for name in caused(shop):
        none, usual, double = (shop.caused_value({name: times}) for times in (0, 1, 2))
        assert 0 < double - usual < 0.9 * (usual - none)


@pytest.mark.parametrize("wrong", [{"Direct": 1}, {"TV": -1}, {"TV": float("nan")}])
def test_wrong_multiples_are_refused(wrong):
    with pytest.raises(UsageError, match=next(iter(wrong))):
        world("visits").caused_value(wrong)


def test_seeds_differ_in_whether_a_channel_pays_back():
    shops = [simulate("visits", users=30_000, seed=seed) for seed in range(20)]
    for name in ("Paid Video", "TV", "Brand Search", "Retargeting"):
        returns = [s.truth.channels[name].value / spend(s, name).sum() for s in shops]
        assert min(returns) < 0.8 and max(returns) > 1.8


def test_spend_scales_with_users():
    small = simulate("visits", users=17_000)
    assert spend(small, "TV") == pytest.approx(spend(world("visits"), "TV") / 10, abs=0.01)


def test_last_touch_overrates_brand_search_whose_spend_follows_its_clicks():
    shop = world("visits")
    assert last_touch(shop)["Brand Search"] > 3 * caused(shop)["Brand Search"] > 0
    clicks = count(shop, type="click", channel="Brand Search")
    assert np.corrcoef(clicks, spend(shop, "Brand Search"))[0, 1] > 0.8


def test_harvesting_campaigns_get_most_last_touches_and_share_a_channel():
    shop = world("harvesting")
    credit = last_touch(shop, "campaign")
    harvested = sum(credit[each.name] for each in WORLDS["harvesting"].harvesting)
    assert harvested > len(orders(shop)) / 2
    search = shop.truth.campaigns["Paid Search"]
    assert credit["brand_exact"] > credit["generic_categories"]
    assert search["brand_exact"].conversions < search["generic_categories"].conversions


def test_most_of_the_view_through_effect_has_no_clicks_to_show():
    shop, unseen = world("view_through"), ("Paid Video", "TV", "Podcasts")
    effect = sum(caused(shop)[name] for name in unseen)
    assert effect > sum(caused(shop).values()) / 2
    assert sum(last_touch(shop).get(name, 0) for name in unseen) < effect / 10


def test_demand_led_spend_rises_in_the_sale():
    def rise(name, seed):
        shop = simulate(name, users=1000, seed=seed)
        social = shop.events.filter(type="spend", channel="Paid Social")
        return social.filter(DAY.is_between(*shop.sale))["cost"].mean() / social["cost"].mean()

    plain, led = (np.mean([rise(name, s) for s in range(12)]) for name in ("visits", "demand_led"))
    assert plain < 1.2 < 1.35 < led


def test_flat_spend_is_flat():
    shop = world("flat_spend")
    for name in caused(shop):
        assert spend(shop, name).std() < 0.04 * spend(shop, name).mean()
    assert len(set(spend(shop, "TV"))) == 1


def test_lost_cookies_split_the_same_visits_among_more_ids():
    whole, split = (world(name).events for name in ("visits", "lost_cookies"))
    assert whole["timestamp"].equals(split["timestamp"])
    assert split["user_id"].n_unique() > 1.15 * whole["user_id"].n_unique()


def test_without_lift_spend_buys_as_many_clicks_and_no_orders():
    idle, shop = world("no_lift"), world("visits")
    assert not any(caused(idle).values()) and idle.caused_value({"TV": 2}) == 0
    for name in ("Generic Search", "Paid Social", "Paid Video"):
        assert spend(idle, name) == pytest.approx(spend(shop, name))
        clicks = [count(each, type="click", channel=name) for each in (idle, shop)]
        assert clicks[0].sum() == pytest.approx(clicks[1].sum(), rel=0.1)
        assert np.corrcoef(*clicks)[0, 1] > 0.7


def test_experiments_miss_by_their_standard_error():
    """Over a history of four weeks, a test's truth is the whole truth."""
    misses = []
    for seed in range(40):
        shop = simulate("visits", users=20_000, days=28, seed=seed)
        for channel, first, last, conversions, error in shop.experiments.rows():
            assert (first, last) == (date(2026, 1, 1), date(2026, 1, 28))
            misses.append((conversions - caused(shop)[channel]) / error)
    assert len(misses) == 120 and abs(np.mean(misses)) < 0.3 and 0.8 < np.std(misses) < 1.2


def test_days_are_calendar_days_whatever_the_start():
    start = int(datetime(2026, 3, 5, 17, tzinfo=UTC).timestamp() * 1e6)
    shop = simulate("visits", users=2000, days=10, start=start)
    span = (date(2026, 3, 5), date(2026, 3, 14))
    assert shop.events.select(first=DAY.min(), last=DAY.max()).row(0) == span
    assert shop.experiments.select("from", "to").row(0) == span


def test_anonymised_changes_only_the_names():
    shop = world("visits")
    masked = shop.anonymised()
    assert masked.events.drop("channel", "campaign").equals(shop.events.drop("channel", "campaign"))
    channels, campaigns = (
        dict(zip(shop.events[name].drop_nulls(), masked.events[name].drop_nulls(), strict=True))
        for name in ("channel", "campaign")
    )
    assert channels.pop("Direct") == "Direct"
    assert sorted(channels.values()) == [f"ch{number}" for number in range(1, 9)]
    assert list(masked.truth.channels) == sorted(masked.truth.channels)
    for name, effects in shop.truth.campaigns.items():
        alias = channels[name]
        assert masked.truth.channels[alias] == shop.truth.channels[name]
        assert masked.truth.campaigns[alias] == {campaigns[c]: e for c, e in effects.items()}
        assert masked.caused_value({alias: 1.3}) == shop.caused_value({name: 1.3})
    assert masked.experiments.equals(
        shop.experiments.with_columns(pl.col("channel").replace(channels))
    )


def test_the_control_group_of_frequent_buyers_shows_the_truth():
    base = world("frequent_buyers", users=60_000)
    offers, sold = base.events.filter(type="impression"), orders(base)
    assert len(offers) + len(sold) == len(base.events) and (offers["cost"] > 0).all()
    assert base.truth.organic.conversions / 60_000 / 42 * 30 == pytest.approx(8, rel=0.05)
    each = sold["user_id"].value_counts()["count"]
    assert each.var() > 3 * each.mean()

    measured = 0
    for (day,), wave in offers.group_by(DAY):
        share = len(wave) / 60_000
        assert share == pytest.approx(0.75, abs=0.01)
        week = sold.filter(DAY.is_between(day, pl.lit(day) + pl.duration(days=8)))
        treated = len(week.join(wave, "user_id", "semi"))
        measured += treated - (len(week) - treated) * share / (1 - share)
    assert measured == pytest.approx(sum(caused(base).values()), rel=0.15)


@pytest.mark.parametrize("name", ["visits", "frequent_buyers"])
@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_files_read_back(tmp_path, name, suffix):
    simulation, path = simulate(name, users=150, days=20), tmp_path / f"a.{suffix}"
    decode = Decoder(Settings()).decode
    simulation.write(path)
    with open_history([path], Settings()) as history:
        found = [decode(record) for rows in history.batches(500) for record in rows.records]
    read, written = (
        # The reader sums spend rows, and gives the sums ids of its own.
        sorted((key, e.time, e.kind, e.amount, e.channel, e.campaign) for key, e in events)
        for events in (found, map(decode, simulation.records()))
    )
    assert read == written
    assert not any(None in json.loads(record).values() for record in simulation.records())
    simulation.truth.save(tmp_path / "truth.json")
    assert Truth.load(tmp_path / "truth.json") == simulation.truth


@pytest.mark.parametrize("name", WITH_SPEND)
def test_a_seed_fixes_the_events_down_to_the_smallest_size(name):
    runs = [[simulate(name, users=1, days=1, seed=s).records() for s in range(6)] for _ in "ab"]
    assert runs[0] == runs[1] and len(set(map(tuple, runs[0]))) > 1
