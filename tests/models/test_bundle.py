import json
import subprocess
import sys

import numpy as np
import pytest
import torch

from tests.models.builders import tiny_bundle
from touchline.models.bundle import ModelBundle
from touchline.models.errors import TouchlineError
from touchline.models.interface import SavedModel
from touchline.models.model_files import FORMAT, ModelFiles

WEIGHTS = "darnn.safetensors"


def files_of(name="darnn", config=None, weights=None):
    """Files with a true checksum around a changed model."""
    saved = tiny_bundle().darnn.saved()
    changed = SavedModel(saved.config | (config or {}), saved.weights | (weights or {}))
    return ModelFiles(
        {name: changed, "incremental": tiny_bundle().incremental.saved()}, (), {}
    ).encode()


def test_a_saved_model_replaces_the_old_one_and_scores_the_same(trained, unseen, tmp_path):
    folder = tmp_path / "new" / "model"
    tiny_bundle().save(folder)
    trained.save(folder)
    loaded = ModelBundle.load(folder, "cpu")
    assert sorted(path.name for path in folder.iterdir()) == [
        WEIGHTS,
        "incremental.safetensors",
        "model.json",
    ]
    assert (loaded.version, loaded.features) == (trained.version, ("device",))
    credits = (each.score(unseen).credits["incremental"] for each in (loaded, trained))
    assert np.array_equal(*credits)
    assert loaded.metadata == trained.metadata
    assert np.array_equal(loaded.probability(unseen), trained.score(unseen).probability)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        (WEIGHTS, lambda data: data[:-9], "darnn.safetensors is cut short"),
        (WEIGHTS, lambda data: b"", "darnn.safetensors is cut short"),
        (WEIGHTS, lambda data: data[:-4] + b"\0\0\0\1", "does not match its version"),
        ("model.json", lambda data: data[:-9], "model.json is cut short"),
        ("model.json", lambda data: b"\xff\x00", "model.json is cut short"),
        ("model.json", lambda data: b"[]", "not a model's manifest"),
        ("model.json", lambda data: data.replace(b"search", b"seance"), "does not match"),
    ],
)
def test_a_damaged_file_is_refused(name, damage, message):
    files = tiny_bundle().to_files()
    with pytest.raises(TouchlineError, match=message):
        ModelBundle.from_files(files | {name: damage(files[name])})


@pytest.mark.parametrize("name", [WEIGHTS, "model.json"])
def test_a_missing_file_is_named(name, tmp_path):
    tiny_bundle().save(tmp_path)
    (tmp_path / name).unlink()
    with pytest.raises(TouchlineError, match=name):
        ModelBundle.load(tmp_path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"weights": {"click.output.bias": np.float32([np.nan])}}, "NaN"),
        ({"config": {"intercept": float("nan")}}, "does not describe its weights"),
        ({"config": {"hidden_size": 3}}, "does not describe its weights"),
        ({"name": "oracle"}, "does not know the model oracle"),
    ],
)
def test_an_unusable_model_is_refused(changes, message):
    with pytest.raises(TouchlineError, match=message):
        ModelBundle.from_files(files_of(**changes))


def test_a_newer_format_is_refused_by_name():
    with pytest.raises(TouchlineError, match=f"has format {FORMAT + 1}.*Upgrade"):
        ModelBundle.from_files({"model.json": json.dumps({"format": FORMAT + 1}).encode()})


def test_a_folder_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(TouchlineError, match=r"Cannot save the model in .*taken"):
        tiny_bundle().save(tmp_path / "taken")


@pytest.mark.parametrize(("device", "message"), [("cuda", "no GPU"), ("tpu", "auto, cpu or cuda")])
def test_a_device_that_is_not_there_is_refused(device, message, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(TouchlineError, match=message):
        ModelBundle.from_files(tiny_bundle().to_files(), device)


def test_importing_the_models_imports_neither_torch_nor_scipy():
    program = (
        "import sys; from touchline.models import bundle, markov, rules, training;"
        "assert not {'torch', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
