import re
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

from tests.cli.test_views import EVENTS
from tests.histories import event
from tests.streamer.totals.test_daily import check_daily
from tests.views import check_view, recomputed
from touchline.models.errors import TouchlineError, UsageError
from touchline.offline import api
from touchline.offline.arguments import in_arguments

TABLE = pl.DataFrame({"path": ["a > b"], "total_conversions": [2], "total_null": [1]})


def test_the_manuals_examples():
    manual = (Path(__file__).parents[2] / "docs/python.md").read_text(encoding="utf-8")
    examples, names = re.findall(r"```python\n(.*?)```", manual, re.DOTALL), {}
    for example in examples:
        exec(example, names)
    assert names["touches"]["conversion_probability"].is_between(0, 1).all()


def test_frames_come_back_in_the_kind_that_was_given():
    assert isinstance(api.paths(TABLE).transitions, pl.DataFrame)
    events = pd.DataFrame(
        {
            "cookie": [7, 7],
            "type": ["click", "conversion"],
            "timestamp": pd.to_datetime(["2026-01-01", "2026-01-02"]),
            "channel": ["tv", None],
            "value": [None, 9.5],
        }
    )
    table = api.replay(events, column_map={"user_id": "cookie"}).paths
    assert table.to_numpy().tolist() == [["tv", 1, 9.5, 0]]


@pytest.mark.parametrize(
    "wrong",
    [{"order": 5}, {"models": ["darnn"]}, {"spend": {"a": -1}}, {"drop": "c"}, {"ordre": 2}],
)
def test_mistakes_are_refused(wrong):
    with pytest.raises(UsageError):
        api.paths(TABLE, **wrong)


def test_untidy_pandas_frames():
    table = pd.DataFrame({"path": ["1 > 2", 1], "total_conversions": [2, 1], "note": [1, "x"]})
    result = api.paths(
        table.set_index("path"), spend=pd.Series({1: 4.0}), markov_order=2, models="all"
    )
    assert result.summary["markov_order"] == 2
    assert result.summary["channels"]["1"]["models"]["linear"]["cpa"] == 2
    times = pd.to_datetime(["2026-01-01T05:30:00+05:30"])
    events = pd.DataFrame({"user_id": ["u"], "type": "click", "channel": "tv", "timestamp": times})
    assert api.score(events)["timestamp"][0] == pd.Timestamp("2026-01-01", tz="UTC")


def test_saving_never_replaces_the_input():
    TABLE.write_csv("paths.csv")
    with pytest.raises(UsageError, match="would replace"):
        api.paths("paths.csv").save(".")


def test_replay_takes_several_frames_and_every_view():
    frame = pl.DataFrame(EVENTS, infer_schema_length=None)
    halves, by = [frame[::2], frame[1::2]], ["month", "customer"]
    view = {"conversion": "trial", "credit_day": "touch", "first_day": "2026-02-01"}
    result = api.replay(halves, by=by, last_day="2026-02-28", compare=True, **view)
    wanted = {"name": "trial", "on_touch_day": True, "first": "2026-02-01", "last": "2026-02-28"}
    check_view(result.summary, EVENTS, by, **wanted)
    rows = result.breakdown.filter(pl.col("value") > 0).select("channel", *by, "model", "value")
    figures = recomputed(EVENTS, by, **wanted)
    assert rows.height
    assert all(row[-1] == pytest.approx(figures[*row[:-1], "value"]) for row in rows.rows())
    january = recomputed(EVENTS, **wanted | {"first": "2026-01-01", "last": "2026-01-31"})
    tv = result.channels.filter(channel="tv", model="linear")
    assert tv["previous_value"].item() == pytest.approx(january["tv", "linear", "value"])
    check_daily(api.replay(halves).daily, EVENTS)
    assert api.replay(frame, default_conversion="trial").summary["conversion"] == "trial"


def test_check_and_paths_take_spend_as_frames():
    spend = pl.DataFrame({"day": ["2026-01-09"], "cost": [40.0]})
    found = api.check(pl.DataFrame(EVENTS, infer_schema_length=None), spend=[("radio", spend)])
    assert found["spend"] == pytest.approx(40 + sum(each.get("cost", 0) for each in EVENTS))
    assert found["spend_without_visits"]["share"] > 0
    spend = pd.DataFrame({"channel": ["a"], "cost": [6.0]})
    result = api.paths([TABLE, TABLE], spend=spend)
    assert result.summary["channels"]["a"]["models"]["linear"]["cpa"] == 3


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        ({"first_day": "2026-02-01", "last_day": "2026-01-01"}, "`first_day` is after `last_day`"),
        ({"first_day": "March"}, "first_day is 'March'"),
        ({"compare": True}, "`compare` needs `first_day`"),
        ({"credit_day": "click"}, "`credit_day` is 'click'"),
        ({"conversion": "--top"}, "named '--top'; `conversion` may be purchase"),
        ({"spend": pl.DataFrame({"cost": [1]})}, "or name its column with column_map='spend."),
    ],
)
def test_errors_name_arguments(wrong, said):
    events = pl.DataFrame([{"user_id": "u", "type": "conversion", "timestamp": "2026-01-01"}])
    with pytest.raises(TouchlineError, match=re.escape(said)):
        api.replay(events, **wrong)


def test_a_flags_value_goes_with_it_and_other_commands_keep_their_flags():
    text = "--date-order dmy or --spend TV=a.csv, --processes 1, --sep '|'; see `train --out`"
    assert in_arguments(text, ["spend", "sep"]) == (
        "date_order='dmy' or spend=[('TV', 'a.csv')], processes=1, sep='|'; see `train --out`"
    )


def test_warnings_name_arguments(caplog):
    spend = pl.DataFrame({"date": ["2026-01-01"], "channel": ["radio"], "cost": [5]})
    api.replay(pl.DataFrame([event("c", 0, "tv")]), spend=spend)
    assert "otherwise, spend=[('CHANNEL', 'FILE')] renames it" in caplog.text


def test_score_chooses_a_name_and_lists_the_known_ones():
    events = [event("a", 0, "tv"), event("o", 1), event("s", 2, conversion_name="sign-up")]
    frame = pl.DataFrame(events, infer_schema_length=None)
    rows = api.score(frame, conversion="Sign-Up").select("conversion_id", "channel", "linear")
    assert rows.rows() == [("s", "tv", 1)]
    with pytest.raises(UsageError, match="`conversion` may be purchase, sign-up"):
        api.score(frame, conversion="signup")
