import json
from pathlib import Path

import pytest

from tests.histories import CASES, assert_contains, event, history, with_resends, write_events
from tests.models.builders import tiny_bundle
from tests.reference import Reference
from touchline.offline.replay import sources


def lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def test_journeys_case(touchline):
    summary = touchline("replay", CASES / "journeys/events.jsonl", "--json").json()
    assert_contains(summary, json.loads((CASES / "journeys/summary.expected.json").read_text()))


def test_out_holds_each_journey_once_as_it_finally_stands(touchline, monkeypatch):
    monkeypatch.setattr(sources, "COHORT_ROWS", 1)  # so that ties cause revisions
    events = [*history(3), event("a", 0, "tv"), event("z", 1), event("y", 1)]
    summary = touchline("replay", write_events("e.jsonl", events), "--out", "out", "--json").json()
    reference = Reference(events)
    reference.check_summary(summary)
    reference.check_attributions(lines("out/attributions.jsonl"))
    reference.check_timeouts(lines("out/timeouts.jsonl"))
    assert json.loads(Path("out/summary.json").read_text()) == summary


def test_unsorted_file_has_nothing_late_and_a_second_copy_adds_nothing(touchline):
    events = with_resends(history(5), 5)
    path = write_events("e.jsonl", events[::-1])
    summary = touchline("replay", path, path, "--json").json()
    Reference(events).check_summary(summary)
    assert summary["events"]["rejected"] == 0


def test_until_ends_the_history(touchline):
    path = write_events("e.jsonl", [event("a", 0, "tv"), event("o", 30)])
    for until, journeys in (("2026-01-15", [0, 0, 1]), ("2026-01-16", [0, 1, 0])):
        summary = touchline("replay", path, "--until", until, "--json").json()
        assert list(summary["journeys"].values()) == journeys


def test_model_brings_its_features(touchline):
    tiny_bundle(features=("device",)).save("model")
    probabilities = set()
    for device in "xy":
        events = [event("a", 0, "search", features={"device": device}), event("o", 1)]
        touchline("replay", write_events("e.jsonl", events), "--model", "model", "--out", "out")
        probabilities.add(lines("out/attributions.jsonl")[0]["conversion_probability"])
    assert len(probabilities) == 2


def test_partly_rejected_file_warns_and_names_the_row(touchline):
    path = write_events("e.jsonl", [event("a", 0, "tv"), b"oops", event("b", 40_000, "tv")])
    result = touchline("replay", path, "--json", "--out", "out")
    assert result.json()["rejects"] == {"future": 1, "malformed": 1}
    assert "warning" in result.err
    assert [reject["position"]["line"] for reject in lines("out/rejects.jsonl")] == [2, 3]


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("missing.csv", 1, "missing.csv"),
        ("bad.jsonl", 1, "no usable row"),
        ("future.jsonl", 1, "1 future"),
        ("e.jsonl --model nowhere", 1, "nowhere"),
        ("e.jsonl --out e.jsonl", 1, "e.jsonl"),
        ("e.jsonl --until 2001-01-01", 1, "--until"),
        ("e.jsonl --until someday", 2, "--until"),
        ("e.jsonl --from 2026-02-01 --to 2026-01-01", 2, "--from"),
        ("e.jsonl --models best", 2, "last_touch"),
    ],
)
def test_mistakes(touchline, arguments, code, words):
    write_events("e.jsonl", [event("a", 0, "tv")])
    write_events("bad.jsonl", [{"type": "click"}])
    write_events("future.jsonl", [event("a", 40_000, "tv")])
    result = touchline("replay", *arguments.split())
    assert (result.code, result.out) == (code, "")
    assert words in result.err


def test_channel_names_stay_text_in_the_table(touchline):
    events = [event("a", 0, "[red]a\x1b[2J\nb", cost=2), event("o", 1, value=5)]
    table = touchline("replay", write_events("e.jsonl", events)).out
    (row,) = [line for line in table.splitlines() if "red" in line]
    assert row.split() == [r"[red]a\x1b[2J\nb", "1", "2.00", "1.0", "2.50", "1.0", "2.50"]
