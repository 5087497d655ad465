"""Path tables in, and tables out."""

import csv
import random
import subprocess
import sys
from datetime import date

import polars as pl
import pytest

from touchline.models.errors import TouchlineError, UsageError
from touchline.offline.readers import path_checks
from touchline.offline.readers.path_table import read_path_table
from touchline.offline.tables.writing import write_table
from touchline.streamer.settings import Settings

HEADER = "path,total_conversions,total_conversion_value,total_null\n"
CLEAN = HEADER + "007 > NA,1.5,1259.9,3\n,2,20,0\nNA,0,,7\n"
ROWS = [("007 > NA", 1.5, 1259.9, 3), ("", 2, 20, 0), ("NA", 0, 0, 7)]


@pytest.fixture
def read(tmp_path):
    def read(source, **settings):
        if isinstance(source, str):
            (tmp_path / "paths.csv").write_text(source)
            source = tmp_path / "paths.csv"
        table = read_path_table(source, Settings(**settings))
        amounts = dict.fromkeys(["conversions", "value", "nulls"], pl.Float64)
        assert table.schema == pl.Schema({"path": pl.String} | amounts)
        return table.rows()

    return read


@pytest.mark.parametrize(
    "source",
    [
        CLEAN,
        "Paths\n\n" + CLEAN.replace(",", ";").replace(".", ",").replace("total_", "Total "),
        CLEAN + "Grand Total,3.5,1279.9,10\n",
        pl.read_csv(CLEAN.encode()),
        pl.read_csv(CLEAN.encode(), infer_schema=False),
        pl.read_csv(CLEAN.encode(), schema_overrides={"path": pl.Categorical}),
    ],
)
def test_every_form_gives_the_same_table(read, source):
    assert read(source) == ROWS


def test_other_names_and_optional_columns(read):
    column_map = {"path": "Journey", "total_conversions": "orders"}
    assert read("journey,orders\na,1\nTotal,2\n", column_map=column_map) == [
        ("a", 1, 0, 0),
        ("Total", 2, 0, 0),
    ]
    with pytest.raises(TouchlineError, match=r"'lost' \(for total_null\); its columns are 'path'"):
        read(CLEAN, column_map={"total_null": "lost"})
    with pytest.raises(UsageError, match="nothing is named 'route'"):
        read(CLEAN, column_map={"route": "path"})


@pytest.mark.parametrize("cell", ["NaN", "NA", "inf", "-1", "lots", ""])
@pytest.mark.parametrize("row", ["b,{},1,1", "b,1,{},1", "b,1,1,{}"])
def test_a_wrong_amount_names_its_line(read, row, cell):
    with pytest.raises(TouchlineError, match=f"line 4: total_.* is '?{cell or 'empty'}"):
        read(f"{HEADER}a,1,1,1\n\n{row.format(cell)}\n")


@pytest.mark.parametrize("cell", [float("nan"), float("inf"), -1.0, None])
def test_a_wrong_amount_in_a_frame_names_its_row(read, cell):
    with pytest.raises(TouchlineError, match="row 1: total_conversion_value is"):
        read(pl.DataFrame({"path": ["a", "b"], "conversions": [1, 1], "value": [1.0, cell]}))


def test_a_short_row_is_not_dropped(read):
    with pytest.raises(TouchlineError, match="line 5: the row has 2 fields"):
        read(CLEAN + "a,1\n")


def test_readers_import_nothing_heavy():
    code = (
        "import sys, touchline.offline.readers.path_table, touchline.offline.spend.reading;"
        "print({'torch', 'kafka', 'confluent_kafka', 'redis'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_an_exported_table_reads_back_the_same(read, tmp_path, name):
    rng = random.Random(1)
    paths = ["".join(rng.choices("=+-@'\t\r\",;a", k=rng.randrange(5))) + "x" for _ in range(500)]
    paths = paths if name == "out.csv" else map(str.strip, paths)  # names are trimmed
    rows = [(path, rng.random(), 1.234, 10 ** rng.uniform(-12, 12)) for path in ["", *paths]]
    frame = pl.DataFrame(rows, ["path", "conversions", "value", "nulls"], orient="row")
    write_table(frame, tmp_path / name)
    assert read(tmp_path / name) == rows


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    names = pl.Series(
        ["=cmd()", "+1", "-a", "@a", "\ta", "\ra", " =a", "a=b"], dtype=pl.Categorical
    )
    write_table(
        pl.DataFrame({"=A1": names, "roi": -0.5, "day": date(2026, 3, 1)}), tmp_path / "t.csv"
    )
    with (tmp_path / "t.csv").open(newline="") as file:
        header, *rows = csv.reader(file, quoting=csv.QUOTE_NONNUMERIC)
    assert header == ["'=A1", "roi", "day"]
    texts = ["'=cmd()", "'+1", "'-a", "'@a", "'\ta", "'\ra", "' =a", "a=b"]
    assert rows == [[text, -0.5, "2026-03-01"] for text in texts]


def test_a_failed_export_leaves_the_old_file(tmp_path):
    (path := tmp_path / "t.csv").write_text("old")
    with pytest.raises(TouchlineError, match="cannot be written"):
        write_table(pl.DataFrame({"nested": [[1]]}), path)
    with pytest.raises(UsageError, match=r"\.csv or \.parquet"):
        write_table(pl.DataFrame({"a": [1]}), tmp_path / "t.txt")
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "old")]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("Source path,Key events,Purchase revenue\na,2,9\n", [(2, 9, 0)]),
        ("path,conversions,Revenue (USD),Non-conversions\na,2,9,4\n", [(2, 9, 4)]),
        ("journey,converted,occurrences\na,True,15\na,False,25\n", [(15, 0, 0), (0, 0, 25)]),
        ("path,conversion,revenue\na,1,9\na,0,\n", [(1, 9, 0), (0, 0, 1)]),
        ("path,conversions\na,1\na,0\n", [(1, 0, 0), (0, 0, 1)]),
        ("path,conversions,count\na,yes,3\na,no,4\n", [(3, 0, 0), (0, 0, 4)]),
        ("path,converted,count\na,1,3\na,0,4\nTotal,,7\n", [(3, 0, 0), (0, 0, 4)]),
        ("path,conversions,value\n,5,9\na,2,4\nb,3,5\n", [(2, 4, 0), (3, 5, 0)]),
        ("path,conversions,value,days\na,2,9,1\nb,2,9,2\n", [(2, 9, 0), (2, 9, 0)]),
        ("path,conversions,journeys\na,3,10\n", [(3, 0, 7)]),
        ("path,count\na > conv,3\na > (null),4\n", [(3, 0, 0), (0, 0, 4)]),
        ("id,path,conversions,value,nulls\nA,a,1,5,0\nB,b,1,5,0\n", [(1, 5, 0), (1, 5, 0)]),
    ],
)
def test_other_layouts(read, text, rows):
    for source in (text, pl.read_csv(text.encode())):
        assert [row[1:] for row in read(source)] == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,revenue\na,5\n", "constants"),
        ("path,converted\na,1\nb,3\n", "line 3: conversion is '3'"),
        ("path,conversions,count\na,1,15\na,0,25\n", "only 0 and 1"),
        ("Art,path,conversions,value\nx,a,1,5\nx,b,2,6\ny,c,3,11\n", "2 times.*Art"),
    ],
)
def test_a_table_in_doubt_is_refused(read, text, message):
    with pytest.raises(TouchlineError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("path,conversions,nulls,Umsatz\na,1,2,3\n", "'Umsatz'"),
        ("path,conversions,value,lost\na,1,2,3\n", "'lost'"),
        ("path,conversions,value,nulls,days,Net revenue\na,1,2,3,4,5\n", "of 'Net revenue'."),
        ("path,conversions,nulls,Revenue (EUR)\na,1,2,3\n", "is not converted"),
    ],
)
def test_a_column_that_may_hold_money_or_nulls_is_named(read, monkeypatch, text, named):
    said = []
    monkeypatch.setattr(path_checks.log, "warning", lambda line, *parts: said.append(line % parts))
    read(text)
    assert named in said[0]
