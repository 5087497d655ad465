"""Replacing files so that a reader, or a crash, never finds one half written."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing_files(directory: Path) -> Iterator[Path]:
    """Yields an empty folder. If the block succeeds, its files replace those in `directory`.

    All are written before any is replaced, so a full disk leaves the old files as they were.
    """
    with tempfile.TemporaryDirectory(prefix=".touchline-", dir=directory) as folder:
        yield Path(folder)
        for file in sorted(Path(folder).iterdir()):
            file.replace(directory / file.name)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write to. If the block succeeds, that file replaces `path`."""
    with replacing_files(path.parent) as folder:
        yield folder / path.name
