"""The example of a user's own model, built and installed as a package."""

import json
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import polars as pl
import pytest

from tests.cli.conftest import touchline  # noqa: F401
from tests.histories import event, write_events
from tests.models.builders import TINY, random_journeys
from tests.reference import standing
from touchline.models.bundle import ModelBundle
from touchline.models.errors import TouchlineError
from touchline.models.training import train_bundle
from touchline.offline import api

ROOT = Path(__file__).parents[2]
NAME = "conversion_rate"
EVENTS = [event("a", 0, "search"), event("b", 1, "email"), event("o", 2, value=100)]


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=ROOT / "examples/custom_model", check=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


@pytest.fixture
def site(package, tmp_path, monkeypatch):
    """Installed for this process and its children, in a folder that a test may alter."""
    folder = shutil.copytree(package, tmp_path / "site")
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=":")
    yield folder
    sys.modules.pop(NAME, None)


def train():
    """Saves a model, and returns the share that `search` should get in EVENTS."""
    bundle = train_bundle(random_journeys(200), device="cpu", darnn=TINY)
    bundle.save("model")
    write_events("events.jsonl", EVENTS)
    rates = bundle.models[NAME].rates
    assert rates["search"] > rates["email"]
    return rates["search"] / (rates["search"] + rates["email"])


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_it_runs_in_replay_and_reaches_every_output(site, touchline):  # noqa: F811
    share = train()
    assert NAME in touchline("replay", "events.jsonl", "--model", "model", "--out", "out").out
    record = json.loads(Path("out/attributions.jsonl").read_text())
    assert record["touches"][0]["credit"][NAME] == pytest.approx(share)
    row = pl.read_csv("out/channels.csv").filter(channel="search", model=NAME)
    assert row["value"].item() == pytest.approx(100 * share)
    assert NAME in Path("out/report.html").read_text()
    assert api.score("events.jsonl", model="model")[NAME][0] == pytest.approx(share)
    assert {each.suffix for each in Path("model").iterdir()} == {".json", ".safetensors"}


def test_what_a_model_with_a_baseline_leaves_goes_to_the_baseline(site):
    edit(site / f"{NAME}.py", "    name =", "    has_baseline = True\n    name =")
    edit(site / f"{NAME}.py", "return rate /", "return 0.25 * rate /")
    train()
    channels = api.replay("events.jsonl", model="model").summary["channels"]
    assert channels["(baseline)"]["models"][NAME]["value"] == pytest.approx(75)


@pytest.mark.real_kafka
@pytest.mark.slow
def test_it_runs_in_a_worker(site, live):
    share = train()
    live.run("model", "push", "model")
    live.ready_worker()
    live.produce(EVENTS)
    assert live.settled()["channels"]["search"]["models"][NAME]["value"] == pytest.approx(
        100 * share
    )
    (record,) = standing(live.read("attributions"))
    assert record["touches"][0]["credit"][NAME] == pytest.approx(share)


def test_a_folder_whose_model_is_not_installed_is_refused(site):
    train()
    shutil.rmtree(site)
    with pytest.raises(TouchlineError, match=f"does not know the model {NAME}. Install"):
        ModelBundle.load("model")


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("*.py", "return rate /", "return 2 * rate /", "at most one conversion"),
        ("*.py", "import numpy", "import missing", "cannot be imported"),
        ("*.py", f'name = "{NAME}"', 'name = "other"', "entry point's name"),
        ("*/entry_points.txt", f"{NAME} =", "linear =", "needs another name"),
        ("*/entry_points.txt", f"{NAME} =", "../up =", "needs another name"),
    ],
)
def test_a_broken_model_stops_training(site, file, old, new, message):
    edit(next(site.glob(file)), old, new)
    with pytest.raises(TouchlineError, match=message):
        train()


def test_the_manuals_check_runs(site):
    manual = (ROOT / "docs/custom-models.md").read_text(encoding="utf-8")
    (code,) = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    exec(code, {})
