"""Touchline from Python. Give a path or a polars or pandas frame, and get frames of that kind.

Keyword arguments that are not listed are settings, such as `timeout="7d"`. Neither variables nor
`touchline.toml` are read, so a notebook gives the same result everywhere.
"""

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date, datetime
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
from touchline.offline.analysis.summary_table import summary_table
from touchline.offline.arguments import in_arguments, naming_arguments
from touchline.offline.results import refuse_overwriting_inputs, save_findings
from touchline.offline.tables.frames import PandasFrame, is_pandas, to_polars
from touchline.streamer.settings import Settings, checked_settings
from touchline.streamer.totals.figures import Order
from touchline.streamer.totals.view import View

if TYPE_CHECKING:
    from touchline.offline.replay.sources import Source


Table = str | Path | pl.DataFrame | pl.LazyFrame | PandasFrame
Tables = Table | list[Table]
SpendFiles = Table | list[Table | tuple[str, Table]] | None  # a pair names its table's channel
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
    def campaigns(self) -> Frame:
        """One row for each channel, campaign and model."""
        return _returned(self._findings.campaign_table(), self._as_pandas)

    @cached_property
    def breakdown(self) -> Frame:
        """One row for each channel, model, and part that `by` asked for."""
        return _returned(summary_table(self.summary, self._findings.view.splits), self._as_pandas)

    @cached_property
    def daily(self) -> Frame:
        """One row for each day, channel, campaign, model and conversion name."""
        return _returned(self._findings.daily_table(), self._as_pandas)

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
        """Write the summary, the report, and the tables as "csv" or "parquet"."""
        if tables not in ("csv", "parquet"):
            raise UsageError(f"tables is {tables!r}; use 'csv' or 'parquet'")
        refuse_overwriting_inputs(self._inputs, Path(directory))
        save_findings(self._findings, Path(directory), tables)


@naming_arguments
def paths(
    table: Tables,
    *,
    order: Order | None = None,
    models: Sequence[str] = USUAL_PATH_MODELS,
    sep: str = ">",
    literal: bool = False,
    spend: Mapping[str, float] | SpendFiles = None,
    drop: Sequence[str] = (),
    collapse_repeats: bool = False,
    first_occurrences: bool = False,
    **settings: object,
) -> Attribution:
    """Attribute a table of `path`, `total_conversions`, `total_conversion_value`, `total_null`."""
    chosen = checked_settings(settings)
    transforms = Transforms(_listed(drop), collapse_repeats, first_occurrences)
    found = transforms.apply(read_paths(list(map(_table, _each(table))), chosen, sep, literal))
    wanted = PATH_MODELS if models == "all" else _listed(models)
    findings = attribute_paths(
        found, wanted, _checked(order, chosen), _spent(spend, chosen), chosen
    )
    return Attribution(findings, _has_pandas(table), _files(table, spend))


@naming_arguments
def replay(
    events: Tables,
    *,
    model: ModelBundle | str | Path | None = None,
    until: str | datetime | None = None,
    spend: SpendFiles = None,
    first_day: str | date | None = None,
    last_day: str | date | None = None,
    by: str | Sequence[str] = (),
    conversion: str | None = None,
    credit_day: str = "conversion",
    compare: bool = False,
    top: int | str = "all",
    order: Order | None = None,
    intervals: bool = False,
    shapley: bool = False,
    **settings: object,
) -> Attribution:
    """Run the engine over events, as `touchline replay` does."""
    from touchline.offline.analysis.events import analyse

    bundle, chosen = _with_model(model, settings)
    days = _day(first_day, "first_day"), _day(last_day, "last_day")
    view = View.asked(*days, _listed(by), conversion, credit_day, compare, top)
    view = replace(view, order=_checked(order, chosen))
    with _opened(events, chosen, until, spend, view.needs_days) as source:
        findings = analyse(
            source, chosen, bundle, view, intervals=intervals, shapley=shapley, keep_paths=True
        )
    return Attribution(findings, _has_pandas(events), _files(events, spend))


@naming_arguments
def check(
    events: Tables,
    *,
    spend: SpendFiles = None,
    until: str | datetime | None = None,
    **settings: object,
) -> dict[str, Any]:
    """What `check --json` prints: what each source holds, and what to mend."""
    from touchline.offline.analysis.events import check_source

    chosen = checked_settings(settings)
    with _opened(events, chosen, until, spend, in_time_order=True) as source:
        found = check_source(source, chosen)
    for finding in found["findings"]:
        finding["advice"] = in_arguments(finding["advice"], ("spend", "until"))
    return found


@naming_arguments
def train(
    events: Tables,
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


@naming_arguments
def score(
    events: Tables,
    *,
    model: ModelBundle | str | Path | None = None,
    until: str | datetime | None = None,
    conversion: str | None = None,
    **settings: object,
) -> Frame:
    """The table of credits, and a row for each touch of the journeys that did not convert."""
    from touchline.offline.analysis.touch_table import touch_table

    bundle, chosen = _with_model(model, settings)
    with _opened(events, chosen, until) as source:
        return _returned(touch_table(source, chosen, bundle, conversion), _has_pandas(events))


def _with_model(
    model: ModelBundle | str | Path | None, settings: dict[str, object]
) -> tuple[ModelBundle | None, Settings]:
    if "default_conversion" in settings:  # the setting's own name is taken by the argument
        settings["conversion"] = settings.pop("default_conversion")
    chosen = checked_settings(settings)
    bundle = ModelBundle.load(model, chosen.device) if isinstance(model, str | Path) else model
    return bundle, chosen.keeping(bundle.features if bundle else ())


@contextmanager
def _opened(
    events: Tables,
    settings: Settings,
    until: str | datetime | None,
    spend: SpendFiles = None,
    needs_days: bool = False,
    in_time_order: bool = False,
) -> Iterator[Source]:
    from touchline.offline.history.loading import Spend
    from touchline.offline.replay.sources import open_source
    from touchline.streamer.events.times import given_time

    end = given_time(None if until is None else str(until), "until", settings.timezone)
    if isinstance(spend, Mapping):
        raise UsageError("give spend as a spend file or a frame like one, or as `spend` events")
    if not _each(events):
        raise UsageError("give at least one file or frame of events")
    with _as_files() as as_file:
        files = [as_file(each, "the frame") for each in _each(events)]
        spent = Spend(_spend_files(spend, as_file), needs_days)
        with open_source(files, settings, end, spent, in_time_order=in_time_order) as source:
            yield source


@contextmanager
def _as_files() -> Iterator[Callable[[Table, str], Path]]:
    """Gives what saves a frame as a file, which errors then call by another name."""
    copies: dict[str, str] = {}
    with tempfile.TemporaryDirectory(prefix="touchline-") as directory:

        def as_file(table: Table, called: str) -> Path:
            if isinstance(given := _table(table), Path):
                return given
            copy = Path(directory) / f"frame-{len(copies) + 1}.parquet"
            given.write_parquet(copy, compression="lz4")
            copies[str(copy)] = called
            return copy

        try:
            yield as_file
        except TouchlineError as error:
            message = str(error)
            for name, called in copies.items():
                message = message.replace(name, called)
            raise type(error)(message) from None


def _spend_files(
    spend: SpendFiles, as_file: Callable[[Table, str], Path]
) -> list[Path | tuple[str, Path]]:
    return [
        (each[0], as_file(each[1], "the spend frame"))
        if isinstance(each, tuple)
        else as_file(each, "the spend frame")
        for each in _each(spend)
    ]


def _table(table: Table) -> Path | pl.DataFrame:
    return Path(table) if isinstance(table, str | Path) else to_polars(table)


def _each(tables: object) -> list[Any]:
    return tables if isinstance(tables, list) else [] if tables is None else [tables]


def _has_pandas(tables: Tables) -> bool:
    return any(map(is_pandas, _each(tables)))


def _files(*given: object) -> list[Path]:
    tables = (each[1] if isinstance(each, tuple) else each for one in given for each in _each(one))
    return [Path(each) for each in tables if isinstance(each, str | Path)]


def _day(given: str | date | None, name: str) -> date | None:
    try:
        return None if given is None else datetime.fromisoformat(str(given)).date()
    except ValueError:
        raise UsageError(f"{name} is {given!r}; write a day such as '2026-03-01'") from None


def _spent(spend: Any, settings: Settings) -> dict[str, float]:
    if not hasattr(spend, "items") or hasattr(type(spend), "columns"):  # no mapping or series
        with _as_files() as as_file:
            return spend_by_channel(_spend_files(spend, as_file), settings)
    try:
        spent = {str(channel).strip(): float(cost) for channel, cost in spend.items()}
    except AttributeError, TypeError, ValueError:
        raise UsageError("give spend as a mapping from channel to number, or as a table") from None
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
