"""Other people's column names and layouts, in each kind of file, and workbooks."""

import json
import zipfile
from datetime import date, datetime

import polars as pl
import pytest
import xlsxwriter

from tests.offline.history.test_history import load
from touchline.models.errors import TouchlineError, UsageError
from touchline.offline.readers.path_table import read_path_table
from touchline.offline.tables import workbook_limits as unpacking
from touchline.streamer.events.decoding import Decoder
from touchline.streamer.events.event import CLICK, CONVERSION, IMPRESSION, unpack_features
from touchline.streamer.events.times import format_time
from touchline.streamer.settings import Settings

THEIRS = {
    "cookie": ["007", "007", "b"],
    "time": [1, 2, 3],
    "interaction": ["impression", "conversion", "impression"],
    "conversion": [0, 1, 1],
    "conversion_value": [0.0, 6.5, 2.0],
    "channel": ["NA", "tv", "tv"],
    "platform": ["ios", "web", "web"],
}
NAMES = {"user_id": "cookie", "timestamp": "Time", "value": "conversion_value"}
TYPED, FLAGGED = NAMES | {"type": "interaction"}, NAMES | {"conversion": "conversion"}
HEADER = ["User ID", "Type", "Timestamp", "Channel", "Cost"]
ROW = ["u", "click", 1, "a", 1]


def events(path, **settings):
    settings = Settings(**settings)
    return [Decoder(settings).decode(row[0]) for row in load(path, settings=settings)[1]]


def brief(found):
    return [(user, e.kind, e.time // 10**6, e.channel, e.amount / 1e6) for user, e in found]


@pytest.fixture(params=["csv", "excel", "parquet", "ndjson"])
def save(request, tmp_path):
    def save(columns):
        with (tmp_path / "events").open("wb") as file:
            getattr(pl.DataFrame(columns), f"write_{request.param}")(file)
        return tmp_path / "events"

    return save


@pytest.mark.parametrize(
    ("column_map", "seen"), [(TYPED | FLAGGED, IMPRESSION), (FLAGGED, CLICK)], ids=["typed", "bare"]
)
def test_a_flagged_row_is_its_touch_and_then_one_conversion(save, column_map, seen):
    assert brief(events(save(THEIRS), column_map=column_map)) == [
        ("007", seen, 1, "NA", 0),
        ("007", CLICK, 2, "tv", 0),
        ("007", CONVERSION, 2, "", 6.5),
        ("b", seen, 3, "tv", 0),
        ("b", CONVERSION, 3, "", 2),
    ]


def test_mapped_types_and_features(save):
    found = events(save(THEIRS), column_map=TYPED | {"device": "platform"}, features="device")
    assert [event.kind for _, event in found] == [IMPRESSION, CONVERSION, IMPRESSION]
    assert unpack_features(found[0][1].features) == {"device": "ios"}


def test_the_two_events_of_a_row_have_different_ids(save):
    path = save(THEIRS | {"event_id": [1, 2, 3], "conversion": [False, True, True]})
    found = events(path, column_map=TYPED | FLAGGED)
    assert [event.id for _, event in found] == ["1", "2:touch", "2", "3", "3:conversion"]


def test_conversions_are_never_dropped_silently(save):
    touches = {"user_id": "u", "type": "click", "timestamp": [1, 2], "channel": ["a", None]}
    for column_map in ({}, {"campaign": "channel"}):
        with pytest.raises(TouchlineError, match="--map conversion=converted"):
            events(save(touches | {"converted": [0, 1]}), column_map=column_map)
    settings = Settings(column_map={"conversion": "converted"})
    history, rows = load(save(touches | {"converted": [2, 1]}), settings=settings)
    assert "conversion is '2'" in history.first_problem
    assert [json.loads(row[0])["type"] for row in rows[1:]] == ["conversion"]


def test_a_wrong_map_is_named(save):
    with pytest.raises(TouchlineError, match=r"'revenue' \(for value\); its columns are 'cookie'"):
        events(save(THEIRS), column_map=TYPED | {"value": "revenue"})
    with pytest.raises(UsageError, match="nothing is named 'cookie'"):
        events(save(THEIRS), column_map={"cookie": "user_id"})


def test_the_ids_of_links_and_refunds_reach_the_record(save):
    row = {"user_id": "u", "type": "conversion", "timestamp": 1}
    record = load(save(row | {"anonymous_id": "007", "conversion_id": "o7"}))[1][0][0]
    assert json.loads(record).items() >= {"anonymous_id": "007", "conversion_id": "o7"}.items()


@pytest.fixture
def book(tmp_path):
    def book(**sheets):
        path = tmp_path / "book.xlsx"
        with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as workbook:
            for name, rows in sheets.items():
                sheet = workbook.add_worksheet(name)
                for line, row in enumerate(rows):
                    for place, cell in enumerate(row, 1):
                        if cell == "#REF!":
                            sheet.write_formula(line, place, "=A1", None, cell)
                        else:
                            sheet.write(line, place, cell)
        return path

    return book


def test_a_workbook_with_real_cells_below_a_title(book):
    rows = [
        [123456789012345, "click", datetime(2026, 3, 4, 9, 30), "NA", 1.234],
        [],
        ["007", "click", date(2026, 3, 5), 7, "1.234,5"],
        ["u", "click", "25/03/2026", "a", "1.234"],
    ]
    path = book(Notes=[["See the next sheet"]], Empty=[], Data=[[], ["March"], HEADER, *rows])
    assert [(user, format_time(e.time), e.channel, e.amount) for user, e in events(path)] == [
        ("123456789012345", "2026-03-04T09:30:00Z", "NA", 1_234_000),
        ("007", "2026-03-05T00:00:00Z", "7", 1_234_500_000),
        ("u", "2026-03-25T00:00:00Z", "a", 1_234_000_000),
    ]
    assert [row[3]["line"] for row in load(path)[1]] == [4, 6, 7]


def test_two_sheets_that_fit_need_a_choice(book):
    path = book(March=[HEADER, ROW], April=[HEADER, ROW, ["v", *ROW[1:]]])
    with pytest.raises(TouchlineError, match="'March', 'April'; choose with --sheet"):
        events(path)
    with pytest.raises(TouchlineError, match=r"no sheet named 'May'.*'March'"):
        events(path, sheet="May")
    assert len(events(path, sheet="april")) == 2


def test_a_workbook_keeps_every_digit_of_a_weight(book):
    path = book(Paths=[["path", "total_conversions"], ["a", 1 / 3], ["b", 1e-12]])
    assert read_path_table(path, Settings())["conversions"].to_list() == [1 / 3, 1e-12]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([HEADER, [1234567890123456, *ROW[1:]]], "line 2: user_id.*every digit"),
        ([HEADER, ["u", "click", 46082.5, "a"]], "line 2: timestamp.*lost its format"),
        ([HEADER, [*ROW[:4], "#REF!"]], "line 2: cost is '#REF!'"),
        ([HEADER, ROW, *[[]] * 9999, [None] * 9999 + ["stray"]], "over 30,000,000 cells"),
        ([], "no column named user_id"),
    ],
)
def test_a_sheet_that_cannot_be_read_safely_is_refused(book, rows, cause):
    with pytest.raises(TouchlineError, match=cause):
        events(book(Data=rows))


def test_a_zip_bomb_is_refused(book, monkeypatch):
    monkeypatch.setattr(unpacking, "_MOST_BYTES", 2**20)
    path = book(Data=[HEADER, ROW])
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/filler.xml", bytes(2**20))
    with pytest.raises(TouchlineError, match="unpacks to over 1 MiB"):
        events(path)
