"""The ways in which people write a path."""

import json
import random

import polars as pl
import pytest

from touchline.models.errors import TouchlineError
from touchline.offline import api
from touchline.offline.analysis import path_pieces
from touchline.offline.analysis.path_text import split_paths


def split(*rows, **options):
    """A row is a path that converted, or a path with its conversions and nulls."""
    rows = [(row, 1, 0) if isinstance(row, str) else row for row in rows]
    schema = {"path": pl.String, "conversions": pl.Float64, "nulls": pl.Float64}
    paths = split_paths(pl.DataFrame(rows, schema, orient="row").with_columns(value=0.0), **options)
    names = iter(paths.channel.names[code] for code in paths.channel.codes)
    return [[next(names) for _ in range(length)] for length in paths.lengths]


@pytest.mark.parametrize(
    "path",
    [
        *("a -> b c -> b c", "a=>b c=>b c", "a --> b c > b c", "a >> b c >> b c"),
        *("a → b c → b c", "a⇒b c⇒b c", "a &gt; b c &gt; b c", "a » b c x 2"),
        *("a > b c × 2", "a > b c×2", "a > b c x 2", "a > b c (x2)", "a > b\u00a0c > b c"),
        *('["a","b c","b c"]', "['a', 'b c', 'b c']", "['a' 'b c' 'b c']", '{a,"b c",NULL,"b c"}'),
        *("[a, b c, b c]", "('a', 'b c', 'b c')", 'c("a", "b c × 2")', "[a > b c > b c]"),
        *("start > a > b c > b c > conv", "(start) > a > b c × 2", "a > b c > b c > Conversion"),
        *('["Start","a","b c","b c","End"]', "__start__ → a → b c x 2 → (conversion)"),
    ],
)
def test_every_spelling_is_the_same_path(path):
    assert split(path, "") == [["a", "b c", "b c"], []]


@pytest.mark.parametrize("run", ["a (3)", "a x3", "a*3", "a (3x)"])
def test_a_count_that_may_be_a_name_needs_the_table_to_bear_it_out(run):
    assert split(f"{run} > b", "a") == [["a", "a", "a", "b"], ["a"]]
    assert split(f"{run} > b") == [[run, "b"]]
    assert split(f"{run} > b > b", "a") == [[run, "b", "b"], ["a"]]


@pytest.mark.parametrize(
    "rows",
    [
        ["Banner 300 x 250 > Banner 300 x 600", "Sale (2026) > Sale"],
        ["[Brand] > [Generic]", "[Brand]", "(direct) > (not set)"],
        ["NYC → LON > Email"],
        ["Start > a", "a > Start"],
        ["a > Conversion", "a"],
        [("a > Conversion", 3, 20)],
        ["purchase"],
    ],
)
def test_names_that_only_look_like_syntax_stay(rows):
    assert split(*rows) == [(row if isinstance(row, str) else row[0]).split(" > ") for row in rows]


def test_null_is_a_state_unless_it_converts():
    assert split("a > conv", ("a > null", 0, 9), ("b > No Conversion", 0, 1)) == [
        ["a"],
        ["a"],
        ["b"],
    ]
    assert split("a > null") == [["a", "null"]]
    with pytest.raises(TouchlineError, match="--map count="):
        split("start > a > conv", "start > a > null")


def test_literal_reads_no_syntax():
    assert split("start > a x 2 → b", literal=True) == [["start", "a x 2 → b"]]


def test_an_array_that_was_cut_short_is_refused():
    with pytest.raises(TouchlineError, match="not a whole one"):
        split('["a"]', '["a","b')


def test_any_name_survives_an_array():
    rng = random.Random(0)
    names = ["q" + "".join(rng.choices("\"'\\,[]{}>é😀 ", k=4)) + "q" for _ in range(200)]
    paths = [rng.choices(names, k=rng.randrange(4)) for _ in range(300)]
    assert split(*map(json.dumps, paths)) == split(*map(repr, paths)) == paths


def test_a_frame_may_hold_lists():
    frame = pl.DataFrame({"path": [["a", "b"], [], None], "conversions": [2, 3, 4]})
    for table in (frame, frame.to_pandas()):
        assert list(api.paths(table).paths["path"]) == ["", "a > b"]


def test_a_large_table_is_cut_as_a_small_one_is(monkeypatch):
    rng = random.Random(0)
    texts = ["".join(rng.choices("ab é>>", k=rng.randrange(9))) for _ in range(500)] + [""] * 100
    expected = [[name.strip() for name in text.split(">") if name.strip()] for text in texts]
    assert split(*texts) == expected
    monkeypatch.setattr(path_pieces, "_MANY_ROWS", 0)
    monkeypatch.setattr(path_pieces, "_ROWS_AT_ONCE", 37)
    assert split(*texts) == expected
