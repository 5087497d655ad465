"""Touchline from Python. Give a path or a polars or pandas frame, and get frames of that kind.

Keyword arguments that are not listed are settings, such as `timeout="7d"`. Neither variables nor
`touchline.toml` are read, so a notebook gives the same result everywhere.
"""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from touchline.models.bundle import ModelBundle
from touchline.models.errors import TouchlineError, UsageError
from touchline.models.markov.chain import MAX_ORDER
from touchline.offline.analysis.findings import Findings
from touchline.offline.analysis.path_text import path_table, read_paths
from touchline.offline.analysis.paths import (
    PATH_MODELS,
    USUAL_PATH_MODELS,
    Transforms,
    attribute_paths,
    spend_by_channel,
)
from touchline.offline.results import refuse_overwriting_inputs, save_findings
from touchline.offline.tables.frames import PandasFrame, is_pandas, to_polars
from touchline.streamer.settings import Settings, checked_settings
from touchline.streamer.totals.figures import Order

if TYPE_CHECKING:
    from touchline.offline.replay.sources import Source


Table = str | Path | pl.DataFrame | pl.LazyFrame | PandasFrame
SpendFiles = Table | list[Table] | None
Frame = Any  # a pandas frame if one was given, else a polars frame


@dataclass(frozen=True)
class Attribution:
    _findings: Findings
    _as_pandas: bool
    _inputs: Sequence[Path]

    @property
    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        return self._findings.summary

    @cached_property
    def channels(self) -> Frame:
        """One row for each channel and model: conversions, value, returns and removal effect."""
        return _returned(self._findings.channel_table(), self._as_pandas)

    @cached_property
    def transitions(self) -> Frame:
        """The Markov chain: from, to, count and probability."""
        return _returned(self._findings.transition_table(), self._as_pandas)

    @cached_property
    def paths(self) -> Frame:
        """ChannelAttribution's table, with each path once."""
        assert self._findings.paths is not None
        return _returned(path_table(self._findings.paths), self._as_pandas)

    def save(self, directory: str | Path, tables: str = "csv") -> None:
        """Write the summary, the report, and the three tables as "csv" or "parquet"."""
        if tables not in ("csv", "parquet"):
            raise UsageError(f"tables is {tables!r}; use 'csv' or 'parquet'")
        refuse_overwriting_inputs(self._inputs, Path(directory))
        save_findings(self._findings, Path(directory), tables)


def paths(
    table: Table,
    *,
    order: Order | None = None,
    models: Sequence[str] = USUAL_PATH_MODELS,
    sep: str = ">",
    literal: bool = False,
    spend: Mapping[str, float] | str | Path | None = None,
    drop: Sequence[str] = (),
    collapse_repeats: bool = False,
    first_occurrences: bool = False,
    **settings: object,
) -> Attribution:
    """Attribute a table of `path`, `total_conversions`, `total_conversion_value`, `total_null`."""
    chosen = checked_settings(settings)
    transforms = Transforms(_listed(drop), collapse_repeats, first_occurrences)
    found = transforms.apply(read_paths([_table(table)], chosen, sep, literal))
    wanted = PATH_MODELS if models == "all" else _listed(models)
    findings = attribute_paths(
        found, wanted, _checked(order, chosen), _spent(spend, chosen), chosen
    )
    return Attribution(findings, is_pandas(table), _files(table, spend))


def replay(
    events: Table,
    *,
    model: ModelBundle | str | Path | None = None,
    until: str | datetime | None = None,
    order: Order | None = None,
    spend: SpendFiles = None,
    intervals: bool = False,
    shapley: bool = False,
    **settings: object,
) -> Attribution:
    """Run the engine over events, as `touchline replay` does."""
    from touchline.offline.analysis.events import analyse
    from touchline.streamer.totals.summary import View

    bundle, chosen = _with_model(model, settings)
    with _opened(events, chosen, until, spend) as source:
        view = View(order=_checked(order, chosen))
        findings = analyse(
            source, chosen, bundle, view, intervals=intervals, shapley=shapley, keep_paths=True
        )
    return Attribution(findings, is_pandas(events), _files(events, *_each(spend)))


def train(
    events: Table,
    *,
    spend: SpendFiles = None,
    experiments: Table | None = None,
    until: str | datetime | None = None,
    seed: int = 0,
    **settings: object,
) -> ModelBundle:
    """Train the learned models. The result's `save(folder)` writes what `model push` reads."""
    from touchline.offline.spend.experiments import read_experiments
    from touchline.offline.training.train import train_from

    chosen = checked_settings(settings)
    tests = read_experiments(None if experiments is None else _table(experiments), chosen)
    with _opened(events, chosen, until, spend, needs_days=True) as source:
        return train_from(source, chosen, seed, experiments=tests)


def score(
    events: Table,
    *,
    model: ModelBundle | str | Path | None = None,
    until: str | datetime | None = None,
    **settings: object,
) -> Frame:
    """The table of credits, and a row for each touch of the journeys that did not convert."""
    from touchline.offline.analysis.touch_table import touch_table

    bundle, chosen = _with_model(model, settings)
    with _opened(events, chosen, until) as source:
        return _returned(touch_table(source, chosen, bundle), is_pandas(events))


def _with_model(
    model: ModelBundle | str | Path | None, settings: dict[str, object]
) -> tuple[ModelBundle | None, Settings]:
    chosen = checked_settings(settings)
    bundle = ModelBundle.load(model, chosen.device) if isinstance(model, str | Path) else model
    return bundle, chosen.keeping(bundle.features if bundle else ())


@contextmanager
def _opened(
    events: Table,
    settings: Settings,
    until: str | datetime | None,
    spend: SpendFiles = None,
    needs_days: bool = False,
) -> Iterator[Source]:
    from touchline.offline.history.loading import Spend
    from touchline.offline.replay.sources import open_source
    from touchline.streamer.events.times import given_time

    end = given_time(None if until is None else str(until), "until", settings.timezone)
    if isinstance(spend, Mapping):
        raise UsageError("give spend as a spend file or a frame like one, or as `spend` events")
    with tempfile.TemporaryDirectory(prefix="touchline-") as directory:
        copies: dict[str, str] = {}

        def as_file(table: Table, called: str) -> Path:
            if isinstance(given := _table(table), Path):
                return given
            given.write_parquet(
                copy := Path(directory) / f"{len(copies)}.parquet", compression="lz4"
            )
            copies[str(copy)] = called
            return copy

        spent = Spend([as_file(each, "the spend frame") for each in _each(spend)], needs_days)
        try:
            with open_source([as_file(events, "the frame")], settings, end, spent) as source:
                yield source
        except TouchlineError as error:
            message = str(error)
            for copy, called in copies.items():
                message = message.replace(copy, called)
            raise type(error)(message) from None


def _table(table: Table) -> Path | pl.DataFrame:
    return Path(table) if isinstance(table, str | Path) else to_polars(table)


def _each(spend: SpendFiles) -> Sequence[Table]:
    return spend if isinstance(spend, list) else [] if spend is None else [spend]


def _files(*given: object) -> list[Path]:
    return [Path(each) for each in given if isinstance(each, str | Path)]


def _spent(spend: Any, settings: Settings) -> dict[str, float]:
    if spend is None or _files(spend):
        return spend_by_channel(_files(spend), settings)
    try:
        spent = {str(channel).strip(): float(cost) for channel, cost in spend.items()}
    except AttributeError, TypeError, ValueError:
        raise UsageError("give spend as a mapping from channel to number, or as a path") from None
    if wrong := [name for name, cost in spent.items() if not 0 <= cost <= 1e18]:
        raise UsageError(f"the spend of {wrong[0]!r} is not a number from 0 to 1e18")
    return spent


def _returned(frame: pl.DataFrame, as_pandas: bool) -> Frame:
    return frame.to_pandas() if as_pandas else frame


def _listed(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _checked(order: Order | None, settings: Settings) -> Order:
    if order not in (None, "auto", *range(1, MAX_ORDER + 1)):
        raise UsageError(f"order is {order!r}; use 1 to {MAX_ORDER}, or 'auto'")
    return "auto" if order == "auto" else int(order or settings.markov_order)
