"""The one estimate, on shops whose true effects are known."""

from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

from tests.models.incremental.shops import dataset, dataset_of, error, fit, fitted, shop
from touchline.models.checks import check_model
from touchline.models.errors import TouchlineError
from touchline.models.incremental.comparing import judge
from touchline.models.incremental.evidence import Experiment, KindRule
from touchline.models.incremental.model import Incremental
from touchline.models.journeys import DAY

pytestmark = pytest.mark.slow

FIRST_DAY = int(datetime(2026, 1, 1, tzinfo=UTC).timestamp()) // 86_400
IS_SPEND = pl.col("type") == "spend"


def held(channel, conversions, error=5, first=30, days=28, **more):
    return Experiment(
        channel, FIRST_DAY + first, FIRST_DAY + first + days - 1, conversions, error, **more
    )


def estimates(model):
    return model.effects.by_channel()


def width(estimate):
    return np.ptp(estimate["interval"])


def test_visits_and_spend_find_what_last_touch_cannot():
    found, truth, data = estimates(fitted()), shop().truth.channels, dataset()
    won = data.journeys.take(data.journeys.converted)
    closed_by_brand = won.channel.is_among(["Brand Search"])[won.last].sum()
    assert error(fitted(), shop().truth) < 0.5
    assert found["Brand Search"]["conversions"] < closed_by_brand / 4
    assert found["TV"]["conversions"] == pytest.approx(truth["TV"].conversions, rel=0.5)
    assert (found["TV"]["evidence"], found["Brand Search"]["evidence"]) == ("spend", "prior")
    assert found.keys() == truth.keys()  # and so no unpaid channel
    check_model(fitted(), data.journeys)


def test_kinds_are_told_from_behaviour_when_names_mean_nothing():
    masked = shop().anonymised()
    names = {effect: name for name, effect in masked.truth.channels.items()}
    found = estimates(fit(dataset_of(masked)))
    kinds = {name: found[names[effect]]["kind"] for name, effect in shop().truth.channels.items()}
    harvesting = {name for name, kind in kinds.items() if kind == "harvesting"}
    assert harvesting == {"Brand Search", "Retargeting", "Affiliates"}
    assert found.keys() == masked.truth.channels.keys()


def test_spend_that_never_varies_is_no_evidence():
    model = fitted("flat_spend")
    assert {each["evidence"] for each in estimates(model).values()} == {"prior"}
    assert [line.channel for line in model.effects.lines if line.has_flat_fee] == ["TV"]


def test_where_ads_cause_nothing_the_intervals_say_so():
    found = estimates(fitted("no_lift")).values()
    assert sum(each["interval"][0] == 0 for each in found) >= 6
    assert (
        sum(each["conversions"] for each in found) < dataset("no_lift").journeys.converted.sum() / 5
    )


def test_a_channels_campaigns_get_their_own_estimates():
    lines = fitted("harvesting").effects.by_line()
    search = {each["campaigns"][0]: each for each in lines if each["channel"] == "Paid Search"}
    assert search["brand_exact"]["kind"] == "harvesting"
    assert search["generic_categories"]["conversions"] > 2 * search["brand_exact"]["conversions"]


def test_spend_by_channel_alone_still_finds_its_campaigns():
    events = shop("harvesting").events
    cost = pl.col("cost").sum().over("channel", "timestamp", "type")
    events = events.with_columns(
        cost=pl.when(IS_SPEND).then(cost), campaign=pl.when(~IS_SPEND).then("campaign")
    )
    model = fit(dataset_of(shop("harvesting"), events))
    search = [line for line in model.effects.lines if line.channel == "Paid Search"]
    assert sorted(line.kind for line in search) == ["harvesting", "prospecting"]
    assert sum(line.loose_share for line in search) == pytest.approx(1)
    assert error(model, shop("harvesting").truth) < 0.6


def test_an_export_that_begins_late_is_no_pause():
    is_early = pl.col("timestamp") < datetime(2026, 2, 10, tzinfo=UTC)
    events = shop().events.filter(~(IS_SPEND & is_early & (pl.col("channel") == "Generic Search")))
    late, whole = (
        estimates(m)["Generic Search"] for m in (fit(dataset_of(shop(), events)), fitted())
    )
    assert whole["interval"][0] < late["conversions"] < whole["interval"][1]


def test_experiments_move_and_narrow_the_estimate():
    before = estimates(fitted())["Brand Search"]
    whole, part = (
        estimates(fit(dataset(), experiments=[test]))["Brand Search"]
        for test in (held("Brand Search", 120, 8), held("Brand Search", 30, 2, share=0.25))
    )
    assert whole["evidence"] == "experiment"
    assert whole["conversions"] == pytest.approx(120 * 120 / 28, rel=0.25)
    assert whole["conversions"] > 2 * before["conversions"]
    assert width(whole) < width(before)
    assert part["conversions"] == pytest.approx(whole["conversions"], rel=0.03)


def test_tests_that_disagree_leave_more_doubt_than_tests_that_agree():
    agreed, disputed = (
        estimates(fit(dataset(), experiments=[held("Paid Social", n, 5) for n in pair]))
        for pair in ((70, 72), (10, 132))
    )
    assert width(disputed["Paid Social"]) > 2 * width(agreed["Paid Social"])


def test_a_campaigns_test_binds_it_alone_and_a_useless_test_counts_for_nothing():
    tests = [
        held("Paid Social", 0, 2, campaign="prospecting_interests"),
        held("Affiliates", 5, 900),
    ]
    lines = {
        each["campaigns"][0]: each for each in fit(dataset(), experiments=tests).effects.by_line()
    }
    assert lines["prospecting_interests"]["evidence"] == "experiment"
    assert (
        lines["prospecting_interests"]["interval"][1]
        < 30
        < lines["prospecting_lookalikes"]["conversions"]
    )
    assert lines["coupon_sites"]["evidence"] == "prior"


@pytest.mark.parametrize(
    ("test", "message"),
    [
        (held("Paid Socal", 5), "'Paid Socal' is no channel .* nearest names are 'Paid Social'"),
        (held("TV", 5, campaign="spots"), "no campaign of 'TV'.*'national_spots'"),
        (
            held("TV", 5, first=100),
            "to 2026-05-08, but the history covers 2026-01-01 to 2026-04-30",
        ),
        (held("TV", 5, first=-1), "ran from 2025-12-31"),
        (held("Direct", 5), "taken to be unpaid"),
        (held("Paid Social", 90_000), "not their value"),
    ],
)
def test_a_test_that_does_not_fit_the_history_is_refused(test, message):
    with pytest.raises(TouchlineError, match=f"row 7: .*{message}"):
        fit(dataset(), experiments=[test._replace(place="row 7")])


def test_the_user_can_correct_a_kind():
    rules = [KindRule("brand *", "*", "prospecting"), KindRule("Affiliates", "coupon_*", "unpaid")]
    found = estimates(fit(dataset(), kinds=rules))
    assert found["Brand Search"]["kind"] == "prospecting"
    assert (
        found["Brand Search"]["conversions"]
        > 2 * estimates(fitted())["Brand Search"]["conversions"]
    )
    assert "Affiliates" not in found
    with pytest.raises(TouchlineError, match="nothing in the history has the channel 'Radio'"):
        fit(dataset(), kinds=[KindRule("Radio", "*", "awareness")])


@pytest.mark.parametrize("tick", [1, DAY // 4])
def test_an_offers_effect_outlasts_the_first_order_however_coarse_the_clock(tick):
    buyers = shop("frequent_buyers", users=2500, days=42)
    ticked = pl.col("timestamp").dt.truncate(f"{tick}us")
    model = fit(dataset_of(buyers, buyers.events.with_columns(ticked)))
    caused = sum(each.conversions for each in buyers.truth.channels.values())
    assert sum(e["conversions"] for e in estimates(model).values()) == pytest.approx(
        caused, rel=0.25
    )


def test_retraining_takes_better_evidence_and_keeps_it():
    history, plain = dataset().history, fitted()
    tested = fit(dataset(), experiments=shop().experiments)
    no_tv = fit(dataset_of(shop(), shop().events.filter(pl.col("channel").ne_missing("TV"))))
    assert not judge(plain, plain, history).replaced
    assert "was given an experiment" in judge(tested, plain, history).reason
    assert not judge(plain, tested, history).replaced
    assert "no estimate for 'TV'" in judge(plain, no_tv, history).reason

    stale = Incremental.restore(plain.saved())
    for at in stale.effects.lines.of_channel["TV"]:
        stale.effects.lines[at].unseen /= 20
    assert "contradicts the active one on 'TV'" in judge(plain, stale, history).reason
    assert judge(plain, Incremental(plain.timing, None, True), history).replaced


def test_sampling_the_journeys_that_did_not_convert_changes_little():
    data = dataset()
    kept = data.journeys.take(data.journeys.converted | (data.journeys.user % 2 == 0))
    sampled = fit(replace(data, journeys=kept, negative_rate=0.5))
    whole = sum(each["conversions"] for each in estimates(fitted()).values())
    assert sum(each["conversions"] for each in estimates(sampled).values()) == pytest.approx(
        whole, rel=0.2
    )
