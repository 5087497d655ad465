"""Small files as people really have them give the results in cases.toml."""

import re
import shlex
import shutil
import tomllib

import pytest

from tests.histories import CASES

INPUTS = CASES / "inputs"
ALL = tomllib.loads((INPUTS / "cases.toml").read_text())["case"]


@pytest.mark.parametrize("case", ALL, ids=[case["folder"] for case in ALL])
def test_a_case_gives_its_result(case, touchline, tmp_path, monkeypatch):
    shutil.copytree(INPUTS / case["folder"], tmp_path, dirs_exist_ok=True)
    (tmp_path / "touchline.toml").write_text(case.get("settings", ""))
    for name, value in case.get("env", {}).items():
        monkeypatch.setenv(name, value)
    result = touchline(*shlex.split(case["command"]), "--json")
    if result.code == 1 and "or_refuses" in case:
        assert re.search(case["or_refuses"], result.err)
        return
    summary = result.json()
    channels = summary["channels"].items()
    found = {name: summary[name] for name in ("conversions", "value")}
    found["spend"] = {name: row["spend"] for name, row in channels if row["spend"]}
    for model in ("last_touch", "linear"):
        credits = ((name, row["models"][model]["conversions"]) for name, row in channels)
        found[model] = {name: credit for name, credit in credits if credit}
    for name in found.keys() & case.keys():
        assert found[name] == pytest.approx(case[name]), name
    assert re.search(case.get("says", ""), result.err)
