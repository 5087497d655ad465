"""The files of the sources that `touchline.toml` describes."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from touchline.models.errors import TouchlineError
from touchline.streamer.settings import Settings, Source

Content = Literal["events", "spend", "paths"]
_KEYS = {"--map": "columns", "--format": "format", "--spend": "constants"}


def project_files(settings: Settings, content: Content) -> list[Path]:
    """Raises TouchlineError for a pattern that matches nothing, which would leave a silent gap."""
    found: dict[Path, Path] = {}
    for name, source in _sources(settings, content).items():
        for pattern in source.files:
            if not (paths := _matches(pattern)):
                raise TouchlineError(f"sources.{name}.files: no file matches {pattern!r}")
            found |= {path.resolve(): path for path in paths}
    return list(found.values())


def readings(path: Path, settings: Settings, content: Content) -> list[Settings]:
    """The settings to read a file with: one for each source that names it, or else `settings`."""
    own = path.resolve()
    return [
        settings.reading(name)
        for name, source in _sources(settings, content).items()
        if any(
            own == (named := Path(each).expanduser().resolve()) or own.full_match(named)
            for each in source.files
        )
    ] or [settings]


@contextmanager
def in_its_terms(settings: Settings) -> Iterator[None]:
    """Flags do not reach a described source, so an error that suggests one names the key too."""
    try:
        yield
    except TouchlineError as error:
        name, said = settings.source.name, str(error)
        if keys := [
            f"sources.{name}.{key}" for flag, key in _KEYS.items() if name and flag in said
        ]:
            raise type(error)(f"{said}. In touchline.toml, that is {' or '.join(keys)}") from None
        raise


def _sources(settings: Settings, content: Content) -> dict[str, Source]:
    return {name: each for name, each in settings.sources.items() if each.content == content}


def _matches(pattern: str) -> list[Path]:
    if (path := Path(pattern).expanduser()).is_file():  # a download's name may hold [ and ]
        return [path]
    found = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
    return sorted(each for each in found if not each.is_dir())
