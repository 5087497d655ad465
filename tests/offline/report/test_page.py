import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from playwright.sync_api import expect

from tests.histories import event, write_events
from touchline.offline import api
from touchline.offline.simulation import simulate

CHANNELS = ["Return by channel", "Conversions by channel", "Where the models disagree"]
EVIDENCE = "What each figure rests on"
STEPS = ["What follows each channel", "The Markov graph"]
DECAY = "How long an ad keeps working"
MARKUP = [
    "</script><img src=x onerror=alert(1)>",
    '<a href="x">y</a>',
    "%{x} &amp; {{ 7 }} <!--",
    "2026",
]


def table(*rows):
    names = ["path", "total_conversions", "total_conversion_value", "total_null"]
    return pl.DataFrame(rows, names, orient="row")


def test_the_demo_leads_with_incremental_and_its_intervals(touchline, opened):
    result = touchline("demo", "--users", 2000)
    assert {"markov", "darnn", "incremental"} <= set(result.out.splitlines()[0].split())
    assert "experiment" in result.out
    assert str(Path("touchline-demo/report.html").resolve()) in result.err

    report = opened("touchline-demo")
    journeys = [*STEPS, "Top paths", "Time to convert"]
    credit = [*CHANNELS[:2], EVIDENCE, CHANNELS[2], "Every channel"]
    assert report.titles == [*credit, *journeys, "Learning curves"]
    channels = json.loads(Path("touchline-demo/summary.json").read_text())["channels"]
    paid = {name: each["models"]["incremental"] for name, each in channels.items() if each["spend"]}
    assert paid["TV"]["conversions"] > 0 == channels["TV"]["touches"]
    judged = [name for name in paid if paid[name]["evidence"] != "prior"]
    best = max(judged, key=lambda name: paid[name]["roas"])
    low, high = paid[best]["intervals"]["roas"]
    assert f"“{best}” {paid[best]['roas']:.2f} ({low:.2f}–{high:.2f})" in report.opening
    assert "Only the incremental model tries to measure" in report.opening
    [bars] = report.traces("Return by channel")
    assert bars["x"][0] + bars["error_x"]["array"][0] == pytest.approx(high)
    assert bars["x"][0] - bars["error_x"]["arrayminus"][0] == pytest.approx(low)


def test_an_evaluation_shows_its_trials(touchline, opened):
    shop = simulate(users=1500, seed=1)
    shop.write("shop.parquet")
    shop.truth.save(Path("truth.json"))
    flags = ["--models", "darnn,incremental,linear", "--truth", "truth.json", "--out", "out"]
    results = touchline("evaluate", "shop.parquet", *flags, "--json").json()
    report = opened("out")
    assert report.titles[report.titles.index("Every channel") + 1 :] == [
        *("Credit against the truth", "Predicting who converts", "Budget curves", DECAY),
        *("Credit by position", "Clicks or impressions (λ)", "Learning curves"),
    ]
    assert (
        report.rows("Predicting who converts")[0][1]
        == f"{results['prediction']['darnn']['auc']:.4f}"
    )
    curves = {line["name"]: line["y"] for line in report.traces("Budget curves")}
    assert curves["linear"][-1] == results["budget"]["linear"]["1/2"]["conversions"]
    assert report.texts("Budget curves", ".xtick")[4] == "1/2"


def test_names_stay_text_in_words_labels_and_tooltips(touchline, opened):
    touches = [event(f"t{n}", n, name, cost=1) for n, name in enumerate(MARKUP)]
    write_events(Path("events.jsonl"), [*touches, event("order", 5, value=50)])
    assert touchline("replay", "events.jsonl", "--out", "out").code == 0
    report = opened("out")
    assert all(name in report.opening for name in MARKUP)
    assert report.rows("Top paths")[0][0] == " → ".join(MARKUP)
    assert {row[0] for row in report.rows("Every channel")} == set(MARKUP)
    assert set(report.texts("Return by channel", ".ytick")) == set(MARKUP)
    assert set(report.texts("Where the models disagree", ".legendtext")) == set(MARKUP)
    assert set(report.texts(STEPS[0], ".xtick")) > set(MARKUP)
    nodes = "".join(report.texts(STEPS[1], ".textpoint")).replace(" ", "")
    assert all(name.replace(" ", "") in nodes for name in MARKUP)

    for title, points in (
        (CHANNELS[0], [{"curveNumber": 0, "pointNumber": n} for n in range(4)]),
        (CHANNELS[2], [{"curveNumber": n, "pointNumber": 0} for n in range(4)]),
        (STEPS[1], [{"curveNumber": 0, "pointNumber": n + 1} for n in range(4)]),
    ):
        chart = report.section(title).locator("figure > div")
        chart.evaluate("(chart, points) => Plotly.Fx.hover(chart, points)", points)
        tips = "".join(report.texts(title, ".hovertext"))
        assert all(name in tips for name in MARKUP), title
    heatmap = report.section(STEPS[0])
    for column, name in enumerate(report.texts(STEPS[0], ".xtick")[:4]):
        cell = {"xval": column, "yval": 0}
        heatmap.locator("figure > div").evaluate("(chart, at) => Plotly.Fx.hover(chart, at)", cell)
        expect(heatmap.locator(".hovertext")).to_contain_text(f"(start) → {name}")
    assert report.page.locator("img, a").count() == 0


def test_many_channels_are_grouped_with_ratios_from_sums(opened):
    rows = [(f"c{n}", 1, 10.0, 3) for n in range(700)]
    api.paths(table(*rows), spend={f"c{n}": n for n in range(700)}).save("out")
    report = opened("out")
    names = [f"c{n}" for n in range(690, 700)]
    assert report.texts("Return by channel", ".ytick") == [*names, "(689 others)"]
    # c0 is free, so its value is no return on the others' spend.
    assert report.traces("Return by channel")[0]["x"][-1] == pytest.approx(6890 / sum(range(690)))
    assert "“c690” returns the most of the 10 largest paid channels" in report.opening
    assert report.traces(STEPS[0])[0]["text"][-1][-2:] == ["25&#37;", "75&#37;"]
    assert len(report.rows("Every channel")) == 700


def test_a_higher_order_is_drawn_as_the_first_and_equal_paths_are_one(opened):
    rows = [("a > b", 1, 5.0, 1), ("b > a", 2, 8.0, 0), ("a>b", 2, 10.0, 2), ("a > a", 0, 0.0, 2)]
    api.paths(table(*rows), order=2).save("out")
    report = opened("out")
    assert "Return by channel" not in report.titles and "no spend" in report.opening
    assert report.texts(STEPS[0], ".ytick") == ["(start)", "a", "b"]
    shades = report.traces(STEPS[0])[0]["z"]
    assert [[shade**2 for shade in row] for row in shades] == [
        pytest.approx(row)
        for row in ([0.8, 0.2, 0, 0], [2 / 12, 6 / 12, 2 / 12, 2 / 12], [2 / 8, 0, 3 / 8, 3 / 8])
    ]
    assert report.rows("Top paths") == [
        ["a → b", "3", "60%", "15.00", "50%"],
        ["b → a", "2", "40%", "8.00", "100%"],
    ]


def test_paths_without_out_imports_no_report():
    table(("a > b", 1, 5.0, 1)).write_csv("paths.csv")
    run = "from touchline.cli.main import main; main()"
    command = [sys.executable, "-X", "importtime", "-c", run, "paths", "paths.csv"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "touchline.offline.analysis.findings" in imported
    assert not [n for n in ("offline.report", "jinja2", "plotly", "torch") if n in imported]
