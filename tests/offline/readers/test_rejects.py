"""A file of rejects as input, and whose an unreadable record is."""

import json
from pathlib import Path

import pytest

from scripts.tracked_shop import segment, shop, snowplow_tsv
from tests.histories import encode, event
from touchline.offline import api
from touchline.streamer.events.refusals import user_named_in


def write_rejects(*records):
    lines = (json.dumps({"reason": "invalid", "original": each.decode()}) for each in records)
    Path("rejects.jsonl").write_text("\n".join(lines))


def test_mended_spend_does_not_replace_its_day():
    spend = event("s", 0, "tv", cost=50) | {"type": "spend"}
    write_rejects(encode(spend), encode(event("a", 0, "tv", cost=1)))
    summary = api.replay("rejects.jsonl").summary
    assert (summary["channels"]["tv"]["spend"], summary["rejects"]) == (1, {"invalid": 1})


def test_a_sources_rejects_may_be_mixed_with_those_of_workers():
    order = {"type": "track", "event": "Order Completed", "userId": "a", "timestamp": "2026-01-01"}
    order["properties"] = {"order_id": "1", "total": 15}
    write_rejects(encode(order), encode(event("o", 0, value=100)))
    summary = api.replay("rejects.jsonl", format="segment").summary
    assert (summary["value"], summary["rejects"]) == (115, {})


@pytest.mark.parametrize("write", [segment, snowplow_tsv])
def test_a_record_of_any_format_names_its_user(write):
    hits = shop(30)[0]
    assert [user_named_in(write(hit)) for hit in hits] == [hit.user or hit.device for hit in hits]
    assert user_named_in(b'{"type":"identify","anonymous_id":"cookie"') == "cookie"
