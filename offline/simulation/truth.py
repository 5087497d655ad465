"""What caused the conversions, and its file, which a user may also write from an experiment."""

import json
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import msgspec

from touchline.models.errors import TouchlineError

_Amount = Annotated[float, msgspec.Meta(ge=0, le=sys.float_info.max)]
_MAX_BYTES = 10_000_000
_EXAMPLE = '{"schema": 1, "channels": {"email": {"conversions": 120}}}'


class Effect(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    conversions: _Amount
    value: _Amount | None = None


class _File(msgspec.Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    schema: Literal[1]
    world: str | None = None
    channels: Annotated[dict[str, Any], msgspec.Meta(min_length=1)]
    organic: Effect | None = None
    campaigns: dict[str, dict[str, Effect]] = {}


@dataclass(frozen=True)
class Truth:
    """A simulation gives every field, and its channels and `organic` sum to all conversions."""

    channels: dict[str, Effect]
    organic: Effect | None = None
    world: str | None = None
    campaigns: dict[str, dict[str, Effect]] = field(default_factory=dict)  # by channel

    def save(self, path: Path | str) -> None:
        file = _File(
            schema=1,
            world=self.world,
            channels=self.channels,
            organic=self.organic,
            campaigns=self.campaigns,
        )
        try:
            Path(path).write_bytes(msgspec.json.format(msgspec.json.encode(file)) + b"\n")
        except OSError as error:
            raise TouchlineError(f"{path} cannot be written: {error.strerror}") from None

    @classmethod
    def load(cls, path: Path | str) -> Self:
        try:
            with Path(path).open("rb") as stream:
                text = stream.read(_MAX_BYTES + 1)
            if len(text) > _MAX_BYTES:
                raise ValueError(f"it is over {_MAX_BYTES:,} bytes")
            file = msgspec.convert(json.loads(text, object_pairs_hook=_without_repeats), _File)
            channels = {name: _effect(name, each) for name, each in file.channels.items()}
        except OSError as error:
            raise TouchlineError(f"{path} cannot be read: {error.strerror}") from None
        except (ValueError, RecursionError) as error:
            raise TouchlineError(
                f"{path} is not a truth file: {error}. Write JSON such as {_EXAMPLE}"
            ) from None
        return cls(channels, file.organic, file.world, file.campaigns)


def truth_path(events: Path) -> Path:
    """Where the truth of a file of events goes by default: a.csv.gz has a.truth.json."""
    return beside(events, "truth.json")


def beside(events: Path, ending: str) -> Path:
    plain = events.with_suffix("") if events.suffix.lower() == ".gz" else events
    return events.parent / f"{plain.stem}.{ending}"


def _effect(channel: str, fields: object) -> Effect:
    try:
        return msgspec.convert(fields, Effect)
    except msgspec.ValidationError as error:
        raise ValueError(f"channel {channel!r}: {error}") from None


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    for name, count in Counter(name for name, _ in pairs).items():
        if count > 1:
            raise ValueError(f"{name!r} is given {count} times")
    return dict(pairs)
