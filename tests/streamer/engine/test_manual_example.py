"""The manual's example of a late click shows what the engine really publishes and counts."""

import json
import re
from pathlib import Path

from tests.streamer.driver import Driver

MANUAL = Path(__file__).parents[3] / "docs/events.md"


def figures(summary, channel):
    """A channel's cells in the example's table of totals."""
    row = summary["channels"][channel]
    last, linear = row["models"]["last_touch"], row["models"]["linear"]
    return [
        row["spend"],
        last["conversions"],
        last["value"],
        linear["conversions"],
        linear["value"],
    ]


def test_a_late_click_revises_the_journey_as_the_manual_shows():
    text = MANUAL.read_text(encoding="utf-8")
    example = text.split("## Example: a late click revises a journey")[1].split("\n## ")[0]
    events, first, late, revised = re.findall(r"```json\n(.*?)```", example, re.DOTALL)

    driver = Driver().send_each(*map(json.loads, events.splitlines()))
    summaries = {"before": driver.summary()}
    summaries["after"] = driver.send(json.loads(late)).summary()

    assert driver.records("attributions") == [json.loads(first), json.loads(revised)]
    rows = re.findall(r"^\| (before|after) \| `(\w+)` \|(.*)\|$", example, re.MULTILINE)
    shown = {(when, name): list(map(float, cells.split("|"))) for when, name, cells in rows}
    assert shown == {
        (when, name): figures(summary, name)
        for when, summary in summaries.items()
        for name in summary["channels"]
    }
    assert [(each["conversions"], each["value"]) for each in summaries.values()] == [(1, 60)] * 2
