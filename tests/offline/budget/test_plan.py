import time

import numpy as np
import pytest

from tests.offline.budget.summaries import channel, figures, summary_of
from touchline.models.errors import TouchlineError, UsageError
from touchline.offline.budget.plan import plan_budget


def plan(total=None, *, extra=None, **options):
    channels = {"good": channel(1000, 3), "poor": channel(1000, 0.5)} | (extra or {})
    return plan_budget(summary_of(channels), total, **options)


def column(result, key="budget"):
    return {name: row[key] for name, row in result["channels"].items()}


def caused(spend, past, roas, elasticity):
    return past * roas * spend / (elasticity * past + (1 - elasticity) * spend)


@pytest.mark.parametrize("seed", range(30))
def test_no_split_in_whole_cents_causes_more(seed):
    rng = np.random.default_rng(seed)
    past, roas = rng.integers(20, 200, 3), rng.lognormal(0, 0.4, 3) * (rng.random(3) > 0.1)
    middle, doubt = rng.uniform(0.3, 0.7, 3), rng.uniform(0, 0.15, 3)
    channels = {
        name: channel(int(past[at]) / 100, float(roas[at])) for at, name in enumerate("abc")
    }
    for row, e, d in zip(channels.values(), middle.tolist(), doubt.tolist(), strict=True):
        figures(row)["response"] |= {"elasticity": e, "elasticity_interval": [e - d, e + d]}
    change, total = rng.choice([0.3, 1]), int(past.sum() * rng.uniform(0.6, 1.6))
    result = plan_budget(summary_of(channels), total / 100, max_change=change)
    chosen, kept = (
        np.array([round(column(result, key)[name] * 100) for name in "abc"])
        for key in ("budget", "at_past_share")
    )
    assert chosen.sum() == total
    assert kept == pytest.approx(past / past.sum() * total, abs=1)
    assert (abs(chosen - kept) <= kept * change).all()

    shapes = middle + doubt / 1.645 * np.append(z := rng.standard_normal(200), -z)[:, None]
    cents = np.arange(total + 1)[:, None, None]
    worth = caused(cents, past, roas, shapes.clip(0.01, 0.999)).mean(axis=1)
    worth[abs(cents[:, 0] - kept) > kept * change] = -np.inf
    a, b = np.triu_indices(total + 1)
    best = (worth[a, 0] + worth[b - a, 1] + worth[total - b, 2]).max()
    assert worth[chosen, range(3)].sum() == pytest.approx(best, rel=1e-4)


@pytest.mark.parametrize("seed", range(10))
def test_any_mix_of_limits_gives_whole_cents_within_them_or_an_error(seed):
    rng, planned = np.random.default_rng(seed), 0
    kinds = [{}, {}, {"evidence": "prior"}, {"flat_fee": True}, {"response": None}]
    for _ in range(20):
        channels = {
            name: channel(int(rng.choice([0, 1, 50, 100])), rng.random(), **rng.choice(kinds))
            for name in "abcd"
        } | {"e": channel(70, 1)}
        floors, caps = (
            {name: int(rng.choice([0, 20, most])) for name in channels if rng.random() < 0.25}
            for most in (60, 200)
        )
        total, hold = int(rng.choice([3, 15_001, 40_003])), rng.choice(list("abcde"), 1).tolist()
        try:
            result = plan_budget(
                summary_of(channels), total / 100, floors=floors, caps=caps, hold=hold
            )
        except UsageError:
            continue
        planned += 1
        amounts = column(result)
        assert sum(round(each * 100) for each in amounts.values()) == total
        for name, amount in amounts.items():
            assert floors.get(name, 0) <= amount == round(amount, 2) <= caps.get(name, np.inf)
    assert planned >= 3


def test_free_channels_end_at_one_marginal_return():
    result = plan(extra={"poor": channel(1000, 2.5)})
    assert column(result, "marginal_return_before") == pytest.approx({"good": 1.8, "poor": 1.5})
    good, poor = column(result, "marginal_return_after").values()
    assert good == pytest.approx(poor, rel=1e-4)
    assert column(result, "limit") == {"good": None, "poor": None}


def test_the_expectation_decides_and_not_the_estimate():
    result = plan(extra={"poor": channel(1000, 2.9, doubt=(0.9, 2))})
    assert column(result)["poor"] > 1000


def test_the_gain_and_its_interval():
    result = plan()
    parts = np.array([caused(1300, 1000, 3, 0.6) - 3000, caused(700, 1000, 0.5, 0.6) - 500])
    width = 0.2 * np.hypot(*parts)
    assert result["gain"]["expected"] == pytest.approx(parts.sum())
    assert result["gain"]["interval"] == pytest.approx(
        [parts.sum() - width, parts.sum() + width], rel=0.01
    )
    assert result == plan()


def test_the_interval_of_a_doubtful_gain_reaches_below_zero():
    extra = {"good": channel(1000, 3, doubt=(0.2, 1.8)), "poor": channel(1000, 2, doubt=(0.2, 1.8))}
    low, high = plan(extra=extra)["gain"]["interval"]
    assert low < 0 < high


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (channel(500, 9, evidence="prior"), "only a prior"),
        (channel(500, 9, response=None), "no response curve"),
        (channel(500, 0) | {"models": {"incremental": {"roas": None}}}, "gives it no return"),
    ],
)
def test_a_channel_that_cannot_be_judged_keeps_its_share_and_gets_no_verdict(row, reason):
    held = plan(3000, extra={"x": row})["channels"]["x"]
    assert (held["budget"], held["limit"]) == (600, "held")
    assert (held["verdict"], held["marginal_return_before"]) == (None, None)
    assert held["roas"] == figures(row)["roas"]
    assert reason in held["reason"]


def test_a_flat_fee_keeps_its_daily_amount():
    result = plan(1500, days=50, extra={"tv": channel(1000, 9, flat_fee=True)})
    assert column(result) == {"good": 650, "tv": 500, "poor": 350}
    result = plan(2500, days=50, extra={"tv": channel(1000, 9, flat_fee=True)})
    assert column(result) == {"good": 1300, "poor": 700, "tv": 500}


def test_days_scale_the_spend_and_the_gain_but_not_the_returns():
    whole, tenth = plan(), plan(days=10)
    assert column(tenth) == {"good": 130, "poor": 70}
    assert tenth["gain"]["expected"] == pytest.approx(whole["gain"]["expected"] / 10)
    key = "marginal_return_after"
    assert column(tenth, key) == pytest.approx(column(whole, key))
    assert tenth["notes"] == []
    assert "give --days" in plan(200)["notes"][0]


@pytest.mark.parametrize(
    ("limits", "expected", "reason"),
    [
        ({"caps": {"good": 1100}}, [1100, 900, 500], "its cap stops it"),
        ({"caps": {"good": 9999}, "floors": {"poor": 1}}, [1300, 700, 500], "30% limit stops it"),
        ({"floors": {"x": 900}}, [900, 700, 900], "a floor needs money"),
        ({"caps": {"poor": 0}}, [1805.56, 0, 694.44], "floors and caps add up"),
        ({"caps": {"poor": 0}, "hold": ["x"]}, [2000, 0, 500], "floors and caps add up"),
        ({"floors": {"poor": 1900}}, [350, 1900, 250], "floors and caps add up"),
        ({"floors": {"good": 800}, "caps": {"good": 800}}, [800, 1200, 500], "cut to its cap"),
    ],
)
def test_floors_and_caps_win_over_the_usual_limits(limits, expected, reason):
    result = plan(extra={"x": channel(500, 1, evidence="prior")}, **limits)
    assert [column(result)[name] for name in ("good", "poor", "x")] == expected
    assert reason in column(result, "reason")["good"]


def test_no_forecast_when_a_channel_with_no_curve_moves():
    result = plan(extra={"new": {"spend": 0, "models": {}}}, floors={"new": 100})
    assert (column(result)["new"], result["gain"]) == (100, None)
    assert result["notes"] == ["no forecast, as channels with no response curve move: new"]


def test_a_target_finds_the_spend_and_names_the_limit_that_stops_it():
    result = plan(target_return=1.6, extra={"x": channel(500, 9, evidence="prior")})
    good = 1000 * ((1.8 / 1.6) ** 0.5 - 0.6) / 0.4
    assert column(result) == {"good": round(good, 2), "poor": 700, "x": 500}
    assert column(result, "limit") == {"good": None, "poor": "max_change", "x": "held"}
    assert result["total"] == pytest.approx(good + 1200, abs=0.01)
    assert result["gain"]["spend"] == pytest.approx(good - 1300, abs=0.01)


def test_a_target_that_nothing_meets_spends_nothing():
    assert plan(target_return=100, max_change=1)["total"] == 0


def test_the_margin_moves_break_even():
    rich, thin = (plan(target_return="break-even", margin=each) for each in (1, 0.25))
    assert (column(rich)["good"], column(thin)["good"]) == (1300, 700)
    assert [column(each, "verdict")["good"] for each in (rich, thin)] == ["pays_back", "loses"]
    assert column(thin, "roi")["good"] == -0.25
    assert thin["gain"]["profit"] == pytest.approx(thin["gain"]["expected"] / 4 + 600)


def test_conversions_stand_in_where_nothing_has_value():
    extra = {"good": channel(1000, 3, value=0), "poor": channel(1000, 0.5, value=0)}
    result = plan(extra=extra)
    assert (result["basis"], column(result)["good"]) == ("conversions", 1300)
    assert result["gain"]["expected"] == pytest.approx(plan()["gain"]["expected"] / 10)
    with pytest.raises(UsageError, match="have a value"):
        plan(extra=extra, target_return=1)


def test_unscored_conversions_hold_everything_and_say_what_to_do():
    channels = {"a": channel(10, 1), "(unscored)": channel(0, 0, conversions=50)}
    figures(channels["a"])["roas"] = None
    result = plan_budget(summary_of(channels))
    assert "days since it was pushed" in result["notes"][0]
    assert column(result, "roas") == {"a": None}


def test_the_papers_rule_shows_no_return_of_zero_for_what_it_cannot_see():
    unseen = {"spend": 5, "models": {"incremental": {"roas": None}}}
    result = plan(rule="proportional", extra={"tv": unseen})
    assert column(result, "roas") == {"good": 3, "poor": 0.5, "tv": None}
    assert "cannot judge them" in result["notes"][0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"total": bad}, "below a trillion") for bad in (-1, float("nan"), 1e12, "5")),
        ({"total": 0.001}, "above 0"),
        ({"total": 999}, "take 1,000.00, more than the total"),
        ({"caps": {"good": 1, "poor": 2}}, "leave 1,997.00 of the total unspent"),
        ({"floors": {"good": 3001}}, "floors add up to more"),
        ({"floors": {"good": 2}, "caps": {"good": 1}}, "above its cap"),
        ({"max_change": -1}, "--max-change"),
        ({"margin": 0}, "margin"),
        ({"target_return": "even"}, "--target-return"),
        ({"rule": "best"}, "use 'curves'"),
    ],
)
def test_what_cannot_be_planned(options, message):
    with pytest.raises(UsageError, match=message):
        plan(extra={"tv": channel(1000, 1, flat_fee=True)}, **options)


def test_a_baseline_that_rounding_left_below_zero_is_read():
    assert plan(extra={"(baseline)": channel(0, 0, value=-1e-12)}) == plan()


def test_days_need_a_summary_that_has_them():
    with pytest.raises(UsageError, match="how many days"):
        plan_budget(summary_of({"a": channel(1, 1)}, days=None), days=7)
    with pytest.raises(TouchlineError, match="not a summary"):
        plan_budget({"days": 7})


def test_five_thousand_channels_take_seconds():
    rng = np.random.default_rng(0)
    channels = {
        f"c{at}": channel(*each)
        for at, each in enumerate(rng.uniform((1, 0.1, 0.2), (1e6, 4, 1), (5000, 3)).tolist())
    }
    start = time.process_time()
    result = plan_budget(summary_of(channels), 2_000_000_000.01)
    assert time.process_time() - start < 5
    assert sum(round(each * 100) for each in column(result).values()) == 200_000_000_001


@pytest.mark.parametrize(("margin", "is_told"), [(0.2, True), (1, False)])
def test_a_raise_below_break_even_is_pointed_out(margin, is_told):
    assert any("--target-return" in note for note in plan(margin=margin)["notes"]) == is_told
