"""Evidence, kinds and verdicts in the terminal and in the exported table."""

import re
from pathlib import Path

import polars as pl
import pytest

from tests.offline.report.summaries import judged_summary
from touchline.cli.tables import print_summary
from touchline.offline.analysis.findings import Findings
from touchline.offline.results import save_findings
from touchline.offline.simulation import simulate


def cells(text):
    """The table's rows by their first cell."""
    rows = (re.split(" {2,}", line.strip()) for line in text.split("\n\n")[0].splitlines())
    return {name: rest for name, *rest in rows}


@pytest.fixture
def printed(capsys):
    def show(*arguments):
        print_summary(*arguments)
        return capsys.readouterr().out

    return show


def test_each_figure_says_what_it_rests_on_and_a_prior_gets_no_verdict(printed):
    text = printed(judged_summary())
    rows = {name: row[-5:] for name, row in cells(text).items()}
    assert rows["social"] == ["3.00", "2.50 to 3.50", "experiment", "pays back", "prospecting"]
    assert rows["tv"] == ["0.40", "0.10 to 0.80", "spend", "loses", "awareness"]
    assert rows["coupons"] == ["9.00", "5.00 to 12.00", "prior", "-", "harvesting"]
    assert rows["podcast"] == ["-", "-", "prior", "-", "new"]
    assert rows["direct"] == ["-", "-", "-", "-", "unpaid"]
    assert "next test: a holdout of coupons" in text
    assert "margin" not in text and "90% from" not in text


def test_the_margin_moves_break_even_and_the_verdict(printed):
    text = printed(judged_summary(margin=0.5))
    assert cells(text)["search"][-5:-1] == ["1.50", "1.20 to 1.80", "timing", "loses"]
    assert "margin: 50%, so a ROAS of 2.00 breaks even" in text


def test_what_cannot_be_judged_is_no_loss(printed):
    assert cells(printed(judged_summary(), ["last_touch"]))["tv"] == ["0", "100.00", "0.0", "-"]
    text = printed(judged_summary(unscored=900))
    assert cells(text)["social"][3:] == ["3.60", "30.0", "-", "-", "experiment", "prospecting"]
    assert "no returns under incremental" in text


def test_the_exported_table_has_the_words():
    summary = judged_summary()
    summary["channels"]["=tv"] = summary["channels"].pop("tv")
    save_findings(Findings(summary), Path("out"))
    table = pl.read_csv("out/channels.csv").select(
        "channel", "model", "evidence", "kind", "verdict", "roas_low"
    )
    assert set(table.rows()) > {
        ("'=tv", "incremental", "spend", "awareness", "loses", 0.1),
        ("coupons", "incremental", "prior", "harvesting", None, 5.0),
        ("direct", "incremental", None, "unpaid", None, None),
        ("social", "last_touch", None, None, None, None),
    }


def test_a_replay_fits_a_terminal_and_adds_rows_only_for_intervals(touchline):
    simulate("visits", users=1000, days=60).write("shop.parquet")
    assert touchline("train", "shop.parquet", "--out", "model").code == 0
    replay = ("replay", "shop.parquet", "--model", "model", "--margin", 0.5)
    text = touchline(*replay, "--by", "campaign").out
    assert cells(text)["national_spots"][-1] == cells(text)["TV"][-1] == "awareness"
    assert "90% from" not in text
    text = touchline(*replay, "--intervals").out
    assert max(map(len, text.splitlines())) <= 125
    *_, last_channel, start, end = (
        re.split(" {2,}", line.strip()) for line in text.split("\nDirect")[0].splitlines()
    )
    assert (start[0], end[0]) == ("90% from", "90% to")
    assert f"{start[-1]} to {end[-1]}" in last_channel
