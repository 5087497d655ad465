"""`explain` and `model rescore`, beside a running worker."""

import json

import pytest

from tests.cli.test_explain import ANA
from tests.histories import START, history, write_events
from tests.integration.live import touchline
from tests.models.builders import tiny_bundle
from tests.reference import DAY, standing


def test_live_journeys_are_those_of_the_files_until_the_user_is_erased(live):
    def explained(*arguments):
        return json.loads(live.run("explain", *arguments, "--json").stdout)

    live.worker()
    live.run("send", path := write_events("events.jsonl", ANA))
    live.settled()
    user, from_files = explained("--user", "cookie"), explained(path, "--user", "cookie")
    assert user["journeys"] == from_files["journeys"] and user["linked_to"] == ["ana"]
    assert [each["event_id"] for each in user["events"]] == ["e1", "s", "e2", "o", "e3"]
    assert explained("--order", "1007")["journeys"] == user["journeys"][1:2]

    live.produce([{"type": "erase", "user_id": "ana", "timestamp": START + 9 * DAY}])
    live.settled()
    user = explained("--user", "ana")
    assert (user["journeys"], user["events"], user["erasure"]["complete"]) == ([], [], True)


@pytest.mark.slow
def test_rescoring_gives_what_the_model_would_have_given_from_the_start(live):
    path = write_events("events.jsonl", events := history(5, users=60))
    (model := tiny_bundle()).save("model")
    live.worker()
    live.run("send", path)
    assert "darnn" not in live.settled()["channels"]["search"]["models"]
    live.run("model", "push", "model")
    said = live.run("model", "rescore").stdout

    records = [each for each in standing(live.read("attributions")) if each["touches"]]
    assert said == f"rescored {len(records)} conversions with model {model.version}\n"
    assert {each["model_version"] for each in records} == {model.version}
    found = live.check(events)["channels"]
    wanted = json.loads(touchline("replay", path, "--model", "model", "--json").stdout)["channels"]
    assert found.keys() == wanted.keys()
    for name, row in wanted.items():
        darnn = found[name]["models"]["darnn"]["value"]
        assert darnn == pytest.approx(row["models"]["darnn"]["value"], abs=1e-3)
