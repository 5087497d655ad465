"""The public test helper, on a recording that a real broker and worker made."""

import gzip
import json
import re
from pathlib import Path

import pytest

from tests.histories import CASES
from touchline.models.errors import TouchlineError
from touchline.offline.readers.recording import Entry, Header, write_recording
from touchline.offline.testing import replay_recording

RECORDING = CASES / "checkout.rec"
TEXT = RECORDING.read_text(encoding="utf-8")


def test_the_manuals_example():
    manual = (Path(__file__).parents[3] / "docs/recordings.md").read_text(encoding="utf-8")
    Path("checkout.rec").write_text(TEXT, encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], names := {})
    names["test_search_gets_the_last_touch"]()


def test_revisions_forwards_timeouts_and_rejects_of_a_format_1_topic():
    result = replay_recording(RECORDING)
    path = [touch["channel"] for touch in result.attribution("ana", "order-1")["touches"]]
    assert path == ["tv", "social", "email", "search"]  # the first was late under 3 days
    assert result.attribution("cy", "order-2")["touches"][0]["channel"] == "video"
    assert [(each["user_id"], each["path"]) for each in result.timeouts] == [("bo", ["display"])]
    assert sorted(each["reason"] for each in result.rejects) == ["malformed"]
    assert result.summary["events"]["duplicate"] == 1
    with pytest.raises(KeyError, match="order-9"):
        result.attribution("ana", "order-9")


def test_settings_apply():
    assert replay_recording(RECORDING, timeout="900d").timeouts == []
    with pytest.raises(TouchlineError, match="unknown setting 'latenes'"):
        replay_recording(RECORDING, latenes="90d")


@pytest.mark.parametrize(
    "saved",
    [
        gzip.compress(TEXT.encode()),
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.rstrip().encode(),
    ],
    ids=["gzip", "windows", "utf-16", "no last newline"],
)
def test_a_recording_survives_being_saved_again(saved):
    Path("copy").write_bytes(saved)
    assert replay_recording("copy") == replay_recording(RECORDING)


def test_a_recording_cut_anywhere_is_refused():
    for size in range(30, len(TEXT) - 1, 37):
        Path("cut.rec").write_text(TEXT[:size], encoding="utf-8")
        with pytest.raises(TouchlineError, match="damaged recording"):
            replay_recording("cut.rec")


def test_a_newer_format_is_refused_by_name():
    Path("new.rec").write_text(json.dumps({"touchline_recording": 2}) + "\n")
    with pytest.raises(TouchlineError, match="format 2"):
        replay_recording("new.rec")


def recording(name, offsets, topic_id="t", arrival=2 * 10**15, **more):
    """Conversions, each a second after the one before."""
    events = [{"user_id": "u", "type": "conversion", "timestamp": at} | more for at in offsets]
    entries = [Entry(0, at, arrival, json.dumps(e)) for at, e in zip(offsets, events, strict=True)]
    write_recording(Path(name), Header(1, "shop.events", topic_id, [offsets[0]]), [entries])
    return name


def test_ranges_are_ordered_by_offset_whenever_they_were_recorded():
    first, second = recording("a", range(5), arrival=3 * 10**15), recording("b", range(5, 9))
    assert replay_recording(second, first).summary["conversions"] == 9


def test_recordings_of_a_topic_made_anew_are_one_history():
    old, new = recording("a", range(5), value=1), recording("b", range(3), "other", value=2)
    assert replay_recording(old, new).summary["conversions"] == 8


def test_a_recorded_resend_stays_a_duplicate_in_a_history():
    resent = recording("a", range(2), timestamp=7)
    summary = replay_recording(resent, recording("b", [50], "other")).summary
    assert (summary["conversions"], summary["events"]["duplicate"]) == (2, 1)
