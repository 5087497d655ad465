"""The `incremental` model, intervals and `evaluate --truth`, in worlds whose effects are known."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.histories import event, write_events
from tests.models.builders import tiny_bundle
from touchline.models.bundle import ModelBundle
from touchline.models.incremental.fitting import fit_incremental
from touchline.offline.evaluation.truth import compare
from touchline.offline.replay.sources import records_source
from touchline.offline.simulation import simulate
from touchline.offline.training.dataset import assemble
from touchline.streamer.settings import Settings

pytestmark = pytest.mark.slow


def fitted(world, users):
    simulation = simulate(world, users=users, seed=7)
    data = assemble(records_source(simulation.records()), Settings(features="segment"))
    return fit_incremental(data.journeys, data.end), data.journeys.take(data.journeys.converted)


def test_the_comparison_by_hand():
    found = compare(np.array([30.0, 30, 0]), np.array([40.0, 0, 10]), np.array([10.0, 30, 0]))
    assert found == pytest.approx(
        {
            "error": 1,
            "misplaced_share": 0.5,
            "caused_by_ads": 60,
            "caused_by_ads_error": 0.2,
            "conversions_bought": 30 * 4,  # three quarters of 40, at 4 conversions each
        }
    )


def test_incremental_misplaces_far_less_than_the_others(touchline):
    touchline("simulate", "--world", "additive", "--users", 8000, "--out", "a.parquet")
    chosen = ("--models", "incremental,last_touch,markov", "--features", "segment")
    results = touchline("evaluate", "a.parquet", "--truth", "a.truth.json", *chosen, "--json")
    models = results.json()["truth"]["models"]
    ours = models.pop("incremental")
    assert ours["misplaced_share"] < min(each["misplaced_share"] for each in models.values()) / 2
    assert ours["conversions_bought"] > max(each["conversions_bought"] for each in models.values())
    assert abs(ours["caused_by_ads_error"]) < 0.3 < models["markov"]["caused_by_ads_error"]


@pytest.mark.chaos
def test_ads_that_cause_nothing_get_little_credit():
    model, won = fitted("no_effect", 7000)
    assert model.credit(won).sum() < 0.15 * len(won)


@pytest.mark.chaos
def test_a_delayed_effect_shows_in_its_curve():
    effects = fitted("delayed", 10_000)[0].curves()
    assert 2 < effects["days"][np.argmax(effects["channels"]["video"]["view"])] < 8
    assert list(effects["channels"]["affiliate"]) == ["click"]


def test_credits_and_the_baseline_add_up_and_the_fit_widens_intervals(touchline):
    simulation = simulate("additive", users=1500)
    simulation.write("a.jsonl")
    data = assemble(records_source(simulation.records()), Settings())
    ModelBundle(tiny_bundle().darnn, fit_incremental(data.journeys, data.end), (), {}).save("m")
    summary = touchline("replay", "a.jsonl", "--model", "m", "--intervals", "--out", "o", "--json")
    channels, total = summary.json()["channels"], summary.json()["conversions"]
    ours = {name: each["models"]["incremental"] for name, each in channels.items()}
    assert sum(each["conversions"] for each in ours.values()) == pytest.approx(total)
    assert ours["(baseline)"]["conversions"] > total / 5
    for record in map(json.loads, Path("o/attributions.jsonl").read_text().splitlines()):
        if record["touches"]:
            credited = sum(touch["credit"]["incremental"] for touch in record["touches"])
            assert credited + record["baseline"] == pytest.approx(1)

    # Resampling alone would give at most Poisson's width.
    width = np.ptp(ours["video"]["intervals"]["conversions"])
    assert width > 2 * 1.645 * ours["video"]["conversions"] ** 0.5
    assert "video, view" in touchline("model", "effects", "m").out


def test_few_conversions_look_less_sure_than_many(touchline):
    events = []
    for number in range(2412):
        user, channel = f"u{number}", "small" if number < 12 else "large"
        events += [event("a", 0, channel, user, cost=1)]
        events += [event("o", 1, user=user, value=10)] * (number < 12 or number % 2)
    write_events("a.jsonl", events)
    channels = touchline("replay", "a.jsonl", "--intervals", "--json").json()["channels"]
    for name, count in (("small", 12), ("large", 1200)):
        low, high = channels[name]["models"]["linear"]["intervals"]["conversions"]
        assert low < count < high
        assert high - low == pytest.approx(2 * 1.645 * count**0.5, rel=0.25)  # Poisson's
    low, high = channels["large"]["models"]["markov"]["intervals"]["roas"]
    assert 4.7 < low < 5 < high < 5.3
    assert "90% from" in touchline("replay", "a.jsonl", "--intervals").out
    narrowed = touchline("replay", "a.jsonl", "--intervals", "--to", "2026-01-01", "--json").json()
    assert narrowed["channels"]["large"]["models"]["linear"]["intervals"]["conversions"] == [0, 0]


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        ('{"schema": 1, "channels": {"radio": {"conversions": 3}}}', "no touch in this history"),
        ('{"schema": 1, "channels": {"tv": {"conversions": -3}}}', "channel 'tv'"),
        ("tv,3", "not a truth file"),
    ],
)
def test_a_wrong_truth_file_is_explained(touchline, truth, message):
    write_events("a.jsonl", [event("a", 0, "tv"), event("b", 20, "tv")])
    Path("t.json").write_text(truth)
    result = touchline("evaluate", "a.jsonl", "--truth", "t.json")
    assert (result.code, message in result.err) == (1, True)
