import gzip
import json
import random
import tempfile

import polars as pl
import pytest

from touchline.models.errors import TouchlineError
from touchline.offline.history import sorting
from touchline.offline.history.loading import open_history
from touchline.streamer.events.decoding import Decoder
from touchline.streamer.events.event import Rejected, event_order
from touchline.streamer.events.fields import MAX_RECORD_BYTES
from touchline.streamer.settings import Settings

SETTINGS = Settings()
DECODER = Decoder(SETTINGS)
HEADER = b"user_id,type,timestamp,channel\n"


def touch(time, **more):
    return {"user_id": "u", "type": "click", "timestamp": time, "channel": "search"} | more


def write(path, *rows):
    path.write_bytes(
        b"\n".join(r if isinstance(r, bytes) else json.dumps(r).encode() for r in rows)
    )
    return path


def load(*paths, size=100, settings=SETTINGS, until=None):
    with open_history(paths, settings, until) as history:
        rows = [
            (record, batch.users[at], batch.times[at], batch.position(at))
            for batch in history.batches(size)
            for at, record in enumerate(batch.records)
        ]
    assert history.rows == len(rows)
    return history, rows


def test_unusable_rows_come_first_with_their_bytes_and_lines(tmp_path):
    huge = json.dumps(touch(1, padding="x" * 5_000_000)).encode()
    path = write(tmp_path / "a.jsonl", touch(5), b"", b"\xff\x00junk", huge, touch(2))
    history, rows = load(path)
    assert [(user, time, place["line"]) for _, user, time, place in rows] == [
        ("", 0, 3),
        ("", 0, 4),
        ("u", 2_000_000, 5),
        ("u", 5_000_000, 1),
    ]
    assert [row[0] for row in rows[:2]] == [b"\xff\x00junk", huge[: MAX_RECORD_BYTES + 1]]
    assert history.unusable == 2
    assert history.first_problem.startswith(f"{path}, line 3: the record is not")


def test_until_keeps_its_own_moment_and_the_unusable(tmp_path):
    path = write(tmp_path / "a.jsonl", touch(3), touch(2, type="conversion"), b"junk", touch(1))
    assert [row[3]["line"] for row in load(path, until=2_000_000)[1]] == [3, 4, 2]


def test_a_broken_csv_row_is_one_reject_on_its_own_line(tmp_path):
    path = tmp_path / "a.csv"
    path.write_bytes(HEADER + b'u,click,1,"two\nlines"\nu,click,2,a,b\n\nu,click\nu,click,3,c\n')
    history, rows = load(path)
    assert [(row[1], row[3]["line"]) for row in rows] == [("", 4), ("", 6), ("u", 2), ("u", 7)]
    assert "line 4: the row has 5 fields but the header has 4" in history.first_problem
    with pytest.raises(Rejected):
        DECODER.decode(rows[0][0])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", None, "does not exist"),
        ("", None, "is a folder"),
        ("a.csv", b"", "is empty"),
        ("a.csv", b"\n \n", "no column named"),
        ("a.csv", HEADER, "holds no events"),
        ("a.csv", b"cookie,type,timestamp\n1,click,1", "no column named user_id.*'cookie'"),
        ("a.csv", b"User ID," + HEADER, "two columns for user_id"),
        ("a.csv", HEADER + b"u,view,1,a", "no usable row; line 2: type is 'view'"),
        ("a.csv", HEADER + b'u,click,1,a\nu,click,1,"a\nu,click,2,b', "line 3: a quote"),
        ("a.csv", HEADER + b"u,click,1,\xe9t\xe9\n", "--encoding"),
        ("a.csv.gz", gzip.compress(HEADER * 9)[:-9], "damaged gzip"),
        ("a.parquet", b"PAR1" + bytes(50), "cannot be read as Parquet"),
        ("a.json", b'[\n {"type": "click"}]', "one JSON array"),
        ("a.xlsx", b"PK\x03\x04", "workbook"),
    ],
)
def test_a_file_with_nothing_usable_is_named_with_the_cause(tmp_path, name, content, cause):
    path = tmp_path / name
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(TouchlineError, match=cause) as raised:
        load(write(tmp_path / "good.jsonl", touch(1)), path)
    assert str(path) in str(raised.value)


def test_a_feature_needs_to_be_in_one_file_only(tmp_path):
    settings = Settings(features="device")
    without = write(tmp_path / "a.jsonl", touch(1))
    orders = write(tmp_path / "b.jsonl", touch(1, type="conversion"))
    having = write(tmp_path / "c.jsonl", touch(1, features={"device": "ios"}))
    assert load(without, having, settings=settings)[0].rows == 2
    assert load(orders, settings=settings)[0].rows == 1
    with pytest.raises(TouchlineError, match="feature named 'device'"):
        load(without, orders, settings=settings)


def test_a_missing_temporary_folder_is_not_blamed_on_the_input(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    with pytest.raises(TouchlineError, match="TMPDIR"):
        load(write(tmp_path / "a.jsonl", touch(1)))


@pytest.mark.parametrize("seed", range(12))
def test_any_files_give_the_plain_sort_with_idless_ties_numbered(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(sorting, "RUN_BYTES", rng.choice([1, 10**9]))
    monkeypatch.setattr(sorting, "MERGE_BYTES", rng.choice([1, 5000]))
    monkeypatch.setattr(sorting, "BLOCK_ROWS", rng.randint(2, 9))
    names = ["007", "7", "NA", 'a "b", c', "é;\t|x", "two\nlines", "{\\}"]
    paths, expected = [], []
    for file, suffix in enumerate(["jsonl", "csv", "parquet"]):
        rows = [
            touch(
                rng.randrange(4),
                user_id=rng.choice(names[:3]),
                channel=rng.choice(names),
                type=rng.choice(["click", "impression", "conversion"]),
                event_id=rng.choice([None, None, f"e{at}"]),
                cost=rng.choice([None, 0.25, 1234.5]),
            )
            for at in range(rng.randint(1, 60))
        ]
        path, frame = tmp_path / f"a.{suffix}", pl.DataFrame(rows)
        if suffix == "csv":
            frame.write_csv(path, separator=rng.choice(",;\t|"), decimal_comma=rng.random() < 0.5)
        else:
            frame.write_ndjson(path) if suffix == "jsonl" else frame.write_parquet(path)
        if rng.random() < 0.5:
            path.write_bytes(gzip.compress(path.read_bytes()))
        paths.append(path)

        ties = []
        for at, row in enumerate(rows):
            user, event = DECODER.decode(json.dumps(row).encode())
            tie = (user, *event_order(event)[:2])
            if row["event_id"] is None:
                event.id = f"~{ties.count(tie):09d}-{event.id}" if tie in ties else event.id
                ties.append(tie)
            expected.append(((*tie[1:], file, at), (user, event)))

    _, found = load(*paths, size=rng.randint(1, 50))
    ordered = [decoded for _, decoded in sorted(expected)]
    assert [DECODER.decode(row[0]) for row in found] == ordered
    assert [row[1:3] for row in found] == [(user, event.time) for user, event in ordered]


def test_idless_twins_each_count_in_file_order_and_a_second_load_adds_nothing(tmp_path):
    path = write(tmp_path / "a.jsonl", *(touch(1, channel=name) for name in "zzayxbcwvdez"))
    events = {(event := DECODER.decode(row[0])[1]).id: event for row in load(path, path)[1]}
    assert "".join(e.channel for e in sorted(events.values(), key=event_order)) == "zzayxbcwvdez"


def test_a_row_that_other_settings_could_use_keeps_its_place(tmp_path):
    path = write(tmp_path / "a.jsonl", touch(9, cost=1, currency="EUR"), touch(5))
    history, rows = load(path)
    assert history.unusable == 1
    assert [(user, time) for _, user, time, _ in rows] == [("u", 5_000_000), ("u", 9_000_000)]


def test_a_flat_rows_id_does_not_depend_on_the_features_kept(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("user_id,type,timestamp,channel,device\n" + "u,click,5,tv,ios\n" * 2)
    plain, with_features = (
        [DECODER.decode(record)[1].id for record, *_ in load(path, settings=settings)[1]]
        for settings in (SETTINGS, Settings(features="device"))
    )
    assert plain == with_features
    assert len(set(plain)) == 2
