"""A real PostgreSQL."""

import os
import shutil
import signal
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from scripts.programs import find_or_install, run_quietly
from scripts.server import HOST, STOP_SECONDS, Server, free_port

USER, PASSWORD = "touchline", "only-for-tests"
_NOBODY = 65534
# PostgreSQL refuses to run as root, and nobody else can read what is in root's cache.
_IS_ROOT = os.geteuid() == 0
_RUN_AS = ["setpriv", f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups"] * _IS_ROOT


@cache
def postgres_programs() -> Path:
    """The folder of `postgres` and `initdb`."""
    program = find_or_install(
        "postgres",
        debian="postgresql",
        conda=None if _IS_ROOT else "postgresql",
        also_in="/usr/lib/postgresql/*/bin",
        is_suitable=lambda path: not subprocess.run([*_RUN_AS, "test", "-x", path]).returncode,
    )
    return Path(program).resolve().parent


class PostgresServer(Server):
    """`config` adds to postgresql.conf. As root, `directory` must be one that all can reach."""

    ready_message = "database system is ready to accept connections"

    def __init__(self, directory: Path | str, config: Mapping[str, object] | None = None) -> None:
        super().__init__(directory)
        port = free_port()
        self.url = f"postgresql://{USER}:{PASSWORD}@{HOST}:{port}/postgres"
        self._config = {"listen_addresses": HOST, "port": port, "unix_socket_directories": ""}
        self._config |= config or {}

    def prepare(self) -> list[str]:
        data, programs = self.directory / "data", postgres_programs()
        if not data.exists():
            (password := self.directory / "password").write_text(PASSWORD)
            for path in (self.directory, password) * _IS_ROOT:
                shutil.chown(path, _NOBODY)
            login = [f"--username={USER}", f"--pwfile={password}", "--auth=scram-sha-256"]
            plain = ["--encoding=UTF8", "--no-locale", "--no-sync"]
            run_quietly([*_RUN_AS, programs / "initdb", *login, *plain, data])
        options = [f"--{name}={value}" for name, value in self._config.items()]
        return [*_RUN_AS, str(programs / "postgres"), "-D", str(data), *options]

    def stop(self) -> None:
        self._end(signal.SIGINT)  # SIGTERM would wait for every client to leave

    def kill(self) -> None:
        self._end(signal.SIGQUIT)  # no checkpoint, but its children end too

    def _end(self, how: signal.Signals) -> None:
        if self._process is not None:
            self._process.send_signal(how)
            self._process.wait(STOP_SECONDS)


@contextmanager
def temporary_postgres(**config: object) -> Iterator[PostgresServer]:
    with (
        TemporaryDirectory(prefix="touchline-postgres-") as folder,
        PostgresServer(folder, config) as server,
    ):
        yield server
