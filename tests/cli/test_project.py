"""Sources that touchline.toml describes, and what `check` says of them."""

import re
from pathlib import Path

import pytest

from tests.cli.quarter import write_quarter

TOUCHES = "user_id,type,timestamp,channel,campaign\nana,click,2026-03-01T09:00:00Z,email,\n"
ORDERS = """
[sources.touches]
files = "touches.csv"

[sources.orders]
files = "orders.csv"
columns = { order_id = "Order", timestamp = "Date", value = "Amount" }
constants = { type = "conversion" }
"""


def project(settings, **files):
    Path("touchline.toml").write_text(settings)
    for name, text in files.items():
        Path(f"{name}.csv").write_text(text)


def cents(amounts):
    return {name: round(100 * amount) for name, amount in amounts if amount}


def test_a_quarter_reconciles_to_the_cent(touchline, tmp_path):
    truth = write_quarter(tmp_path, seed=1)
    summary = touchline("replay", "--json").json()
    rows = summary["channels"].items()
    assert summary["conversions"] == truth.orders
    assert cents((name, row["spend"]) for name, row in rows) == truth.spend
    assert cents((n, row["models"]["last_touch"]["value"]) for n, row in rows) == truth.value

    check = touchline("check", "--json").json()
    site, orders, refunds, ads = check["sources"]
    assert (site["from"], site["to"], site["files"]) == ("2026-01-01", "2026-03-31", 4)
    assert site["orders"] == truth.orders - truth.untracked
    assert site["skipped"]["scroll"] > 0
    assert (orders["orders"], round(100 * orders["value"])) == (truth.orders, truth.booked)
    assert orders["read"] == len(Path("orders.csv").read_text().splitlines()) - 1 == refunds["read"]
    assert (orders["skipped"]["(not kept)"], ads["skipped"]) == (1, {"(total)": 5})
    assert round(100 * check["spend"]) == truth.spend.total()
    assert check["orders_without_touch"]["amount"] == truth.untracked
    assert check["spend_without_visits"]["share"] == 0
    assert check["paid_visits_without_spend"]["share"] == 0
    assert [each["code"] for each in check["findings"]] == ["orders_without_touch"]


@pytest.mark.parametrize(
    ("rows", "more", "value"),
    [
        ("1,30 1,30 2,5", "", 35),
        ("1,30 1, 2,5", "", 35),
        ("1,30 2,5 1,20.01", 'line_items = "add"', 55.01),
        ("1,30 2,5 1,20", 'line_items = "first"', 35),
        ("1,30 2,5 1,20", "", "line 4: value is '20'.*line_items"),
    ],
)
def test_an_orders_rows_are_one_conversion(touchline, rows, more, value):
    table = "Order,Amount,Date\n" + "".join(f"{row},2026-03-02\n" for row in rows.split())
    project(ORDERS + more, touches=TOUCHES, orders=table)
    result = touchline("replay", "--json")
    if isinstance(value, str):
        assert result.code == 1 and re.search(value, result.err)
    else:
        assert (result.json()["conversions"], result.json()["value"]) == (2, value)


def test_a_tables_event_names_are_read_by_their_meaning(touchline):
    project(
        '[sources.log]\nfiles = "log.csv"\ncolumns = { type = "Event" }\n'
        'events = { "Ad Seen" = "impression", bought = "conversion" }\nkeep = { Site = "uk*" }',
        log="user_id,Event,timestamp,channel,value,Site\na,ad_seen,1,tv,,UK\na,scroll,2,,,uk\n"
        "a,Bought,3,,7,uk-2\nb,bought,3,,9,fr\nb,order_placed,4,,9,uk\n",
    )
    check = touchline("check", "--json").json()
    (log,) = check["sources"]
    assert (log["read"], log["touches"], log["orders"], log["value"]) == (5, 1, 1, 7)
    assert log["skipped"] == {"scroll": 1, "order_placed": 1, "(not kept)": 1}
    assert "named like orders: 'order_placed'" in check["findings"][0]["problem"]


def test_check_names_what_has_no_counterpart_and_replay_the_worst(touchline):
    visits = [("Paid Search", "spring", 1), ("Paid Search", "sprng", 1), ("Paid Search", "", 2)]
    events = "user_id,type,timestamp,channel,campaign\nz,conversion,2026-03-02,,\nz,clik,1,,\n"
    events += "".join(f"u,click,2026-03-0{day},{channel},{name}\n" for channel, name, day in visits)
    spend = "day,channel,campaign,cost\n2026-03-01,Paid Search,spring,60\n2026-03-01,TV,,30\n"
    project("", events=events, spend=spend + "2026-03-01,Paid Search,autumn,10\n")
    files = "events.csv", "--spend", "spend.csv"
    findings = touchline("check", *files, "--json").json()["findings"]
    assert {each["code"]: round(each["share"], 2) for each in findings} == {
        "orders_without_touch": 1,
        "paid_visits_without_spend": 0.33,
        "visits_of_unknown_campaigns": 0.33,
        "spend_without_visits": 0.3,
        "rejected": 0.2,
        "spend_of_unseen_campaigns": 0.1,
    }
    assert "30% of spend is in channels with no visits: 'TV'" in touchline("check", *files).out
    assert "100% of orders have no touch" in touchline("replay", *files).err


def test_check_notices_orders_that_two_sources_name_differently(touchline):
    touches = "user_id,type,timestamp,channel,order_id\nana,click,2026-03-01,email,\n"
    touches += "ana,conversion,2026-03-02,,55012\n"
    project(ORDERS, touches=touches, orders="Order,Amount,Date\n#1,30,2026-03-02\n")
    worst = touchline("check", "--json").json()["findings"][0]
    assert "are in touches but not in orders: '55012'" in worst["problem"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("", "describe them as sources"),
        ('[sources.a]\nformat = "ga4"', "sources.a needs files or a topic"),
        ('[sources.a]\nfiles = "*.tsv"', "sources.a.files: no file matches '*.tsv'"),
        ('[sources.a]\nfile = "touches.csv"', "unknown setting 'sources.a.file'"),
        ('[sources.a]\nfiles = "*.csv"\nconstants = { chanel = "x" }', "named 'chanel'"),
        ('[sources.a]\nfiles = "*.csv"\nkeep = { Status = "x" }', "no column named 'Status'"),
        ('[sources.a]\nfiles = "*.csv"\ncolumns = { value = "Sum" }', "sources.a.columns"),
    ],
)
def test_a_wrong_description_is_named(touchline, settings, cause):
    project(settings, touches=TOUCHES)
    result = touchline("replay")
    assert result.code and cause in result.err
