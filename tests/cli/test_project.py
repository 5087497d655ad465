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


REFUNDS = """
[sources.refunds]
files = "back*.csv"
columns = { order_id = "Order", timestamp = "Date", value = "Amount" }
constants = { type = "Refund" }
"""


@pytest.mark.parametrize(
    ("files", "more", "value"),
    [
        (["3,20 3,20"], "", 80),  # repeated on each line item
        (["3,20 4,20"], "", 60),
        (["3,-20 4,-5"], "", 75),
        (["3,20 3,20 4,5"], 'line_items = "add"', 55),
        (["3,20 3,5"], "", "line 3: value is '5'.*line_items"),
        (["3,20", "3,20 4,5"], "", 75),
        (["3,20", "3,30"], "", "back1.csv and another file of sources.refunds.*order 1"),
    ],
)
def test_a_refund_counts_once(touchline, files, more, value):
    tables = {
        f"back{at}": "Order,Date,Amount\n" + "".join(f"1,2026-03-0{r}\n" for r in rows.split())
        for at, rows in enumerate(files)
    }
    orders = "Order,Amount,Date\n1,100,2026-03-02\n"
    project(ORDERS + REFUNDS + more, touches=TOUCHES, orders=orders, **tables)
    result = touchline("replay", "--json")
    if isinstance(value, str):
        assert result.code == 1 and re.search(value, result.err)
    else:
        assert result.json()["value"] == value


@pytest.mark.parametrize(
    ("table", "written", "meant"),
    [
        ("Amount (EUR)\n1,2026-03-02,30", '"Amount"', '"Amount (EUR)"'),
        ("Amount,Order Currency\n1,2026-03-02,30,EUR", "", ""),
        ("Amount\n1,2026-03-02,€30", '"conversion"', '"conversion", currency = "EUR"'),
    ],
)
def test_a_shops_currency_is_read(touchline, table, written, meant):
    settings = "rates = { EUR = 2 }" + ORDERS.replace(written, meant)
    project(settings, touches=TOUCHES, orders=f"Order,Date,{table}\n")
    assert touchline("replay", "--json").json()["value"] == 60


def test_a_spreadsheets_serial_date_is_not_put_in_1970(touchline):
    project(ORDERS, touches=TOUCHES, orders="Order,Amount,Date\n1,30,46095.41\n")
    assert "line 2: timestamp is '46095.41': it looks like a date" in touchline("replay").err


def test_a_column_that_is_only_called_priority_is_ignored(touchline):
    project("", log="user_id,type,timestamp,channel,priority\nana,click,2026-03-01,email,high\n")
    assert touchline("replay", "log.csv", "--json").json()["channels"]["email"]["touches"] == 1


def test_drop_knows_a_whole_number_as_pandas_saves_it(touchline):
    orders = "Order,Amount,Date,Shop\n1,30,2026-03-02,7.0\n2,5,2026-03-02,\n3,1,2026-03-02,7.05\n"
    project(ORDERS + "drop = { Shop = 7 }", touches=TOUCHES, orders=orders)
    assert touchline("replay", "--json").json()["value"] == 6


def test_a_shops_guests_are_not_one_customer(touchline):
    touches = "user_id,type,timestamp,channel\n0,click,2026-03-01,email\n"
    orders = "Order,Amount,Date,user_id\n1,30,2026-03-02,0\n2,5,2026-03-03,0\n"
    project(ORDERS, touches=touches, orders=orders)
    assert touchline("check", "--json").json()["orders_without_touch"]["amount"] == 2


def test_check_names_a_shops_orders_with_no_value_or_two(touchline):
    old = "Order,Amount,Date\n1,30,2026-03-02\n2,NaN,2026-03-02\n"
    new = "Order,Amount,Date\n1,35,2026-03-02\n"
    project(ORDERS.replace("orders.csv", "orders*"), touches=TOUCHES, orders=old, orders2=new)
    found = {each["code"]: each for each in touchline("check", "--json").json()["findings"]}
    assert found["values_differ"]["problem"].endswith("two values: '1'")
    assert found["orders_without_value"]["problem"].endswith("worth 0: '2'")


@pytest.mark.parametrize("name", ["platform", "account", "priority"])
@pytest.mark.parametrize("is_mapped", [False, True])
def test_a_feature_may_have_a_fields_name(touchline, name, is_mapped):
    header = "os" if is_mapped else name
    project("", log=f"user_id,type,timestamp,channel,{header}\nana,click,2026-03-01,email,ios\n")
    mapping = ["--map", f"{name}=os"] * is_mapped
    summary = touchline("replay", "log.csv", "--features", name, *mapping, "--json").json()
    assert summary["channels"]["email"]["touches"] == 1


def test_two_sources_may_not_count_one_row_of_spend(touchline):
    source = '[sources.{}]\nfiles = "ads.csv"\nformat = "spend"\nkeep = {{ channel = "{}" }}\n'
    ads = "day,channel,cost\n2026-03-01,TV,30\n2026-03-01,Radio,5\n"
    both = '[sources.log]\nfiles = "touches.csv"\n' + source.format("tv", "TV")
    project(both + source.format("rest", "Radio"), touches=TOUCHES, ads=ads)
    assert touchline("check", "--json").json()["spend"] == 35
    project(both + source.format("rest", "*"))
    assert "line 2 would count twice, in sources.tv and sources.rest" in touchline("check").err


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
        ('[sources.a]\nfiles = "*.csv"\nkeep = { Status = "x" }', "'Status', which `keep`"),
        ('[sources.a]\nfiles = "*.csv"\ncolumns = { value = "Sum" }', "sources.a.columns"),
    ],
)
def test_a_wrong_description_is_named(touchline, settings, cause):
    project(settings, touches=TOUCHES)
    result = touchline("replay")
    assert result.code and cause in result.err
