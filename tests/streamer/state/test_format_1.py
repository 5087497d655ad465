"""What release 0.1.0 stored opens whole. tests/cases/format_1/README.md says how it was made."""

import gzip
import json
from pathlib import Path

import msgspec
import pytest

from tests.histories import CASES
from tests.models.builders import tiny_bundle
from tests.streamer.driver import Driver
from touchline.models.bundle import ModelBundle
from touchline.offline import api
from touchline.streamer.kafka.admin import InputTopic
from touchline.streamer.namespace.fingerprint import Fingerprint
from touchline.streamer.namespace.opening import migrate
from touchline.streamer.settings import Settings
from touchline.streamer.state.partition import Partition
from touchline.streamer.state.stored_totals import read_totals
from touchline.streamer.stores.base import NO_TOKEN, Commit, Write
from touchline.streamer.stores.memory import MemoryStore
from touchline.streamer.totals.summary import summarise

FOLDER = CASES / "format_1"
CASE = msgspec.msgpack.decode(gzip.decompress((FOLDER / "state.msgpack.gz").read_bytes()))
RELEASED = Fingerprint(1, "", 2, {"timeout": "14d", "lateness": "3d", "refund_window": "30d"})


def credits(summary):
    return {
        (name, model, measure): figures[measure]
        for name, row in summary["channels"].items()
        for model, figures in row["models"].items()
        for measure in ("conversions", "value")
    }


def test_a_model_keeps_its_version_and_credit_and_gives_no_verdict():
    model = ModelBundle.load(FOLDER / "model")
    written = json.loads((FOLDER / "model/model.json").read_text())
    assert json.loads(model.to_files()["model.json"]) == written
    Path("events.jsonl").write_bytes(b"\n".join(CASE["before"] + CASE["after"]))
    summary = api.replay("events.jsonl", model=model, intervals=True, refund_window="30d").summary
    assert credits(summary) == pytest.approx(credits(CASE["summary"]), abs=1e-3)
    figures = summary["channels"]["search"]["models"]["incremental"]
    assert figures["conversions"] > 1
    assert (figures["evidence"], figures["verdict"]) == ("timing", None)


def stored():
    store = MemoryStore()
    for number, (tables, logs) in enumerate(CASE["partitions"]):
        store.commit(Commit(number, NO_TOKEN, b"0", Write(sets=tables)))
        entries = [(name, entry) for name, log in logs.items() for entry in log]
        for at, (name, entry) in enumerate(entries):
            store.commit(Commit(number, b"%d" % at, b"%d" % (at + 1), Write(appends={name: entry})))
    for number in range(2):
        partition = Partition(store, number, 2)
        partition.set_meta({"identity": msgspec.json.encode(RELEASED)})
        migrate(partition, Fingerprint.of(Settings(), InputTopic("", 2)), "migrated")
    return store


def test_state_goes_on_to_the_same_totals():
    driver = Driver(2, stored(), ModelBundle.load(FOLDER / "model"), refund_window="30d")
    for record in CASE["after"]:
        driver.send(json.loads(record)).deliver()
    summary = driver.beat().summary()
    assert summary["journeys"] == CASE["summary"]["journeys"]
    assert credits(summary) == pytest.approx(credits(CASE["summary"]), abs=1e-3)


@pytest.mark.parametrize("has_old_credit", [True, False])
def test_old_credit_gets_no_interval_from_a_new_model(has_old_credit):
    model = tiny_bundle()
    driver = Driver(2, stored() if has_old_credit else None, model)
    for record in CASE["after"]:
        driver.send(json.loads(record)).deliver()
    summary = summarise(read_totals(driver.beat().store, 2), effects=model.effects)
    figures = [row["models"]["incremental"] for row in summary["channels"].values()]
    assert any("intervals" in each for each in figures) != has_old_credit
