import json

import polars as pl
import pytest
from typer.testing import CliRunner

from tests.credits import check_against_summary, check_credits, with_devices
from tests.histories import CASES, end_of, event, history, tangled_history, write_events
from tests.reference import RULES, Reference
from touchline.cli.main import app
from touchline.offline import api
from touchline.offline.tables.formulas import unescaped

MODEL = CASES / "format_1/model"


def replayed(events, *flags):
    write_events("events.jsonl", events)
    result = CliRunner().invoke(app, ["replay", "events.jsonl", "--out", "out", "--json", *flags])
    assert result.exit_code == 0, result.exception
    return json.loads(result.stdout)["channels"]


@pytest.mark.parametrize(("seed", "repeat_orders"), [(1, "unattributed"), (2, "share")])
def test_files_and_the_api_hold_every_order(monkeypatch, seed, repeat_orders):
    monkeypatch.setattr("touchline.offline.replay.feed_files._BYTES_AT_ONCE", 20_000)
    rules = {"max_touches": 3, "repeat_orders": repeat_orders}
    for name, value in (rules | {"features": "device,status"}).items():
        monkeypatch.setenv(f"TOUCHLINE_{name}", str(value))
    events = with_devices(tangled_history(seed, 60))
    reference = Reference(events, until=end_of(events), **rules)
    channels = replayed(events, "--tables", "parquet")
    table = pl.read_parquet("out/credits.parquet")
    check_credits(table.to_dicts(), reference)
    check_against_summary(table.to_dicts(), channels, RULES)
    assert table["truncated"].any() and table["shares_touches"].any() == (repeat_orders == "share")

    replayed(events)
    text = pl.read_csv("out/credits.csv", schema=table.schema)
    assert "'=1" in text["feature_device"].str.join().item()
    assert text.with_columns(unescaped(text["feature_device"])).equals(table)

    scored = api.score("events.jsonl", features=["device", "status"], **rules)
    won = scored.filter(status="converted").rename({name: f"credit_{name}" for name in RULES})
    assert won.select(table.columns).sort(pl.all()).equals(table.sort(pl.all()))
    others = scored.filter(pl.col("status") != "converted")
    assert set(others.select("user_id", "status", "event_id", "feature_device").rows()) == {
        (j.user, j.status, touch["event_id"], (touch["features"] or {}).get("device"))
        for j in reference.journeys
        for touch in j.touches
        if not j.conversion
    }


def test_what_no_touch_gets_is_where_the_summary_has_it(monkeypatch):
    monkeypatch.setenv("TOUCHLINE_VIEW_LOOKBACK", "1h")
    monkeypatch.setenv("TOUCHLINE_REPEAT_ORDERS", "share")
    channels = replayed(history(3, 60), "--model", str(MODEL), "--tables", "parquet")
    table = pl.read_parquet("out/credits.parquet")
    check_against_summary(table.to_dicts(), channels, (*RULES, "darnn", "incremental"))
    assert {"(baseline)", "(unattributed)"} <= set(table["channel"])


def test_a_history_with_no_order_has_the_columns():
    replayed([event("a", 0, "tv")])
    assert pl.read_csv("out/credits.csv").select("order_id", "value_linear").is_empty()
