"""Spend and experiments through the commands and the API, to the summaries and the feed."""

import json
from datetime import date
from pathlib import Path

import polars as pl
import pytest

from tests.models.builders import tiny_bundle
from tests.models.incremental.shops import dataset, fit, shop
from tests.streamer.driver import Driver
from tests.views import rows_of
from touchline.models.bundle import ModelBundle
from touchline.offline import api
from touchline.streamer.state.stored_totals import read_totals
from touchline.streamer.totals.daily import daily_table
from touchline.streamer.totals.summary import View, summarise

SMALL = {"users": 9000, "days": 70}


@pytest.fixture(scope="module")
def bundle():
    return ModelBundle(tiny_bundle().darnn, fit(dataset(**SMALL)), (), {})


@pytest.fixture(scope="module")
def scored(bundle):
    return read_totals(Driver(model=bundle).send_to(0, shop(**SMALL).records()).store, 1)


@pytest.fixture
def files(bundle):
    events, is_spend = shop(**SMALL).events, pl.col("type") == "spend"
    events.filter(~is_spend).write_parquet("visits.parquet")
    day = pl.col("timestamp").dt.date().alias("day")
    events.filter(is_spend).select(day, "channel", "campaign", "cost").write_csv("spend.csv")
    shop(**SMALL).experiments.write_csv("tests.csv")
    bundle.save("model")


@pytest.fixture
def replay(touchline, files):
    def run(*flags, spend=("--spend", "spend.csv")):
        return touchline(
            "replay", "visits.parquet", *spend, "--model", "model", "--json", *flags
        ).json()

    return run


def caused(rows, measure="conversions"):
    return {name: row["models"]["incremental"][measure] for name, row in rows.items()}


@pytest.mark.chaos
def test_train_takes_spend_and_experiments_from_files_and_frames(touchline, files):
    flags = ("--spend", "spend.csv", "--experiments", "tests.csv")
    assert touchline("train", "visits.parquet", *flags, "--out", "new").code == 0
    estimates = touchline("model", "effects", "new", "--json").json()["estimates"]
    tested = {each["channel"] for each in estimates if each.get("evidence") == "experiment"}
    assert tested
    assert tested <= set(shop(**SMALL).experiments["channel"])
    assert "TV / national_spots" in touchline("model", "effects", "new").out
    frames = {
        "spend": pl.read_csv("spend.csv"),
        "experiments": pl.read_csv("tests.csv").to_pandas(),
    }
    assert api.train("visits.parquet", **frames).effects.by_line() == estimates


def test_evaluate_holds_the_whole_estimate_against_the_truth(touchline, files, bundle):
    shop(**SMALL).truth.save("truth.json")
    flags = ("--spend", "spend.csv", "--truth", "truth.json", "--models", "incremental,last_touch")
    results = touchline("evaluate", "visits.parquet", *flags, "--json").json()
    ours, theirs = (results["truth"]["models"][name] for name in ("incremental", "last_touch"))
    assert ours["error"] < theirs["error"] / 2
    assert ours["channels"]["TV"] == pytest.approx(bundle.effects.by_channel()["TV"]["conversions"])
    assert results["caused"]["TV"]["conversions"] == pytest.approx(ours["channels"]["TV"], rel=0.4)


def test_a_summary_gives_what_training_found_and_all_adds_up(replay, bundle):
    summary = replay("--out", "out")
    found = caused(summary["channels"])
    for name, estimate in bundle.effects.by_channel().items():
        assert found[name] == pytest.approx(estimate["conversions"], rel=0.02)
    for measure in ("conversions", "value"):
        assert sum(caused(summary["channels"], measure).values()) == pytest.approx(summary[measure])
    assert summary["channels"]["TV"]["models"]["markov"]["roas"] is None
    assert summary["next_test"]["channel"] in bundle.effects.by_channel()
    for record in map(json.loads, Path("out/attributions.jsonl").read_text().splitlines()):
        shares = [touch["credit"]["incremental"] for touch in record["touches"]]
        assert not shares or sum(shares) + record["baseline"] == pytest.approx(1)


def test_days_campaigns_and_windows_add_up_to_the_whole(replay):
    whole = caused(replay()["channels"])
    for by in ("day", "campaign"):
        rows = replay("--by", by)["channels"]
        parts = {name: caused(row[f"{by}s"]).values() for name, row in rows.items()}
        assert {name: sum(each) for name, each in parts.items()} == pytest.approx(whole, abs=1e-4)
        assert min(map(min, parts.values())) > -1e-6
    before, after = (
        caused(replay(*window)["channels"])
        for window in (("--to", "2026-02-05"), ("--from", "2026-02-06"))
    )
    summed = {name: before.get(name, 0) + after.get(name, 0) for name in whole}
    assert summed == pytest.approx(whole, abs=1e-4)


def test_the_daily_table_holds_the_unseen_credit_on_both_days(scored, bundle):
    table = daily_table(scored, "purchase", bundle.effects).filter(model="incremental")
    whole = caused(summarise(scored, View(), bundle.effects)["channels"], "value")
    for column in ("value", "value_on_touch_day"):
        sums = dict(table.group_by("channel").agg(pl.sum(column)).rows())
        assert sums == pytest.approx(whole, abs=1e-4)
    assert (table["new_value"] <= table["value"] + 1e-6).all()
    tv = table.filter(channel="TV")
    assert 0 < tv["new_value"].sum() < tv["value"].sum()
    assert (tv["value_on_touch_day"] > 0).equals(tv["spend"] > 0)


@pytest.mark.parametrize("on_touch_day", [False, True])
def test_a_window_of_the_daily_table_is_that_windows_summary(scored, bundle, on_touch_day):
    days, by = (date(2026, 2, 2), date(2026, 2, 15)), ("campaign", "customer")
    summary = summarise(scored, View(*days, by, on_touch_day=on_touch_day), bundle.effects)
    table = daily_table(scored, "purchase", bundle.effects).filter(
        pl.col("day").is_between(*days), model="incremental"
    )
    value, new = (pl.sum(n + "_on_touch_day" * on_touch_day) for n in ("value", "new_value"))
    sums = table.group_by("channel", "campaign").agg(new=new, returning=value - new)
    wanted = {row[:-1]: row[-1] for row in sums.unpivot(index=["channel", "campaign"]).rows()}
    found = caused(rows_of(summary["channels"], by), "value")
    assert found == pytest.approx(wanted, abs=1e-4)
    assert found["TV", "national_spots", "returning"] > 0


def test_unseen_credit_follows_spend_with_diminishing_returns(replay):
    usual = caused(replay()["channels"])
    assert caused(replay(spend=())["channels"])["TV"] == pytest.approx(usual["TV"], rel=1e-4)
    spend = pl.read_csv("spend.csv")
    spend.with_columns(pl.col("cost") / (1 + (pl.col("channel") == "TV"))).write_csv("spend.csv")
    assert 0.55 * usual["TV"] < caused(replay()["channels"])["TV"] < 0.8 * usual["TV"]


def test_a_margin_moves_break_even(replay):
    figures = replay("--margin", "0.01")["channels"]["Generic Search"]["models"]
    assert figures["linear"]["roi"] == pytest.approx(0.01 * figures["linear"]["roas"] - 1)


def test_days_before_a_model_get_no_credit_and_no_return(bundle):
    records, driver = shop(**SMALL).records(), Driver()
    driver.send_to(0, records[: len(records) // 2])
    driver.engine.scorer.model = bundle
    driver.send_to(0, records[len(records) // 2 :])
    tv = summarise(read_totals(driver.store, 1), View(by="day"), bundle.effects)["channels"]["TV"]
    days = caused(tv["days"])
    assert not any(count for day, count in days.items() if day < "2026-01-25")
    assert sum(days.values()) > 0
    assert (tv["models"]["incremental"]["roas"], tv["models"]["incremental"]["verdict"]) == (
        None,
        None,
    )


def test_spend_that_ends_early_gives_no_return(touchline, replay):
    spend = pl.read_csv("spend.csv").sort("day")
    spend.head(len(spend) // 2).write_csv("half.csv")
    spend.filter(pl.col("day") < pl.col("day").max()).write_csv("lagging.csv")
    half, lagging = (
        replay(spend=("--spend", name))["channels"] for name in ("half.csv", "lagging.csv")
    )
    for name in ("TV", "Paid Social"):
        figures = half[name]["models"]["incremental"]
        assert (figures["roas"], figures["verdict"]) == (None, None)
        assert figures["missing_spend"] == pytest.approx(0.5, abs=0.3)
        assert lagging[name]["models"]["incremental"]["roas"] is not None
    said = touchline("replay", "visits.parquet", "--spend", "half.csv", "--model", "model").err
    assert "spend is missing for some of the events' days" in said


def test_a_channel_that_is_new_to_the_model_asks_for_training(touchline, files):
    Path("new.csv").write_text("day,channel,cost\n2026-01-09,Radio,900")
    flags = ("--spend", "spend.csv", "--spend", "new.csv", "--model", "model")
    assert "no estimate for Radio" in touchline("replay", "visits.parquet", *flags).err
