"""Conversion names, customers, periods, comparisons and bounds, through `replay`."""

import json
from datetime import date
from pathlib import Path

import polars as pl
import pytest

from tests.histories import event, history
from tests.reference import RULES
from tests.streamer.engine.test_names import with_names
from tests.streamer.totals.test_daily import check_daily
from tests.views import check_view, recomputed, rows_of
from touchline.streamer.totals.view import View

EVENTS = with_names(history(3, users=60), 3)


@pytest.fixture
def replay(touchline):
    def run(*flags, events=EVENTS):
        Path("events.jsonl").write_text("\n".join(map(json.dumps, events)))
        return touchline("replay", "events.jsonl", *flags)

    return run


@pytest.mark.parametrize("credit_day", ["conversion", "touch"])
@pytest.mark.parametrize(
    ("by", "name"),
    [
        (("week",), "purchase"),
        (("campaign", "month"), "sign-up"),
        (("customer",), "trial"),
        (("campaign", "day", "customer"), "purchase"),
    ],
)
def test_each_split_equals_a_recomputation(replay, by, name, credit_day):
    flags = "--conversion", name.upper(), "--credit-day", credit_day, "--from", "2026-01-14"
    summary = replay("--json", "--by", ",".join(reversed(by)), *flags).json()
    view = {"name": name, "first": "2026-01-14", "on_touch_day": credit_day == "touch"}
    check_view(summary, EVENTS, by, **view)
    assert (summary["conversion"], summary["credit_day"]) == (name, credit_day)
    assert ("markov" in summary["channels"]["tv"]["models"]) == (credit_day == "conversion")


def test_names_are_listed_and_an_unknown_or_empty_one_is_explained(replay):
    events = [event("a", 0, "tv"), event("s", 1, conversion_name="sign-up")]
    result = replay("--json", events=events)
    assert result.json()["conversion_names"] == {"purchase": 0, "sign-up": 1}
    assert result.json()["currency"] == "USD"
    assert "no conversion named 'purchase' in these days, but there are 1 named" in result.err
    wrong = replay("--conversion", "signup", events=events)
    assert wrong.code == 2 and "may be purchase, sign-up" in wrong.err
    assert "sign-up: 1 conversions" in replay("--conversion", "sign-up", events=events).out


def test_a_new_customer_costs_all_the_spend_and_no_part_has_a_return(replay):
    events = [event(f"{u}{n}", n, "tv", u, cost=10) for u, n in (("a", 0), ("a", 2), ("b", 0))]
    events += [event(f"o{u}{n}", n, user=u, value=50) for u, n in (("a", 1), ("a", 3), ("b", 1))]
    summary = replay("--json", "--by", "customer", events=events).json()
    parts = summary["channels"]["tv"]["customers"]
    figures = {
        name: [part["spend"], *map(part["models"]["linear"].get, ("value", "roas", "cpa"))]
        for name, part in parts.items()
    }
    assert figures == {"new": [None, 100, None, 15], "returning": [None, 50, None, None]}
    assert summary["customers"]["new"] == {"conversions": 2, "value": 100, "cpa": 15}
    lines = replay("--by", "customer", "--models", "linear", events=events).out.splitlines()
    assert lines[4].split() == ["new", "-", "-", "2.0", "-", "15.00"]


@pytest.mark.parametrize(
    ("days", "before"),
    [
        (("2026-03-01", "2026-03-31"), ("2026-02-01", "2026-02-28")),
        (("2026-01-01", "2026-03-31"), ("2025-10-01", "2025-12-31")),
        (("2026-03-01", "2026-03-30"), ("2026-01-30", "2026-02-28")),
        (("2026-03-09", "2026-03-09"), ("2026-03-08", "2026-03-08")),
    ],
)
def test_the_period_before(days, before):
    view = View(*map(date.fromisoformat, days)).before(date.max)
    assert (str(view.first_day), str(view.last_day)) == before


def test_a_comparison_holds_the_period_before_and_says_when_the_history_lacks_it(replay):
    by, days = ("campaign", "customer"), ("--from", "2026-01-20", "--to", "2026-01-29")
    result = replay("--json", "--compare", *days, "--by", "campaign", "--by", "customer")
    check_view(result.json(), EVENTS, by, first="2026-01-20", last="2026-01-29")
    check_view(result.json()["previous"], EVENTS, by, first="2026-01-10", last="2026-01-19")
    assert result.json()["previous"]["is_covered"] and "does not cover" not in result.err
    early = replay("--compare", "--from", "2026-01-05", "--to", "2026-01-29")
    assert "does not cover both periods" in early.err and "does not cover" in early.out


def test_a_channel_that_has_stopped_shows_in_a_comparison(replay):
    events = [event("a", 0, "tv", cost=8), event("b", 0, "radio", cost=5)]
    events.append(event("c", 1, "tv", cost=10))
    text = replay("--compare", "--from", "2026-01-02", "--models", "linear", events=events).out
    rows = [line.split()[:3] for line in text.splitlines()[3:9]]
    assert rows[:3] == [["tv", "1", "10.00"], ["before", "1", "8.00"], ["change", "+0%", "+25%"]]
    assert rows[3:5] == [["radio", "0", "0.00"], ["before", "1", "5.00"]]


def test_recent_touches_are_said_to_be_immature(replay):
    events = [event("a", 0, "tv", cost=5), event("o", 2, value=9), event("b", 40, "tv")]
    flags = "--json", "--credit-day", "touch"
    assert replay(*flags, events=events).json()["immature_from"] == "2026-01-27"
    first_day = replay(*flags, "--to", "2026-01-01", "--intervals", events=events).json()
    assert (first_day["immature_from"], first_day["conversions"]) == (None, 0)
    linear = first_day["channels"]["tv"]["models"]["linear"]
    assert linear["value"] == 9 and linear["intervals"]["value"][1] > 9
    assert linear["intervals"]["roas"] == pytest.approx([1.8, 1.8])


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("--by", "weeks"), "use campaign, day, week, month, customer"),
        (("--by", "day,month"), "give one of them"),
        (("--compare",), "needs --from"),
        (("--compare", "--from", "0001-01-01"), "no period before"),
        (("--top", "0"), "number of rows, or all"),
    ],
)
def test_mistakes_are_refused(replay, flags, said):
    result = replay(*flags)
    assert result.code == 2 and said in result.err


def test_bounded_rows_keep_every_sum_and_the_tables_are_whole(replay, touchline):
    by = "campaign", "week", "customer"
    flags = "--json", "--by", ",".join(by), "--intervals"
    summary = replay(*flags, "--top", "2", "--out", "out").json()
    channels = summary["channels"]
    assert len(channels) == 4 and channels["(other)"]["rest"] == 3
    named = [p for p, row in rows_of(channels, by[:1]).items() if "rest" not in row]
    assert len([path for path in named if path[0] != "(unattributed)"]) == 2
    for depth in range(4):
        rows = rows_of(channels, by[:depth]).values()
        for model in RULES:
            value = sum(row["models"][model]["value"] for row in rows)
            assert value == pytest.approx(summary["value"])
        if depth < 3:
            assert sum(row["spend"] for row in rows) == pytest.approx(
                sum(each.get("cost", 0) for each in EVENTS)
            )
    assert "--top all" in touchline("budget", "out", "--rule", "proportional").err

    assert pl.read_csv("out/channels.csv")["channel"].n_unique() == 6
    wanted = recomputed(EVENTS, ["campaign"])
    campaigns = pl.read_csv("out/campaigns.csv").filter(model="linear")
    assert campaigns.height == 16
    for row in campaigns.to_dicts():
        value = wanted[row["channel"], row["campaign"], "linear", "value"]
        assert row["value"] == pytest.approx(value)
        assert row["value_low"] < row["value"] < row["value_high"] or not value
    check_daily(pl.read_csv("out/daily.csv", try_parse_dates=True), EVENTS)


def test_a_channels_only_campaign_has_the_channels_intervals(replay):
    events = [each | {"campaign": "one"} if "channel" in each else each for each in EVENTS]
    tv = replay("--json", "--by", "campaign", "--intervals", events=events).json()["channels"]["tv"]
    own, whole = (row["models"]["linear"]["intervals"] for row in (tv["campaigns"]["one"], tv))
    assert own == {name: pytest.approx(bounds) for name, bounds in whole.items()}
