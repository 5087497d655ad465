"""What the page may say of a channel, given what its figure rests on."""

from pathlib import Path

import polars as pl
import pytest

from tests.offline.report.summaries import CHANNELS, judged_summary
from touchline.offline import api
from touchline.offline.analysis.findings import Findings
from touchline.offline.report.plotting import AMBER, GREEN, GREY, RED
from touchline.offline.results import save_findings

RETURNS = "Return by channel"


@pytest.fixture
def shown(opened):
    def show(summary):
        save_findings(Findings(summary), Path("out"))
        return opened("out")

    return show


def bars(report, title=RETURNS):
    """Each channel's length, colour and label."""
    [trace], labels = report.traces(title), report.texts(title, ".annotation-text")
    drawn = zip(trace["x"], trace["marker"]["color"], labels, strict=True)
    return dict(zip(report.texts(title, ".ytick"), drawn, strict=True))


def test_a_prior_alone_is_neither_praised_nor_coloured(shown):
    report = shown(judged_summary())
    assert report.page.inner_text("h1").startswith("“social” returns the most of the channels with")
    assert [line for line in report.opening.splitlines() if "coupons" in line] == [
        "No verdict, since only a prior is behind the figure: “coupons”.",
        "The test most worth running next is a holdout of “coupons”. "
        "It spent 100.00, and the doubt about it costs the most.",
        "The models disagree most on “coupons”: its share is 24% under last_touch, "
        "but 65% under incremental.",
    ]
    assert "an experiment for “social”; changes in daily spend for “tv”;" in report.opening
    assert bars(report) == {
        "social": (3, GREEN, "3.00 (2.50–3.50) · experiment"),
        "search": (1.5, GREEN, "1.50 (1.20–1.80) · timing"),
        "tv": (0.4, RED, "0.40 (0.10–0.80) · spend"),
        "coupons": (9, GREY, "9.00 (5.00–12.00) · prior"),
        "podcast": (None, GREY, "cannot be judged"),
    }
    assert bars(report, "Conversions by channel")["direct"][2] == "unpaid, so not estimated"
    assert {name: rest for name, *rest in report.rows("What each figure rests on")} == {
        "social": ["prospecting", "experiment", "pays back"],
        "search": ["prospecting", "timing", "pays back"],
        "tv": ["awareness", "spend", "loses"],
        "coupons": ["harvesting", "prior", "–"],
        "podcast": ["new", "prior", "–"],
        "direct": ["unpaid", "–", "–"],
    }
    # The podcast's spend is not set against the others' value.
    assert "that it can judge together return 3.48" in report.opening


@pytest.mark.parametrize("spends", [True, False])
def test_with_only_priors_the_headline_names_no_channel(shown, spends):
    summary = judged_summary(channels={"coupons": CHANNELS["coupons"]})
    for row in summary["channels"].values():
        row["spend"] *= spends
    headline = shown(summary).page.inner_text("h1")
    assert headline == "The data does not yet show what any channel causes"


def test_the_margin_moves_the_line_the_colours_and_the_words(shown):
    report = shown(judged_summary(margin=0.4))
    assert "At a margin of 40%, break-even is 2.50." in report.opening
    assert "Below break-even: “search” 1.50 (1.20–1.80) and “tv”" in report.opening
    assert "Paying back under last_touch, but not under incremental: “search”." in report.opening
    assert [bars(report)[name][1] for name in ("social", "search")] == [AMBER, RED]
    chart = report.section(RETURNS).locator("figure > div")
    assert chart.evaluate("chart => chart.layout.shapes[0].x0") == 2.5


def test_a_group_with_a_channel_that_cannot_be_judged_has_no_return(opened):
    paths = [(f"c{n}", 1, 10.0) for n in range(12)]
    names = ["path", "total_conversions", "total_conversion_value"]
    spend = {f"c{n}": 20 - n for n in range(12)} | {"tv": 100, "radio": 1}
    api.paths(pl.DataFrame(paths, names, orient="row"), spend=spend).save("out")
    drawn = bars(opened("out"))
    assert drawn["tv"] == drawn["(4 others)"] == (None, GREY, "cannot be judged")
