"""Fixtures for all tests: shared servers, and isolation from the developer's own settings."""

import os
import shutil
import tempfile
import uuid
from pathlib import Path

import pytest

from scripts.mock_kafka import reason_for_mock
from scripts.shared_servers import SharedServers

# Tests run side by side, where numpy's and torch's own threads would only spin.
os.environ.setdefault("OMP_NUM_THREADS", "1")

SERVERS = pytest.StashKey[SharedServers]()


def pytest_configure(config):
    # The controlling process owns the folder, so servers are stopped even if a worker crashes.
    if hasattr(config, "workerinput"):
        config.stash[SERVERS] = SharedServers(Path(config.workerinput["servers"]))
        return
    servers = config.stash[SERVERS] = SharedServers(Path(tempfile.mkdtemp(prefix="touchline-")))
    config.add_cleanup(lambda: shutil.rmtree(servers.directory))
    config.add_cleanup(servers.stop)  # cleanups run last to first


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["servers"] = str(node.config.stash[SERVERS].directory)


def pytest_make_parametrize_id(val, argname):
    """Zipped bytes hold the time, and test processes must agree on every test's name."""
    return argname if isinstance(val, bytes) else None


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_kafka") and (reason := reason_for_mock()):
        pytest.skip(reason)


def pytest_terminal_summary(terminalreporter):
    if reason := reason_for_mock():
        terminalreporter.write_line(f"{reason}; tests marked real_kafka are skipped.", yellow=True)


@pytest.fixture(scope="session")
def kafka(pytestconfig):
    """The bootstrap address of a broker that all tests share: keep to your `namespace`."""
    return pytestconfig.stash[SERVERS].kafka(mock=reason_for_mock() is not None)


@pytest.fixture(scope="session")
def redis_url(pytestconfig):
    """The URL of a Redis that all tests share: keep to your `namespace`, and never flush it."""
    return pytestconfig.stash[SERVERS].redis()


@pytest.fixture
def namespace():
    return f"test-{uuid.uuid4().hex[:12]}"


def isolate(monkeypatch, directory):
    for name in list(os.environ):
        if name.upper().startswith("TOUCHLINE_"):
            monkeypatch.delenv(name)
    monkeypatch.chdir(directory)


@pytest.fixture(scope="session", autouse=True)
def isolated_session(tmp_path_factory):
    """Covers module and session fixtures, which are set up before `isolated_test`."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        isolate(monkeypatch, tmp_path_factory.mktemp("session"))
        yield


@pytest.fixture(autouse=True)
def isolated_test(monkeypatch, tmp_path):
    """No test reads a developer's variables or touchline.toml, or reaches their servers."""
    isolate(monkeypatch, tmp_path)


@pytest.fixture(scope="session", autouse=True)
def shorter_chains():
    """A third of the sweeps give the same estimates a little less exactly, in half the time."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr("touchline.models.incremental.posterior._MOST_THINNING", 1)
        yield
