import pytest

from tests.histories import event, identify, tangled_history, write_events
from tests.reference import Reference, rule_shares

ANA = [
    event("e1", 0, "search", "cookie", campaign="spring"),
    identify(0.5, "cookie", "ana"),
    event("s", 1, user="ana", conversion_name="sign-up"),
    event("e2", 2, "email\x1b[2J", "ana", type="click"),
    event("o", 3, user="ana", order_id="#1007", value=60),
    event("e3", 4, "tv", "ana"),
]


def test_an_orders_credits_equal_a_recomputation(touchline):
    path = write_events("events.jsonl", events := tangled_history(3))
    journeys = [j for j in Reference(events).journeys if j.conversion and len(j.touches) > 1]
    for journey in journeys[:3]:
        id_ = journey.conversion.get("order_id") or journey.conversion["event_id"]
        (found,) = touchline("explain", path, "--order", id_, "--json").json()["journeys"]
        assert found["conversion"]["value"] == journey.conversion["value"]
        for model, shares in rule_shares(journey).items():
            assert [touch["credit"][model] for touch in found["touches"]] == pytest.approx(shares)
    assert journeys


def test_a_user_is_found_by_an_anonymous_id_with_every_journey(touchline):
    path = write_events("events.jsonl", ANA)
    found = touchline("explain", path, "--user", "cookie", "--json").json()
    assert found["linked_to"] == ["ana"]
    assert [[t["event_id"] for t in j["touches"]] for j in found["journeys"]] == [
        ["e1"],
        ["e1", "e2"],
        ["e3"],
    ]
    said = touchline("explain", path, "--user", "ana").out
    assert "purchase 1007 at 2026-01-04 00:00:00 by ana (new), worth 60.00" in said
    assert "first_touch: search gets 100%: it came first." in said and "\x1b" not in said
    assert "no journey is held" in touchline("explain", path, "--order", "8").out
    assert touchline("explain", path).code == 2
