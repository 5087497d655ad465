import json
from functools import partial
from pathlib import Path

import pytest

from tests.integration.live import Live
from tests.models.builders import tiny_bundle
from tests.offline.budget.summaries import channel, summary_of
from touchline.streamer.namespace.registry import Registry


def summary(models=("markov",), encoding="utf-8", **channels):
    """Each channel is (spend, conversions, value). Each further model swaps in 1 for the value."""
    rows = {
        name.replace("unattributed", "(unattributed)"): {
            "spend": spend,
            "models": {
                model: {"conversions": conversions, "value": 1 if at else value}
                for at, model in enumerate(models)
            },
        }
        for name, (spend, conversions, value) in channels.items()
    }
    Path("summary.json").write_text(json.dumps({"channels": rows}), encoding=encoding)
    return "summary.json"


def shop(**options):
    paid = {"search": (100, 4, 400), "social": (50, 4, 100)}
    return summary(**paid, direct=(0, 9, 900), unattributed=(0, 9, 900), **options)


@pytest.fixture
def proportional(touchline):
    return partial(touchline, "budget", "--rule", "proportional")


def curved(**changes):
    channels = {
        "search": channel(1000, 3),
        "tv": channel(1000, 0.5),
        "brand": channel(500, 9, evidence="prior"),
    }
    test = {"channel": "brand", "evidence": "prior", "spend": 500}
    Path("summary.json").write_text(json.dumps(summary_of(channels, next_test=test) | changes))
    return "summary.json"


def budgets(result):
    return {name: row["budget"] for name, row in result.json()["channels"].items()}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_paid_channels_share_the_total_to_the_cent(proportional, encoding):
    result = proportional(shop(encoding=encoding), "--total", "100", "--json")
    assert budgets(result) == {"search": 66.67, "social": 33.33, "direct": 0}
    assert "without a --floor: direct" in result.err


def test_floors_and_caps_show_in_the_table(proportional):
    limits = ["--floor", "direct=10", "--cap", "search = 50.50"]
    rows = proportional(shop(), "--total", "100", *limits).out.splitlines()
    assert [row.split() for row in rows[3:6]] == [
        ["search", "100.00", "66.7%", "4.00", "50.50", "50.5%", "cap"],
        ["social", "50.00", "33.3%", "2.00", "39.50", "39.5%"],
        ["direct", "0.00", "0.0%", "-", "10.00", "10.0%", "floor"],
    ]


@pytest.mark.parametrize(
    ("models", "flags", "used"),
    [
        (["markov", "darnn", "incremental"], [], "incremental"),
        (["darnn", "markov"], [], "markov"),
        (["linear", "markov"], [], "markov"),
        (["markov", "linear", "darnn"], ["--model", "linear"], "linear"),
    ],
)
def test_which_model_is_used(proportional, models, flags, used):
    result = proportional(shop(models=models), "--total", "3", "--json", *flags)
    assert result.json()["model"] == used
    assert budgets(result) == {"search": 1, "social": 2, "direct": 0}


def test_conversions_stand_in_where_nothing_has_value(proportional):
    result = proportional(summary(a=(10, 1, 0), b=(10, 3, 0)), "--total", "8", "--json")
    assert budgets(result) == {"a": 2, "b": 6}
    assert "by conversions per cost" in result.err


def test_a_small_lucky_channel_is_flagged_until_it_is_capped(proportional):
    command = [summary(big=(1000, 50, 2000), tiny=(1, 1, 40)), "--total", "1000"]
    assert "(see --cap): tiny" in proportional(*command).err
    assert proportional(*command, "--cap", "tiny=20").err == ""


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--total", "0"], "above 0"),
        *((["--total", bad], "such as 25000") for bad in ("10,000", "10.000", "-5", "nan", "")),
        (["--total", "9", "--floor", "serch=1"], "nearest names are search"),
        (["--total", "9", "--cap", "(unattributed)=1"], "no channel to spend on"),
        (["--total", "9", "--floor", "search"], "CHANNEL=AMOUNT"),
        (["--total", "9", "--cap", "search=1", "--cap", "search=2"], "twice"),
        (["--total", "9", "--floor", "search=9.01"], "more than the total"),
        (["--total", "9", "--model", "darnn"], "--model may be markov"),
        (["--total", "9", "--from", "2026-01-01"], "give them to `replay`"),
        (["--hold", "search"], "takes no --target-return"),
    ],
)
def test_misuse(proportional, flags, message):
    result = proportional(shop(), *flags)
    assert (result.code, result.out) == (2, "")
    assert message in result.err


@pytest.mark.parametrize(
    ("channels", "message"),
    [
        ({}, "has no channel"),
        ({"a": (0, 1, 5)}, "no channel has spend"),
        ({"a": (5, 0, 0), "direct": (0, 1, 5)}, "credits no conversion to a channel with spend"),
        ({"a": (float("nan"), 1, 5)}, "not a summary"),
        ({"a": (-1, 1, 5)}, "not a summary"),
    ],
)
def test_a_summary_that_gives_no_returns(proportional, channels, message):
    result = proportional(summary(**channels), "--total", "9")
    assert (result.code, result.out) == (1, "")
    assert message in result.err


@pytest.mark.parametrize(
    "content", [b"", b"[]", b"{}\n{}\n", b"\xff\x00\x01", b"[" * 10**6], ids=len
)
def test_a_file_that_is_no_summary(touchline, content):
    Path("other.json").write_bytes(content)
    result = touchline("budget", "other.json", "--total", "9")
    assert result.code == 1
    assert "other.json is not a summary" in result.err


def test_the_live_totals_of_a_range_of_days(touchline, kafka, redis_url, namespace, tmp_path):
    def journey(channel, day, value):
        at = {"user_id": f"{channel}{day}", "timestamp": f"2026-03-0{day}T12:00:00Z"}
        click = at | {"type": "click", "channel": channel, "cost": 1}
        return [click, at | {"type": "conversion", "value": value}]

    command = ["budget", "--total", "100", "--json", "--redis", redis_url, "--namespace", namespace]
    assert "no worker has run" in touchline(*command).err
    with Live(kafka, redis_url, namespace, tmp_path) as live:
        live.ready_worker()
        live.produce(
            journey("a", 1, 5) + journey("b", 1, 15) + journey("a", 2, 20) + journey("b", 2, 0)
        )
        live.settled()
        command += ["--rule", "proportional"]
        assert budgets(touchline(*command)) == {"a": 62.5, "b": 37.5}
        assert budgets(touchline(*command, "--to", "2026-03-01")) == {"a": 25, "b": 75}


def test_the_live_totals_have_the_active_models_curves(
    touchline, kafka, redis_url, namespace, tmp_path
):
    names = ["search", "social", "display"]
    events = []
    for user, name in enumerate(names * 5):
        at = {"user_id": f"u{user}", "timestamp": "2026-03-01T12:00:00Z"}
        events += [at | {"type": "impression", "channel": name, "cost": 2}]
        events += [at | {"type": "conversion", "value": 50, "timestamp": "2026-03-02T12:00:00Z"}]
    with Live(kafka, redis_url, namespace, tmp_path, device="cpu") as live:
        Registry.connect(live.settings).push(tiny_bundle())
        live.ready_worker()
        live.produce(events)
        Path("status.json").write_text(json.dumps(live.settled()))
        flags = ["--json", "--days", "6", "--redis", redis_url, "--namespace", namespace]
        plan = touchline("budget", *flags).json()
        assert plan == touchline("budget", "status.json", *flags).json()
    assert plan["total"] == len(names) * 5 * 2 * 3
    assert plan["gain"] is not None


def test_the_default_plan_says_what_moves_why_and_what_it_gains(touchline):
    result = touchline("budget", curved())
    lines = result.out.splitlines()
    assert [line.split()[:6] for line in lines[4:7]] == [
        ["search", "spend", "1,000.00", "1,300.00", "+30%", "52.0%"],
        ["tv", "spend", "1,000.00", "700.00", "-30%", "28.0%"],
        ["brand", "prior", "500.00", "500.00", "20.0%", "-"],
    ]
    assert lines[8:11] == [
        "search is raised: its next unit of spend returns 1.80, more than in the cut channels; "
        "the 30% limit stops it.",
        "tv is cut: its next unit of spend returns 0.30, less than in the raised channels; "
        "the 30% limit stops it.",
        "brand is held, as it cannot be judged: only a prior speaks for its effect.",
    ]
    assert "The total is 2,500.00 for 100 days." in lines
    assert "against the past shares: +379.87 in caused value (90% from +" in result.out
    assert "a holdout of brand, whose figure rests on a prior alone" in result.out
    assert result.err == ""


@pytest.mark.parametrize("change", ["10%", "0.1"])
def test_the_flags_that_limit_a_plan(touchline, change):
    command = ["budget", curved(), "--json", "--total", "250", "--days", "10"]
    assert budgets(touchline(*command, "--max-change", change))["search"] == 110
    assert budgets(touchline(*command, "--hold", "tv"))["search"] == 100


def test_the_margin_is_the_summarys_unless_it_is_set(touchline, monkeypatch):
    command = ["budget", curved(margin=0.5), "--target-return", "break-even"]
    assert "as near to a marginal return of 2 " in touchline(*command).out
    assert touchline(*command, "--json", "--margin", "1").json()["target_return"] == 1
    monkeypatch.setenv("TOUCHLINE_MARGIN", "0.25")
    assert touchline(*command, "--json").json()["target_return"] == 4


@pytest.mark.parametrize("models", [["markov"], ["markov", "incremental"]])
def test_an_old_summary_is_held_at_its_shares(touchline, models):
    result = touchline("budget", shop(models=models), "--total", "300", "--days", "7")
    assert result.code == 0
    assert result.out.splitlines()[4].split()[3:] == ["200.00", "66.7%", "-", "-"]
    assert "Forecast" not in result.out
    assert "Train a model" in result.err
    assert "--rule proportional" in result.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--model", "markov"], "add --rule proportional"),
        (["--total", "9", "--target-return", "2"], "only one"),
        *((["--target-return", bad], "such as 1.5") for bad in ("0", "-1", "nan", "even", "1,5")),
        *((["--max-change", bad], "30% or 0.3") for bad in ("30", "-5%", "inf", "%", "2000%")),
        (["--days", "0"], "--days is 0"),
        (["--hold", "serch"], "nearest names are search"),
        (["--margin", "40"], "margin"),
    ],
)
def test_misuse_of_the_curves(touchline, flags, message):
    result = touchline("budget", curved(), *flags)
    assert (result.code, result.out) == (2, "")
    assert message in result.err
