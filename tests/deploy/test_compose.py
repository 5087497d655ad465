"""The compose files, as far as they can be run without a Docker engine."""

import json
import os
import shutil
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import pytest
import yaml

from scripts.programs import find_or_install
from scripts.server import free_port, wait_until
from tests.deploy.watching import ROOT
from tests.reference import standing


@cache
def compose_program():
    plugin = ["docker", "compose"]
    if (
        shutil.which("docker")
        and not subprocess.run([*plugin, "version"], capture_output=True).returncode
    ):
        return plugin
    return [find_or_install("docker-compose", debian="docker-compose", conda="docker-compose")]


def services(*overrides):
    files = [f"--file={ROOT / name}" for name in ("docker-compose.yml", *overrides)]
    files += ["--profile=postgres"]
    result = subprocess.run([*compose_program(), *files, "config"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return yaml.safe_load(result.stdout)["services"]


def test_services_are_pinned_checked_and_on_loopback():
    for name, service in services().items():
        assert "build" in service or service["image"].count(".") >= 2, name
        assert service["healthcheck"]["test"], name
        assert all("127.0.0.1" in str(port) for port in service.get("ports", ())), name
    for service in yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"].values():
        for volume in service.get("volumes", ()):
            assert not volume.startswith(".") or (ROOT / volume.split(":")[0]).is_dir(), volume


def test_the_sink_has_the_workers_settings_and_waits_for_its_profile():
    stack = services()
    assert stack["sink"]["environment"].items() > stack["worker"]["environment"].items()
    assert {name for name in stack if stack[name].get("profiles")} == {"postgres", "sink"}


def test_only_the_gpu_override_builds_for_a_gpu():
    plain, retrainer = services()["retrainer"], services("docker-compose.gpu.yml")["retrainer"]
    assert "args" not in plain["build"]
    assert retrainer["build"]["args"] == {"TORCH": "cuda"}
    assert retrainer["environment"] == plain["environment"] | {"TOUCHLINE_DEVICE": "cuda"}


@pytest.mark.chaos
@pytest.mark.real_kafka
def test_the_compose_commands_lead_to_learned_credits(live, monkeypatch):
    stack, started, metrics = services(), {}, f"127.0.0.1:{free_port()}"
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:/usr/bin:/bin")
    del live.given["partitions"]

    def local(words):
        return [w.replace("/app/", f"{ROOT}/").replace("127.0.0.1:9464", metrics) for w in words]

    def start(name):
        """As compose does: once what it depends on is healthy. Only the addresses are ours."""
        service = stack[name]
        if name in started or "build" not in service:
            return
        for needed in service["depends_on"]:
            start(needed)
        for variable, value in service["environment"].items():
            live.given.setdefault(variable.removeprefix("TOUCHLINE_").lower(), value)
        for _ in range(service.get("deploy", {}).get("replicas", 1)):
            started[name] = live.start(*local(service["command"]), metrics=metrics)
        kind, *probe = local(service["healthcheck"]["test"])
        probe = ["sh", "-c", *probe] if kind == "CMD-SHELL" else probe

        def is_healthy():
            assert started[name].running, started[name].log
            time.sleep(1)
            env = os.environ | live.env()
            return subprocess.run(probe, env=env, capture_output=True).returncode == 0

        wait_until(is_healthy, f"{name} to be healthy", 300)

    start("worker")
    before = live.settled(120)
    wait_until(lambda: live.settled()["conversions"] > before["conversions"], "more traffic", 120)
    started.pop("traffic").stop()
    stopped = live.settled()
    start("traffic")
    wait_until(lambda: live.settled()["conversions"] > stopped["conversions"], "it to go on", 120)

    status = live.settled()
    assert status["events"]["rejected"] == status["events"]["duplicate"] == 0
    assert "(unscored)" not in status["channels"]
    credited = [record for record in standing(live.read("attributions")) if record["touches"]]
    assert len(credited) > 1000
    for record in credited:
        assert sum(touch["credit"]["darnn"] for touch in record["touches"]) == pytest.approx(1)
    wait_until(lambda: live.read("channels"), "a summary", 60)
    email = json.loads(live.read("channels")[-1])["channels"]["email"]["models"]
    assert email["darnn"]["roas"] > 0
    assert email["incremental"]["roas"] > 0 and email["incremental"]["verdict"]
