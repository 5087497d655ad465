import json
from pathlib import Path

import pytest

from touchline.offline.evaluation.experiment import MODELS
from touchline.offline.simulation import simulate

LEARNED = ["lr", "sp", "ah", "amta", "arnn", "darnn"]


@pytest.fixture(scope="module")
def events():
    return [json.loads(record) for record in simulate(users=1500, seed=1).records()]


def saved(events):
    Path("events.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
    return "events.jsonl"


def test_every_model_is_compared_and_saved(touchline, events):
    result = touchline("evaluate", saved(events), "--device", "cpu", "--out", "out")
    assert result.code == 0, result.err
    results = json.loads(Path("out/evaluation.json").read_text())
    assert list(results["prediction"]) == LEARNED
    assert list(results["budget"]) == list(MODELS)
    rows = [line.split()[:3] for line in result.out.splitlines()]
    for model, figures in results["prediction"].items():
        assert [model, f"{figures['auc']:.4f}", f"{figures['log_loss']:.4f}"] in rows
    for model, runs in results["budget"].items():
        assert [model, str(runs["1/2"]["conversions"]), str(runs["1/4"]["conversions"])] in rows
    assert sum(results["lambda"]["histogram"]) == results["data"]["held_out"]["conversions"]
    assert list(results["learning_curves"]) == ["click", "conversion"]

    plan = touchline(
        "budget", "out/evaluation.json", "--total", "1000000", "--rule", "proportional", "--json"
    ).json()
    shares = {name: row["share"] for name, row in plan["channels"].items() if row["spend"]}
    assert shares == pytest.approx(results["allocation"]["incremental"], abs=1e-6)


def test_a_seed_repeats(touchline, events):
    command = ["evaluate", saved(events), "--models", "markov, LR", "--json", "--seed"]
    first, again, other = (touchline(*command, seed).json() for seed in (3, 3, 4))
    assert list(first["budget"]) == ["lr", "markov"]
    assert first == again
    assert first["prediction"] != other["prediction"]


@pytest.mark.parametrize(
    ("change", "need"),
    [({"channel": "search"}, "needs at least two channels"), ({"cost": None}, "needs a `cost`")],
)
def test_without_a_budget_experiment_the_predictions_still_come(touchline, events, change, need):
    touches_only = [event | change for event in events if event["type"] != "spend"]
    result = touchline("evaluate", saved(touches_only), "--models", "lr,markov")
    assert result.code == 0
    assert "AUC" in result.out
    assert "Profit" not in result.out
    assert need in result.err


def test_no_conversions(touchline, events):
    result = touchline("evaluate", saved(e for e in events if e["type"] != "conversion"))
    assert (result.code, result.out) == (1, "")
    assert "conversions that follow a touch" in result.err


def test_a_history_shorter_than_the_timeout(touchline, events):
    result = touchline("evaluate", saved(events), "--until", "2026-01-10T00:00:00Z")
    assert (result.code, result.out) == (1, "")
    assert "longer than `timeout` (14d)" in result.err


def test_an_unknown_model_is_refused_before_any_file_is_read(touchline):
    result = touchline("evaluate", "missing.jsonl", "--models", "lr,shapley")
    assert result.code == 2
    assert "no model 'shapley'" in result.err


def test_the_papers_experiment_on_a_file_in_criteos_layout(touchline):
    header = "timestamp uid campaign conversion_timestamp conversion_id click cost"
    rows = [[*header.split(), *(f"cat{number}" for number in range(1, 10))]]
    for user in range(1230):  # 30 buyers, who all show cat1 = 1, and 40 others for each
        buys = user < 30
        outcome = [5000 + user, user] if buys else [-1, -1]
        for step in range(3):
            rows.append(
                [step + user, user, (user + step) % 4, *outcome, 0, 1e-4, int(buys), *[0] * 8]
            )
    Path("criteo.tsv").write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    flags = ["--format", "criteo", "--preset", "paper", "--until", "1970-02-01T00:00:00Z"]
    results = touchline("evaluate", "criteo.tsv", *flags, "--models", "lr", "--json").json()
    assert results["data"]["negative_rate"] == 0.5
    assert results["prediction"]["lr"]["auc"] == 1
    assert results["prediction"]["lr"]["observed_rate"] == pytest.approx(1 / 41, rel=0.15)
    assert results["data"]["conversion_value"] == pytest.approx(41 * 3 * 0.1, rel=0.15)
