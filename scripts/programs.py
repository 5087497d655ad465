"""Finds the programs that tests need, and installs those that are missing."""

import fcntl
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from glob import glob
from pathlib import Path


class ServiceError(RuntimeError):
    """A program could not be installed, or a server could not be started."""


def cache_directory() -> Path:
    """Where downloads are kept, shared by all of this user's checkouts."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "touchline"


@contextmanager
def exclusive(lock_file: Path) -> Iterator[None]:
    """Blocks until no other process holds `lock_file`."""
    lock_file.parent.mkdir(parents=True, exist_ok=True)
    with lock_file.open("w") as handle:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield


def run_quietly(command: Sequence[str | Path]) -> str:
    """Returns the command's output. Raises ServiceError, quoting it, if the command fails."""
    finished = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if finished.returncode:
        raise ServiceError(f"{Path(command[0]).name} failed:\n{finished.stdout[-3000:]}")
    return finished.stdout


def find_or_install(
    program: str,
    *,
    debian: str,
    conda: str | None = None,
    is_suitable: Callable[[str], bool] = lambda path: True,
    unpack: bool = False,
    also_in: str = "",
) -> str:
    """Returns the path of `program`, from PATH or else from the named package.

    conda-forge is tried first, since it installs into the cache and leaves the system alone.
    Debian's package is installed only by root: nothing here asks for a password. With `unpack`
    it is only unpacked into the cache, for a package that would start a server of its own.
    `also_in` is a pattern of folders that the package uses, and that are not on PATH.
    """
    prefix = cache_directory() / "programs" / program

    def find() -> str | None:
        folders = (None, prefix / "bin", prefix / "usr/bin", *glob(also_in))  # noqa: PTH207
        candidates = (shutil.which(program, path=folder) for folder in folders)
        return next((path for path in candidates if path and is_suitable(path)), None)

    if path := find():
        return path
    failures = []
    with exclusive(cache_directory() / "install.lock"):
        if path := find():  # another process installed it while this one waited
            return path
        for commands in _ways_to_install(prefix, debian, conda, unpack):
            print(f"Installing {program} with {commands[0][0]}...", file=sys.stderr)
            try:
                for command in commands:
                    run_quietly(command)
            except ServiceError as error:
                failures.append(str(error))
            if path := find():
                return path
    advice = (
        f"Found no suitable {program} and could not install one. Put a current version on PATH "
        f"(on Debian or Ubuntu: sudo apt-get install {debian})."
    )
    raise ServiceError("\n".join([*failures, advice]))


def _ways_to_install(
    prefix: Path, debian: str, conda: str | None, unpack: bool
) -> Iterator[list[list[str]]]:
    client = next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)
    if conda and client:
        channel = ["--override-channels", "--channel", "conda-forge"]
        yield [[client, "create", "--yes", "--prefix", str(prefix), *channel, conda]]
    if unpack and shutil.which("apt-get"):
        script = 'mkdir -p "$0" && cd "$0" && apt-get download "$1" && dpkg-deb -x "$1"_*.deb .'
        fetch = ["sh", "-c", script, str(prefix), debian]
        yield [["apt-get", "update"], fetch] if os.geteuid() == 0 else [fetch]
    elif os.geteuid() == 0 and shutil.which("apt-get"):
        install = ["apt-get", "install", "--yes", "--no-install-recommends", debian]
        yield [["apt-get", "update"], ["env", "DEBIAN_FRONTEND=noninteractive", *install]]
