"""The opening words, for results that lack something."""

import html
import re
from dataclasses import replace
from pathlib import Path

import pytest

from tests.histories import event, write_events
from touchline.offline.analysis.findings import Findings
from touchline.offline.results import save_findings
from touchline.streamer.totals.figures import returns
from touchline.streamer.totals.verdicts import judge


def words(folder="out"):
    page = (Path(folder) / "report.html").read_text("utf-8")
    return html.unescape(
        re.sub("<[^>]*>", "", page[page.index("<header>") : page.index("</header>")])
    )


def findings(spend, **models):
    """Each model is (conversions, value) by channel."""
    names = {*spend, *(name for credit in models.values() for name in credit)}
    channels = {
        name: {
            "touches": int(name != "tv"),
            "spend": spend.get(name, 0),
            "models": {
                m: returns(*c.get(name, (0, 0)), spend.get(name, 0)) for m, c in models.items()
            },
        }
        for name in sorted(names)
    }
    for row in channels.values():
        if figures := row["models"].get("incremental"):
            figures["intervals"] = {"roas": [figures["roas"]] * 2 if row["spend"] else None}
    judge(channels, margin=1, is_valued=True)
    order = 1 if "markov" in models else None
    totals = {"conversions": 10, "value": 100, "journeys": {"converted": 10}, "events": {}}
    return Findings(totals | {"markov_order": order, "channels": channels})


SEEN = {"a": (8, 80), "b": (2, 20)}


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (
            findings(
                {"a": 20, "b": 10},
                last_touch=SEEN,
                markov=SEEN,
                incremental={"a": (1, 10), "b": (3, 30), "(baseline)": (6, 60)},
            ),
            [
                "“b” returns the most: 3.00",
                "together return 1.33",
                "Below break-even: “a” 0.50",
                "an estimated 60% would have happened without",
                "under last_touch, but not under incremental: “a”",
            ],
        ),
        (
            findings({"a": 20}, markov=SEEN, incremental={"a": (1, 10), "(unscored)": (9, 90)}),
            ["“a” returns the most: 4.00", "90% of conversions came before incremental"],
        ),
        (
            findings({"a": 20}, last_touch=SEEN, linear=SEEN),
            ["Under the linear model", "markov, whose chain is too large", "models agree"],
        ),
        (
            findings({"a": 20, "b": 1}, markov={"a": (8, 0), "b": (2, 0)}),
            ["“b” converts most cheaply: 0.50 each", "no value"],
        ),
        (findings({"a": 20, "tv": 5}, markov=SEEN), ["there are no touches: “tv”."]),
        (
            findings({"a": 20}, markov=SEEN, incremental={"(baseline)": (10, 100)}),
            ["incremental model credits no conversion", "100% would have happened"],
        ),
        (
            findings({"a": 20, "b": 1}, markov={"a": (8, 0.08), "b": (1e-15, 1e-15)}),
            ["“a” 0.0040 and “b” 0.00."],
        ),
        (findings({}), ["no conversions to attribute"]),
    ],
)
def test_the_opening(found, expected):
    save_findings(replace(found, title="<i>shop"), Path("out"))
    assert [each for each in [*expected, "<i>shop"] if each not in words()] == []


@pytest.mark.parametrize(
    ("events", "flags", "expected"),
    [
        ([event("t", 0, "a", cost=1)], ["--intervals"], "no conversions to attribute"),
        ([event("o", 0, value=5)], [], "100% had no touch to credit"),
        ([event("t", 0, "a"), event("o", 1), {"type": "?"}], [], "1 of the input records could"),
        ([event("t", 0, "a"), event("o", 1)], ["--from", "2026-02-01"], "from 2026-02-01"),
    ],
)
def test_thin_histories(touchline, events, flags, expected):
    write_events(Path("events.jsonl"), events)
    result = touchline("replay", "events.jsonl", "--out", "out", *flags)
    assert result.code == 0, result.err
    assert expected in words()
