"""What the page says, which needs no browser."""

import html
import re
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from tests.histories import CASES, event, write_events
from tests.offline.report.summaries import CHANNELS, judged_summary
from touchline.offline import api
from touchline.offline.analysis.findings import Findings
from touchline.offline.report.reports import write_report
from touchline.offline.report.wording import amounts, counts, short_names

REGION = "Paid Social … Region {}…".format


def words(start="<body>", end="</main>", folder="out"):
    page = (Path(folder) / "report.html").read_text("utf-8").partition(start)[2].partition(end)[0]
    return " ".join(html.unescape(re.sub("(?s)<script.*?</script>|<[^>]*>", " ", page)).split())


def headline():
    return words("<h1>", "</h1>")


def section(title):
    return words(f"<h3>{title}</h3>", "</section>")


def in_order(text, *parts):
    return re.search(".*".join(map(re.escape, parts)), text)


def table(*rows):
    names = ["path", "total_conversions", "total_conversion_value", "total_null"]
    return pl.DataFrame(rows, names, orient="row")


@pytest.fixture
def case(touchline):
    def run(paths, spend=None):
        files = CASES / f"report/{paths}.csv", CASES / f"report/{spend or paths}.spend.csv"
        assert touchline("paths", files[0], "--spend", files[1], "--out", "out").code == 0

    return run


def show(summary):
    for row in summary["channels"].values():
        row["models"]["last_touch"]["conversions"] *= 10  # enough to be judged
    Path("out").mkdir()
    write_report(Findings(summary | {"currency": "USD"}), Path("out"))


def test_the_largest_loss_comes_first(case):
    Path("touchline.toml").write_text('currency = "EUR"')
    case("losers")
    assert headline() == "Test a cut in “podcast”: it seems to lose €990 of the €1,000 it spent"
    assert "too little credit" in section("How sure is this?")
    assert "holdout of “podcast”" in section("What to test next")
    losses = "podcast −€990", "affiliate −€700", "display", "video", "social", "email −€100"
    assert in_order(words(end="</header>"), "amounts in EUR", "€1,800", "€807", *losses)


def test_small_losers_are_named_and_long_names_differ(case):
    case("long")
    assert headline() == f"Test a cut in “{REGION(13)}”: it spent $1,740 for no conversion"
    assert f"{REGION(12)} −$1,710" in words(end="</header>")
    assert all(REGION(f"{n:02}") in section("Return by channel") for n in range(14))


def test_thin_evidence_never_leads(case):
    case("tiny")
    assert "“search” does best" in headline() and "36.00" not in words(end="</header>")
    assert section("What cannot be judged") == "“podcast”: too little data, with 1 conversion."
    assert in_order(section("Return by channel"), "search", "podcast 36.00 ○ too little data")


def test_spend_for_no_conversion_is_named_first(case):
    case("cpa")
    assert headline() == "Test a cut in “display”: it spent $5,000 for no conversion"


@pytest.mark.parametrize("paths", ["tiny", "cpa"])
def test_spend_that_matches_no_channel_has_no_return(case, paths):
    case(paths, "unmatched")
    assert headline() == "Returns cannot be judged: the spend matches no channel in the data"
    assert in_order(words(end="</header>"), "$1,400", "“Meta” and “Google”", "“search”")
    assert "Return by channel" not in words()


def test_many_channels_are_grouped_by_verdict_with_ratios_of_sums():
    rows = [(f"c{n}", 10, 400.0 * (n != 350), 3) for n in range(700)]
    api.paths(table(*rows), spend={f"c{n}": n + 0.5 for n in range(700)}).save("out")
    assert "“c350”" in headline()
    losing = 400 / (sum(range(400, 690)) / 290 + 0.5)
    assert in_order(section("Return by channel"), "c350", f"(290 others that lose) {losing:.2f}")


def test_a_prior_alone_is_neither_praised_nor_judged():
    show(judged_summary())
    assert headline() == "Cut “tv” first: it lost $60.00 of the $100 it spent"
    assert "Highest return social" in words(end="</header>")
    assert in_order(section("How sure is this?"), "“social” rests on an experiment", "“tv” rests")
    assert in_order(section("What cannot be judged"), "“podcast”", "no estimate", "“coupons”")
    assert "holdout of “coupons”" in section("What to test next")
    bars = (
        "social 3.00 ▲ pays back 2.50 to 3.50",
        "tv 0.40 ▼",
        "coupons 9.00 ○ assumed",
        "podcast –",
    )
    assert in_order(section("Return by channel"), *bars)
    assert "direct – unpaid, so not estimated" in section("Conversions by channel")


def test_the_margin_moves_the_verdicts_and_brings_out_last_touch():
    show(judged_summary(margin=0.4))
    assert "At a margin of 40%, break-even is 2.50." in words(end="</header>")
    assert (
        words("<aside>", "</h2>") == "“search” looks like 3.2 to 1 by last touch, but loses money"
    )
    assert in_order(section("Return by channel"), "social 3.00 ◆ unclear", "search 1.50 ▼ loses")


@pytest.mark.parametrize("spends", [True, False])
def test_with_only_priors_the_headline_names_no_channel(spends):
    summary = judged_summary(channels={"coupons": CHANNELS["coupons"]})
    for row in summary["channels"].values():
        row["spend"] *= spends
    show(summary)
    assert headline().startswith("The data does not yet show what any")


def test_a_model_that_left_much_unscored_does_not_lead():
    show(judged_summary(unscored=900))
    assert "from the last touch model" in words(end="</header>")
    assert "came before incremental could score them" in section("How sure is this?")


@pytest.mark.parametrize(
    ("events", "flags", "expected"),
    [
        ([event("t", 0, "a", cost=1)], ["--intervals"], "to attribute Yet $1.00 was spent"),
        ([event("t", 0, "a"), event("o", 1, conversion_name="lead")], [], "The data has “lead”."),
        ([event("o", 0, value=5)], [], "100% had no touch to credit"),
        ([event("t", 0, "a"), event("o", 1)], [], "1 Jan 2026 to 2 Jan 2026 · amounts in USD"),
        ([event("t", 0, "a"), event("o", 1)], ["--from", "2026-02-01"], "no data in these days"),
    ],
)
def test_thin_histories(touchline, events, flags, expected):
    write_events(Path("events.jsonl"), events)
    result = touchline("replay", "events.jsonl", "--out", "out", *flags)
    assert result.code == 0, result.err
    assert expected in words()


def test_findings_are_shown_without_ids_or_folders(touchline):
    order = {"user": "id-of-ann", "value": 5}
    tracked = [event("id-of-touch", 0, "a", "id-of-ann"), event("o", 1, order_id="id-1", **order)]
    Path("id-folder").mkdir()
    write_events(Path("id-folder/site.jsonl"), [*tracked, event("x", 1, "a", type="id-bad")])
    write_events(Path("id-folder/shop.jsonl"), [event("p", 1, order_id="id-2", **order)])
    files = "id-folder/site.jsonl", "id-folder/shop.jsonl"
    assert "id-1" in touchline("check", *files).out
    assert touchline("replay", *files, "--out", "out").code == 0
    state = section("The state of the data")
    assert "are in site.jsonl but not in shop.jsonl. They" in state and "1 of the input" in state
    assert not re.search(r"\bid-(of|folder|bad|\d)", Path("out/report.html").read_text("utf-8"))


def test_an_order_with_two_values_is_counted_and_not_named(touchline):
    orders = [event(f"o{n}", 1, order_id="id-1", value=5 + n) for n in range(2)]
    write_events(Path("shop.jsonl"), orders)
    assert "two values: 'id-1'" in touchline("check", "shop.jsonl").out
    assert touchline("replay", "shop.jsonl", "--out", "out").code == 0
    assert "orders two values. Only one counts" in section("The state of the data")
    assert "id-1" not in Path("out/report.html").read_text("utf-8")


def test_a_higher_order_is_drawn_as_the_first_and_equal_paths_are_one():
    rows = [("a > b", 1, 5.0, 1), ("b > a", 2, 8.0, 0), ("a>b", 2, 10.0, 2), ("a > a", 0, 0.0, 2)]
    api.paths(table(*rows), order=2).save("out")
    assert "Return by channel" not in words() and "no spend" in words(end="</header>")
    steps = "(start) 80.0% 20.0% 0.0% 0.0% a 16.7% 50.0% 16.7% 16.7% b 25.0% 0.0% 37.5% 37.5%"
    assert section("What follows each channel").endswith(steps)
    assert section("Top paths").endswith("a → b 3 60.0% $15.00 50.0% b → a 2 40.0% $8.00 100.0%")


def test_a_column_has_one_format():
    assert amounts([12345.6, 7.25, None, -0.2], "$") == ["$12,346", "$7", "–", "$0"]
    assert amounts([0.004, 0]) == ["0.0040", "0.0000"]
    assert counts([150, 2.5]) == ["150.0", "2.5"]


def test_shortened_names_can_be_told_apart():
    names = [f"{'x' * 30}{a}{' y' * 20}{b}{'z' * n}" for a in "12" for b in "12" for n in (0, 30)]
    assert len(set(short_names(names).values())) == len(names)


def test_paths_without_out_imports_no_report():
    table(("a > b", 1, 5.0, 1)).write_csv("paths.csv")
    run = "from touchline.cli.main import main; main()"
    command = [sys.executable, "-X", "importtime", "-c", run, "paths", "paths.csv"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "touchline.offline.analysis.findings" in imported
    assert not [n for n in ("offline.report", "jinja2", "torch") if n in imported]
