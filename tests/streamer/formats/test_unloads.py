"""Exports as warehouses write them, and as a source in touchline.toml describes them."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

from scripts.tracked_shop import Hit, ga4, segment, shop, snowplow_json, snowplow_tsv
from tests.streamer.formats.test_converter import convert
from tests.streamer.formats.test_replay import AD, ORDER, WRITERS, credit, outcome
from touchline.models.errors import UsageError
from touchline.streamer.events.event import Rejected
from touchline.streamer.formats.converter import Converter
from touchline.streamer.settings import Settings


def as_text(record):
    return {
        name.upper(): json.dumps(cell) if isinstance(cell, dict | list) else cell
        for name, cell in record.items()
    }


def flattened(record, start=""):
    row = {}
    for name, cell in record.items():
        if name == "event_params":
            row |= {each["key"]: next(iter(each["value"].values())) for each in cell}
        elif isinstance(cell, dict):
            row |= flattened(cell, "" if name == "properties" else f"{start}{name}_")
        else:
            row[start + name] = cell
    return row


def save(rows, name):
    if name.endswith("jsonl"):
        Path(name).write_text("\n".join(map(json.dumps, rows)))
    elif name.endswith("parquet"):
        pl.DataFrame(rows, infer_schema_length=None).write_parquet(name)
    else:
        with Path(name).open("w", newline="") as file:
            headers = list({header: None for row in rows for header in row})
            writer = csv.DictWriter(file, headers, delimiter="\t" if "tsv" in name else ",")
            writer.writeheader()
            writer.writerows(rows)


def described(format_, **source):
    sources = {"web": {"files": "export", "format": format_, **source}}
    return Converter(Settings(sources=sources).reading("web"))


@pytest.mark.parametrize(
    ("write", "unloaded"),
    [
        (segment, as_text),
        (snowplow_json, as_text),
        (ga4, as_text),
        (segment, flattened),
        (ga4, flattened),
    ],
)
def test_an_unload_gives_what_the_export_does(touchline, write, unloaded):
    records, flags = list(map(write, shop(15)[0])), ("--format", WRITERS[write], "--json")
    Path("export").write_bytes(b"\n".join(records))
    expected = outcome(touchline("replay", "export", *flags).json())
    names = ["a.csv", "a.tsv", "a.parquet"] + ["a.jsonl"] * (unloaded is as_text)
    for name in names:
        save([unloaded(json.loads(record)) for record in records], name)
        summary = touchline("replay", name, *flags).json()
        assert (outcome(summary), summary["events"]["rejected"]) == (expected, 0), name


def test_segment_s_tables_need_no_type(touchline):
    Path("pages.csv").write_text(
        "id,anonymous_id,timestamp,context_page_url\n"
        "1,a,2026-03-01 10:00:00 UTC,https://shop.example/?gclid=1\n"
    )
    Path("users.csv").write_text("id,anonymous_id,user_id,timestamp\n2,a,7.0,2026-03-01 10:01\n")
    Path("orders.csv").write_text(
        "id;user_id;anonymous_id;timestamp;event;order_id;revenue\n"
        "3;7;\\N;2026-03-01 10:02;order_completed;A;12,50\n4;7\n"
    )
    files = ("pages.csv", "users.csv", "orders.csv")
    summary = touchline("replay", *files, "--format", "segment", "--json").json()
    assert (credit(summary), summary["events"]["rejected"]) == ({"Paid Search": 12.5}, 1)


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet"])
def test_a_map_renames_an_unload_s_columns(touchline, name):
    rows = [as_text(json.loads(snowplow_json(hit))) for hit in (AD, ORDER)]
    for row in rows:
        row["Cookie"], row["DOMAIN_USERID"] = row["DOMAIN_USERID"], row["EVENT_ID"]
    save(rows, name)
    flags = ("--format", "snowplow", "--map", "domain_userid=Cookie", "--json")
    assert credit(touchline("replay", name, *flags).json()) == {"Paid Search": 100}


@pytest.mark.parametrize(
    ("write", "name"),
    [(segment, "product_viewed"), (snowplow_tsv, "Product View"), (ga4, "VIEW-ITEM")],
)
def test_a_source_says_what_its_event_names_mean(write, name):
    def events(meaning, hit=Hit("other"), **source):  # noqa: B008
        return described(WRITERS[write], events={name: meaning}, **source).convert(write(hit))

    (lead,) = events("conversion", constants={"value": 5, "currency": "EUR"})
    assert (lead.type, lead.value, lead.currency) == ("conversion", "5", "EUR")
    (shown,) = events("impression", constants={"channel": "Display"})
    assert (shown.type, shown.channel) == ("impression", "Display")
    assert [event.type for event in events("click")] == ["click"]
    assert [event.type for event in events("click", ORDER)] == ["conversion"]
    assert events("skip", Hit("other", user="ann")) == []


@pytest.mark.parametrize(
    ("write", "field"),
    [
        (segment, "context.page.url"),
        (segment, "CONTEXT_PAGE_URL"),
        (snowplow_tsv, "page_url"),
        (ga4, "event_params.page_location"),
    ],
)
def test_keep_and_drop_choose_records_and_the_rest_are_counted_by_name(write, field):
    converter = described(WRITERS[write], keep={field: "https:*"}, drop={field: "*staging*"})
    hits = [replace(AD, url="https://staging.example/"), replace(AD, url="x"), AD, AD]
    assert [len(converter.convert(write(hit))) for hit in hits] == [0, 0, 1, 0]
    page = "page" if write is segment else "page_view"
    assert converter.skipped == {"(not kept)": 2, page: 1}


def test_a_constant_that_nothing_reads_is_named():
    with pytest.raises(UsageError, match=r"sources\.web\.constants: nothing is named 'valeu'"):
        described("ga4", constants={"valeu": 1})


def test_a_batch_is_its_messages():
    batch = b'{"batch":[%s]}' % b",".join(map(segment, (AD, Hit("other"), ORDER)))
    assert [event.type for event in described("segment").convert(batch)] == ["click", "conversion"]
    assert len(described("segment", drop={"type": "page"}).convert(batch)) == 1
    with pytest.raises(Rejected):
        described("segment").convert(b'{"batch":[' * 400 + b"]}" * 400)


def test_a_rejected_record_does_not_hide_its_link():
    converter, order = described("segment"), replace(ORDER, user="ann")
    with pytest.raises(Rejected):
        converter.convert(segment(replace(order, value=-1)))
    assert [event.type for event in converter.convert(segment(order))] == ["identify", "conversion"]


@pytest.mark.parametrize("guest", [0, "0", -1, "00000000-0000-0000-0000-000000000000"])
def test_a_guest_s_id_links_nobody_but_an_order_may_have_it(guest):
    (order,) = convert(segment, replace(ORDER, order="0"), userId=guest)
    assert (order.user_id, order.order_id) == ("device-1", "0")
