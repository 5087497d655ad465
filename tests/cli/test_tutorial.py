"""The tutorial's commands, run as they are printed, lead to the decision that it draws."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.models.builders import TINY

TUTORIAL = Path(__file__).parents[2] / "docs/tutorial.md"


def commands(text):
    """Every command in order, with its continued lines and its here-document."""
    for language, block in re.findall(r"```(sh|console)\n(.*?)```", text, re.DOTALL):
        prompt = r"\$ " if language == "console" else ""
        command = rf"^{prompt}(.*<<'END'\n(?s:.*?)\nEND$|.+)"
        yield from re.findall(command, block.replace("\\\n", ""), re.MULTILINE)


def row(table, channel):
    return next(line for line in table.splitlines() if line.startswith(channel))


@pytest.mark.chaos
def test_the_tutorial_reaches_its_decision(touchline, monkeypatch):
    # DARNN takes most of the training time, and no step reads its credit.
    monkeypatch.setattr("touchline.models.training.DarnnOptions", lambda: TINY)
    monkeypatch.setattr("touchline.models.incremental.posterior._MOST_THINNING", 3)  # as for users
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    tables = []
    for command in commands(TUTORIAL.read_text(encoding="utf-8")):
        if not command.startswith("touchline "):
            subprocess.run(command, shell=True, check=True, capture_output=True)
            continue
        arguments = shlex.split(command)[1:]
        result = touchline(*arguments)
        assert result.code == 0, f"{command}\n{result.err}"
        if arguments[0] == "replay":
            tables.append(result.out)
        elif arguments[0] == "budget":
            plan = touchline(*arguments, "--json").json()

    last_touch, untested, tested = tables
    assert " 0 rejected" in last_touch
    assert float(row(last_touch, "Paid Social").split()[-1]) < 1 / 0.6
    assert float(row(last_touch, "Brand Search").split()[-1]) > 1 / 0.6
    assert re.search(r"spend +loses", row(untested, "TV"))
    assert re.search(r"prior +-", row(untested, "Brand Search"))
    assert re.search(r"experiment +pays back", row(tested, "Paid Social"))
    assert re.search(r"experiment +loses", row(tested, "Brand Search"))
    assert re.search(r"spend +unclear", row(tested, "Generic Search"))

    moves = {
        name: round(channel["budget"] / channel["at_past_share"] - 1, 2)
        for name, channel in plan["channels"].items()
        if channel["spend"]
    }
    assert {name for name in moves if moves[name] > 0} == {"Generic Search", "Paid Social"}
    assert {name for name in moves if moves[name] < 0} == {"TV", "Brand Search", "Paid Video"}
    assert {name for name in moves if moves[name] == 0} == {"Retargeting", "Affiliates"}
    assert plan["gain"]["interval"][0] > 0
    assert plan["next_test"]["channel"] == "Generic Search"
    assert Path("results/report.html").is_file()
