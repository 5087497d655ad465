"""A finished simulation, and how it is written out."""

import gzip
import io
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

from touchline.models.errors import TouchlineError, UsageError
from touchline.offline.simulation.response import Response
from touchline.offline.simulation.tracking import FEATURES
from touchline.offline.simulation.truth import Truth

_TIME_FORMAT = "%Y-%m-%dT%H:%M:%S%.fZ"
_SLICE_ROWS = 100_000


@dataclass(frozen=True)
class Simulation:
    events: pl.DataFrame  # in time order; each of `features` is a column
    truth: Truth
    features: tuple[str, ...] = FEATURES
    experiments: pl.DataFrame | None = None  # channel, from, to, conversions, standard_error
    sale: tuple[date, date] | None = None  # its first and last day, which no event tells
    responses: tuple[Response, ...] = ()

    def caused_value(self, multiples: Mapping[str, float]) -> float:
        """The value that all ads would be expected to cause, at these multiples of daily spend."""
        if not self.responses:
            raise UsageError(f"the world {self.truth.world!r} has no response curves")
        for name, multiple in multiples.items():
            if name not in self.truth.channels:
                raise UsageError(
                    f"{name!r} is no paid channel; use {', '.join(self.truth.channels)}"
                )
            if not 0 <= multiple < math.inf:
                raise UsageError(f"the multiple of {name!r} is {multiple}; use 0 or more")
        return sum(each.value_at(multiples.get(each.channel, 1)) for each in self.responses)

    def anonymised(self) -> Simulation:
        """The same with meaningless names for its campaigns and channels, except direct."""
        events, truth, tests = self.events, self.truth, self.experiments
        rng = np.random.default_rng(len(events))
        named = {*events["channel"].drop_nulls(), *truth.channels}
        direct = {name: name for name in named if name.lower() == "direct"}
        channels = direct | _aliases("ch", named - set(direct), rng)
        named = set(events["campaign"].drop_nulls()).union(*truth.campaigns.values())
        campaigns = _aliases("c", named, rng)
        channel = pl.col("channel").replace(channels)
        by_campaign = {name: _renamed(each, campaigns) for name, each in truth.campaigns.items()}
        return replace(
            self,
            events=events.with_columns(channel, pl.col("campaign").replace(campaigns)),
            truth=replace(
                truth,
                channels=_renamed(truth.channels, channels),
                campaigns=_renamed(by_campaign, channels),
            ),
            experiments=None if tests is None else tests.with_columns(channel),
            responses=tuple(replace(r, channel=channels[r.channel]) for r in self.responses),
        )

    def records(self) -> list[bytes]:
        """The events as JSON records, as `write` puts them in JSON Lines."""
        return [record for part in self._json_slices() for record in part]

    def write(self, path: Path | str) -> None:
        """Writes .jsonl, .csv or .parquet, gzipped if the name ends in .gz."""
        path = Path(path)
        name = path.name.lower()
        suffix = Path(name.removesuffix(".gz")).suffix
        if suffix not in (".jsonl", ".csv", ".parquet"):
            raise UsageError(f"{path} must end in .jsonl, .csv or .parquet, with or without .gz")
        try:
            # No time in the gzip header, so that one seed gives one file.
            with (
                gzip.GzipFile(path, "wb", compresslevel=1, mtime=0)
                if name.endswith(".gz")
                else path.open("wb")
            ) as file:
                for block in self._blocks(suffix):
                    file.write(block)
        except OSError as error:
            raise TouchlineError(f"{path} cannot be written: {error.strerror}") from None

    def write_experiments(self, path: Path | str) -> None:
        if self.experiments is None:
            raise UsageError(f"the world {self.truth.world!r} has no experiments")
        try:
            Path(path).write_text(self.experiments.write_csv())
        except OSError as error:
            raise TouchlineError(f"{path} cannot be written: {error.strerror}") from None

    def _blocks(self, suffix: str) -> Iterator[bytes]:
        if suffix == ".jsonl":
            yield from (b"\n".join(part) + b"\n" for part in self._json_slices())
        elif suffix == ".csv":
            yield self.events.clear().write_csv().encode()
            for part in self.events.iter_slices(_SLICE_ROWS):
                yield part.write_csv(include_header=False, datetime_format=_TIME_FORMAT).encode()
        else:
            buffer = io.BytesIO()
            self.events.write_parquet(buffer)
            yield buffer.getvalue()

    def _json_slices(self) -> Iterator[list[bytes]]:
        event = pl.struct(pl.all())
        if self.features:
            features = pl.when(pl.col("type") != "conversion").then(pl.struct(self.features))
            event = pl.struct(pl.exclude(self.features), features=features)
        # polars cannot leave nulls out. The first field, which has no comma, is never null.
        record = event.struct.json_encode().str.replace_all(r',"\w+":null', "").cast(pl.Binary)
        for part in self.events.iter_slices(_SLICE_ROWS):
            part = part.with_columns(pl.col("timestamp").dt.to_string(_TIME_FORMAT))
            yield part.select(record).to_series().to_list()


def _aliases(prefix: str, names: set[str], rng: np.random.Generator) -> dict[str, str]:
    numbers = 1 + rng.permutation(len(names))
    return {name: f"{prefix}{number}" for name, number in zip(sorted(names), numbers, strict=True)}


def _renamed[T](items: Mapping[str, T], aliases: Mapping[str, str]) -> dict[str, T]:
    """In the order of the new names, since the old order would tell which is which."""
    return {aliases[name]: items[name] for name in sorted(items, key=aliases.__getitem__)}
