"""Files as people save them give the events of a clean file, or a message naming the cause."""

from datetime import UTC, date, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from touchline.models.errors import TouchlineError
from touchline.offline.history.loading import open_history
from touchline.offline.tables import delimited, opening
from touchline.streamer.events.decoding import Decoder
from touchline.streamer.events.event import CLICK, CONVERSION, Event, pack_features
from touchline.streamer.events.times import format_time
from touchline.streamer.settings import Settings

CLEAN = (
    "event_id,user_id,type,timestamp,channel,cost,value,device\n"
    "1,007,click,2026-03-01T09:30:00Z,NA,0.42,,télé\n"
    "2,007,conversion,2026-03-14T00:00:00Z,,,1259.9,\n"
)
EVENTS = [
    (
        "007",
        Event(
            1772357400_000000, CLICK, "1", 420_000, "NA", features=pack_features({"device": "télé"})
        ),
    ),
    ("007", Event(1773446400_000000, CONVERSION, "2", 1_259_900_000)),
]


@pytest.fixture
def read(tmp_path):
    def read(content, **settings):
        path, settings = tmp_path / "events", Settings(**settings)
        if isinstance(content, dict):
            row = {"user_id": "u", "type": "click", "timestamp": 1, "channel": "a"}
            pl.DataFrame(row | content).write_parquet(path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        with open_history([path], settings) as history:
            records = [record for rows in history.batches(9) for record in rows.records]
        return [Decoder(settings).decode(record) for record in records]

    return read


def times(*cells):
    return "user_id;type;timestamp\n" + "".join(f"u;conversion;{cell}\n" for cell in cells)


def values(*cells, delimiter=";"):
    rows = "".join(f'u;conversion;{at};"{cell}"\n' for at, cell in enumerate(cells))
    return ("user_id;type;timestamp;value\n" + rows).replace(";", delimiter)


SAVED = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "excel unicode": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "title": 'Export, "March\n\n' + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,,,\n  \n"),
    "headers": CLEAN.replace("user_id", " User ID").replace("device", "features.Device"),
    "padded": CLEAN.replace(",", " , "),
    "pandas ids": CLEAN.replace("\n1,", "\n1.0,"),
    "r gaps": CLEAN.replace("0.42,,", "0.42,NA,"),
    "json features": CLEAN.replace("device", "features").replace("télé", '"{""device"":""télé""}"'),
}


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize("tiny_pieces", [False, True])
@pytest.mark.parametrize("as_if_long", [False, True])
def test_saved_forms_read_as_the_clean_one(read, monkeypatch, form, tiny_pieces, as_if_long):
    if as_if_long:
        monkeypatch.setattr(delimited, "_SHORT_TEXT", 1)
    if tiny_pieces:
        monkeypatch.setattr(opening, "_BLOCK_BYTES", 7)
        monkeypatch.setattr(delimited, "_CHUNK_ROWS", 1)
    assert read(SAVED[form], features="device") == EVENTS


def test_a_named_encoding(read):
    assert read(CLEAN.encode("cp1252"), features="device", encoding="windows-1252") == EVENTS


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("2026/03/04 9:30", "2026-03-04T09:30:00Z"),
        ("04.03.2026 09:30:05,5", "2026-03-04T09:30:05.500000Z"),
        ("14/03/2026", "2026-03-14T00:00:00Z"),
        ("3/14/26 12:05 AM", "2026-03-14T00:05:00Z"),
        ("March 4th, 2026 at 12:05 pm", "2026-03-04T12:05:00Z"),
        ("Wed, 04 Mar 2026 09:30:00 +0100", "2026-03-04T08:30:00Z"),
        ("2026-03-04 09:30:00.25 UTC", "2026-03-04T09:30:00.250000Z"),
        ("2026-03-04 09:30:00+02", "2026-03-04T07:30:00Z"),
        ("4-Mar-26", "2026-03-04T00:00:00Z"),
        ("1772616600000", "2026-03-04T09:30:00Z"),
    ],
)
def test_date_spellings(read, cell, expected):
    assert format_time(read(times(cell))[0][1].time) == expected


@pytest.mark.parametrize(
    ("others", "order", "month"),
    [
        ([], "dmy", "04"),
        ([], "mdy", "03"),
        (["25/12/2026"], None, "04"),
        (["12/25/26"], None, "03"),
    ],
)
def test_the_setting_or_another_row_settles_the_date_order(read, others, order, month):
    first = read(times("03/04/2026", *others), date_order=order)[0][1]
    assert format_time(first.time)[5:7] == month


@pytest.mark.parametrize(
    ("content", "mark", "expected"),
    [
        (values("1.234,50", "1 234,5", "7"), None, [1234.5, 1234.5, 7]),
        (values("1.234", "0,5"), None, [1234, 0.5]),
        (values("1.234"), "point", [1.234]),
        (values("1.234"), "comma", [1234]),
        (values("1.234", "1e-3", delimiter=","), None, [1.234, 0.001]),
        (values("$1,234.50", "1,234", delimiter=","), None, [1234.5, 1234]),
    ],
)
def test_amount_spellings(read, content, mark, expected):
    assert [event.amount / 1e6 for _, event in read(content, decimal_mark=mark)] == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (times("2026-01-01", "03/04/2026"), "line 3: timestamp is '03/04/2026'.*--date-order"),
        (times("25/12/2026", "12/25/2026", "03/04/2026"), "line 4.*--date-order"),
        (times("26-03-01"), "timestamp is '26-03-01'"),
        (times("2026-03-04 09:30 PST"), "timestamp is"),
        (times("1,77262E+12"), "spreadsheet has rounded"),
        (values("1.234"), "line 2: value is '1.234'.*--decimal-mark"),
        (values("1,234", delimiter=","), "--decimal-mark"),
        (values("€5"), "value is '€5'"),
        (CLEAN.replace("007", "1.23457E+15"), "user_id.*spreadsheet has rounded"),
        ({"user_id": [2.0**60]}, "user_id was saved as floats"),
        ({"cost": [float("inf")]}, "cost is 'inf'"),
        ({"channel": [["a"]]}, "channel holds List"),
    ],
)
def test_what_cannot_be_read_safely_is_refused(read, content, cause):
    with pytest.raises(TouchlineError, match=cause):
        read(content)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        (datetime(2026, 3, 4, 9, 30), "2026-03-04T08:30:00Z"),
        (datetime(2026, 3, 4, 9, 30, tzinfo=ZoneInfo("Asia/Tokyo")), "2026-03-04T00:30:00Z"),
        (datetime(1970, 1, 2, 0, 0, 0, 7, UTC), "1970-01-02T00:00:00.000007Z"),
        (date(2026, 3, 4), "2026-03-03T23:00:00Z"),
        (1772616600.5, "2026-03-04T09:30:00.500000Z"),
    ],
)
def test_parquet_times(read, cell, expected):
    [(_, event)] = read({"timestamp": [cell]}, timezone="Europe/Paris")
    assert format_time(event.time) == expected


def test_parquet_types(read):
    columns = {
        "user_id": [7.0, 123456789012345.0],
        "impression_id": [12.0, float("nan")],
        "cost": [Decimal("1.234"), None],
        "features": [{"size": 3.0, "new": True}, None],
    }
    (user, first), (other, second) = read(columns, features="size,new")
    assert (user, other) == ("7", "123456789012345")
    assert (first.refers_to, second.refers_to, first.amount) == ("12", "", 1_234_000)
    assert (first.features, second.features) == (pack_features({"size": "3", "new": "true"}), "")


def test_a_row_far_below_settles_the_date_order_however_wide_the_rows(read, monkeypatch):
    monkeypatch.setattr(opening, "_BLOCK_BYTES", 100_000)
    rows = [f"u,click,{day}/04/2026,a,{'p' * 400}" for day in ["03"] * 2000 + ["25"]]
    assert len(read("\n".join(["user_id,type,timestamp,channel,url", *rows]))) == len(rows)
