"""Links, refunds and spend in files."""

import json
import re
from pathlib import Path

import polars as pl
import pytest

from tests.histories import (
    START,
    end_of,
    event,
    history,
    tangled_history,
    with_logins_and_refunds,
    with_resends,
    write_events,
)
from tests.reference import DAY, Reference
from touchline.offline.history import cohorts
from touchline.offline.history import loading as files_history
from touchline.offline.replay import run as replay
from touchline.offline.replay import sources
from touchline.offline.tables.writing import write_table

SALE = [event("a", 0, "tv"), event("o", 1, value=100)]


def spent(result):
    return {name: each["spend"] for name, each in result.json()["channels"].items()}


@pytest.fixture(params=[7, 50_000], autouse=True)
def any_cohorts(request, monkeypatch):
    for module in (cohorts, sources):
        monkeypatch.setattr(module, "COHORT_ROWS", request.param)


@pytest.mark.parametrize("seed", range(3))
def test_a_history_in_any_order_equals_a_plain_recomputation(touchline, seed):
    events = with_resends(history(seed), seed)
    touchline("replay", write_events("a.jsonl", events), "--out", "out", "--until", end_of(events))
    reference = Reference(events, until=end_of(events))
    reference.check_summary(json.loads(Path("out/summary.json").read_text()))
    reference.check_timeouts(map(json.loads, Path("out/timeouts.jsonl").read_text().splitlines()))


@pytest.mark.parametrize("any_cohorts", [40], indirect=True)
@pytest.mark.parametrize("erases", [False, True])
@pytest.mark.slow
def test_several_processes_write_the_same_files(touchline, monkeypatch, erases):
    events = with_logins_and_refunds(history(1, 60), 1)
    events += [{"type": "erase", "user_id": events[0]["user_id"], "timestamp": START}] * erases
    events += [event("soon", 100_000, "tv"), b"junk"]
    files = write_events("a.jsonl", events[:300]), write_events("b.jsonl", events[300:])

    def written(processes):
        touchline("replay", *files, "--out", "out", "--intervals", "--processes", processes)
        texts = {path.name: path.read_text() for path in Path("out").glob("*.[cj]s*")}
        return texts | {"rejects.jsonl": re.sub("its arrival at [^;]*", "", texts["rejects.jsonl"])}

    alone = written(1)
    assert len(alone) == 10
    assert all(alone.values())
    for module in (files_history, replay):
        monkeypatch.setattr(module, "LARGE", 10)
    assert written(2) == alone


def test_a_reject_by_the_engine_holds_its_own_record_and_line(touchline):
    events = [event(f"e{n}", 100_000 if n % 7 == 3 else n, "tv", f"u{n}") for n in range(30)]
    lines = Path(write_events("a.jsonl", events)).read_text().splitlines()
    touchline("replay", "a.jsonl", "--out", "out")
    rejects = map(json.loads, Path("out/rejects.jsonl").read_text().splitlines())
    assert {(each["reason"], each["position"]["line"], each["original"]) for each in rejects} == {
        ("future", at, line) for at, line in enumerate(lines, 1) if json.loads(line) in events[3::7]
    }


@pytest.mark.parametrize("seed", range(12))
def test_chains_and_shared_orders_equal_a_plain_recomputation(touchline, seed):
    events = tangled_history(seed)
    summary = touchline("replay", write_events("a.jsonl", events), "--out", "out", "--json").json()
    end = end_of([each for each in events if each["type"] not in ("refund", "identify")])
    Reference(events, until=end).check_summary(summary)
    records = Path("out/attributions.jsonl").read_text().splitlines()
    Reference(events).check_attributions(list(map(json.loads, records)))


def test_a_table_of_orders_and_refunds_joins_the_browsers_copies(touchline):
    write_events("site.jsonl", [event("t", 0, "tv"), event("o", 1, order_id=7)])
    Path("shop.csv").write_text(
        "type,user_id,timestamp,value,order_id\nconversion,c9,2026-01-02,100,7\nrefund,,2026-03-01,30,7\n"
    )
    summary = touchline("replay", "site.jsonl", "shop.csv", "--json").json()
    assert (summary["conversions"], summary["channels"]["tv"]["models"]["linear"]["value"]) == (
        1,
        70,
    )


@pytest.mark.parametrize("seed", range(3))
def test_links_apply_from_the_start(touchline, seed):
    events = with_logins_and_refunds(history(seed), seed, login_delay=100 * DAY)
    summary = touchline("replay", write_events("a.jsonl", events), "--out", "out", "--json").json()
    Reference(events).check_summary(summary)
    records = Path("out/attributions.jsonl").read_text().splitlines()
    Reference(events).check_attributions(list(map(json.loads, records)))


def test_an_erased_user_is_in_no_output(touchline):
    events = [e | {"user_id": "secret"} for e in SALE]
    events += [{"type": "erase", "user_id": "secret", "timestamp": START + 2 * DAY}]
    result = touchline("replay", write_events("a.jsonl", events), "--out", "out", "--json")
    assert result.json()["value"] == 100
    assert not any(b"secret" in path.read_bytes() for path in Path("out").iterdir())


def test_a_device_can_be_linked_anew_after_an_erasure(touchline):
    def about(kind, day, user):
        return {"type": kind, "timestamp": START + day * DAY, "user_id": user, "anonymous_id": "a"}

    events = [event("t", 0, "tv", "a"), about("identify", 1, "u"), about("erase", 3, "u")]
    events += [event("e", 20, "email", "a"), about("identify", 21, "v"), event("o", 22, user="v")]
    channels = touchline("replay", write_events("a.jsonl", events), "--json").json()["channels"]
    assert (channels["email"]["models"]["linear"]["conversions"], channels["tv"]["touches"]) == (
        1,
        1,
    )


def test_a_files_spend_is_summed_and_loading_it_twice_changes_nothing(touchline):
    Path("s.csv").write_text("type,timestamp,channel,cost\n" + "spend,2026-01-01,tv,10\n" * 2)
    assert spent(
        touchline("replay", write_events("a.jsonl", SALE), "s.csv", "s.csv", "--json")
    ) == {"tv": 20}


def test_spend_files_give_returns_and_show_what_matches_no_channel(touchline):
    Path("s.csv").write_text("day,channel,cost\n2026-01-01,TV,25\n2026-01-01,radio,5\n")
    result = touchline("replay", write_events("a.jsonl", SALE), *["--spend", "s.csv"] * 2, "--json")
    assert spent(result) == {"tv": 25, "radio": 5}
    assert result.json()["channels"]["tv"]["models"]["markov"]["roas"] == 4


def test_spend_with_no_day_suits_only_the_whole_history(touchline):
    Path("s.csv").write_text("channel,cost\ntv,25\n")
    command = ("replay", write_events("a.jsonl", SALE), "--spend", "s.csv", "--json")
    assert spent(touchline(*command)) == {"tv": 25}
    assert "has no day" in touchline(*command, "--by", "day").err


def test_a_row_that_is_no_record_is_rejected_with_its_own_cause(touchline):
    rows = ["user_id,timestamp,channel,conversion", "u,1,tv,1", "u,2,tv,maybe", "u,3,tv,0,extra"]
    Path("a.csv").write_text("\n".join(rows))
    touchline("replay", "a.csv", "--map", "conversion=conversion", "--out", "out")
    rejects = map(json.loads, Path("out/rejects.jsonl").read_text().splitlines())
    flag, ragged = sorted(rejects, key=lambda each: each["position"]["line"])
    assert (flag["reason"], ragged["reason"]) == ("invalid", "malformed")
    assert "write 1 or 0" in flag["message"] and '"maybe"' in flag["original"]
    assert "header" in ragged["message"]


@pytest.mark.parametrize("name", ["visits.csv", "visits.parquet"])
def test_a_table_joins_a_visits_pages_as_json_lines_do(touchline, name):
    def page(id_, minute, channel, visit):
        return event(id_, minute / 1440, channel, type="click", visit_id=visit)

    rows = [page("a", 0, "email", "v1"), page("b", 5, "email", "v1"), page("c", 9, "search", "v2")]
    rows.append(event("o", 1))
    write_events("visits.jsonl", rows)
    write_table(pl.DataFrame(rows), name)
    summary = touchline("replay", name, "--json").json()
    assert summary["channels"]["email"]["models"]["linear"]["conversions"] == 0.5
    assert summary == touchline("replay", "visits.jsonl", "--json").json()
