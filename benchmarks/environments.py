"""Other projects' software, installed on first use into the cache folder and never into .venv."""

import hashlib
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from scripts.programs import cache_directory, exclusive, run_quietly


def python_with(name: str, *requirements: str, python: str = sys.executable) -> Path:
    """The interpreter of an environment that holds only `requirements` and what they need.

    `python` names an older version, for software that has no build for ours.
    """

    def install(folder: Path) -> None:
        uv = shutil.which("uv") or cache_directory() / "uv/bin/uv"  # where `make install` puts it
        run_quietly([uv, "venv", "--python", python, folder])
        options = ("--compile-bytecode", "--python", folder / "bin/python")
        run_quietly([uv, "pip", "install", *options, *requirements])

    return _installed(name, f"{sys.version} {python} {requirements}", install) / "bin/python"


def classpath_with(pom: Path, source: Path) -> str:
    """The jars that `pom` names, and `source` compiled against them."""

    def install(folder: Path) -> None:
        folder.mkdir()
        copy = shutil.copy(pom, folder / "pom.xml")  # Maven writes beside the file it reads
        goal = ("dependency:copy-dependencies", f"-DoutputDirectory={folder}")
        run_quietly(["mvn", "--batch-mode", "--quiet", "--file", copy, *goal])
        run_quietly(["javac", "-cp", folder / "*", "-d", folder, source])

    folder = _installed(source.stem, pom.read_text() + source.read_text(), install)
    return f"{folder}:{folder / '*'}"


def _installed(name: str, recipe: str, install: Callable[[Path], None]) -> Path:
    digest = hashlib.sha256(recipe.encode()).hexdigest()[:12]
    folder = cache_directory() / "peers" / f"{name}-{digest}"
    with exclusive(folder.parent / f"{name}.lock"):
        if not (complete := folder / "complete").exists():
            print(f"Installing {name} (once)...", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            install(folder)
            complete.touch()
    return folder
