"""Results on standard output."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec

from touchline.cli.footnotes import footnotes
from touchline.cli.text import printable
from touchline.models.catalog import (
    BUILT_IN_MODELS,
    CAUSAL_MODEL,
    USUAL_MODELS,
    custom_model_names,
    in_order,
)
from touchline.models.errors import UsageError
from touchline.streamer.totals.labels import VERDICT_WORDS, assumed_kind, rests_on
from touchline.streamer.totals.summary import Summary
from touchline.streamer.totals.verdicts import partial_models
from touchline.streamer.totals.view import SPLITS

_MEASURES = {
    "conversions": ("{}\nconv.", ",.1f"),
    "value": ("value", ",.2f"),
    "cpa": ("CPA", ",.2f"),
    "roas": ("ROAS", ",.2f"),
    "removal_effect": ("removal\neffect", ".3f"),
}
_ROUNDED_FROM = 1000  # in a brief table, a column that reaches this has no decimals

_Row = dict[str, Any]  # a summary's channel, or a part of one


class _Column(NamedTuple):
    heading: str
    cell: Callable[[_Row], str]
    number: Callable[[_Row], float | None] = lambda row: None
    bound: Callable[[_Row, int], str] = lambda row, end: ""  # in the rows of `--intervals`


def print_json(result: Any, one_line: bool = False) -> None:
    text = msgspec.json.encode(result)
    sys.stdout.buffer.write((text if one_line else msgspec.json.format(text)) + b"\n")
    sys.stdout.buffer.flush()


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """The first column is text and the rest are figures. A heading may have several lines."""
    height = max(heading.count("\n") for heading in header)
    headings = [("\n" * (height - each.count("\n")) + each).split("\n") for each in header]
    columns = []
    for at, (heading, *cells) in enumerate(zip(headings, *rows, strict=True)):
        cells = [*heading, *map(printable, cells)]
        widths, justify = _widths(cells), str.rjust if at else str.ljust
        width = max(widths)
        padded = [justify(c, width + len(c) - w) for c, w in zip(cells, widths, strict=True)]
        columns.append([*padded[: height + 1], "-" * width, *padded[height + 1 :]])
    print("\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True)))


def _widths(cells: list[str]) -> list[int]:
    if all(map(str.isascii, cells)):
        return list(map(len, cells))
    from rich.cells import cell_len

    return list(map(cell_len, cells))


def chosen_models(names: str | None, known: Sequence[str] | None = None) -> Sequence[str] | None:
    """The models that `--models` names, or None if it is not given."""
    if names is None:
        return None
    known = known or (*BUILT_IN_MODELS, *custom_model_names())
    models = known if names == "all" else [name.strip() for name in names.split(",")]
    if unknown := [name for name in models if name not in known]:
        raise UsageError(f"there is no model {unknown[0]!r} here; use {', '.join(known)}")
    return models


def print_summary(
    summary: Summary, models: Sequence[str] | None = None, most_rows: int | None = None
) -> None:
    channels, columns, rows = summary["channels"], _columns(summary, models), list[list[str]]()
    before = summary["previous"]["channels"] if "previous" in summary else {}
    for name in sorted(
        channels, key=lambda n: (n[0] == "(", -channels[n]["spend"], -channels[n]["touches"], n)
    ):
        rows += _lines(name, channels[name], before.get(name), columns)
    print_table(["channel", *(column.heading for column in columns)], rows[:most_rows])
    if most_rows and len(rows) > most_rows:
        print(f"… and {len(rows) - most_rows:,} more")
    print("", *footnotes(summary), sep="\n")


def _lines(
    name: str, row: _Row, before: _Row | None, columns: list[_Column], indent: str = ""
) -> Iterator[list[str]]:
    """A row, what is said of it, and its parts."""
    label = f"({row['rest']:,} other{'s' * (row['rest'] > 1)})" if "rest" in row else name
    yield [indent + label, *(column.cell(row) for column in columns)]
    indent += "  "
    # Only `--intervals` gives the other models any.
    if any("intervals" in each for m, each in row["models"].items() if m != CAUSAL_MODEL):
        for end, label in enumerate(("90% from", "90% to")):
            yield [indent + label, *(column.bound(row, end) for column in columns)]
    if before:
        yield [indent + "before", *(column.cell(before) for column in columns)]
        yield [indent + "change", *(_change(c.number(row), c.number(before)) for c in columns)]
    for split in SPLITS:
        earlier = (before or {}).get(f"{split}s", {})
        for label, part in row.get(f"{split}s", {}).items():
            yield from _lines(label, part, earlier.get(label), columns, indent)


def _change(now: float | None, before: float | None) -> str:
    return f"{now / before - 1:+,.0%}" if before and now is not None else ""


def figure(number: float | None, style: str) -> str:
    return "-" if number is None else format(number, style)


def _columns(summary: Summary, chosen: Sequence[str] | None) -> list[_Column]:
    rows = summary["channels"].values()
    present = in_order(name for row in rows for name in row["models"])
    usual = [name for name in present if name in USUAL_MODELS or name not in BUILT_IN_MODELS]
    has_spend = any(row["spend"] for row in rows)
    has_doubt = any("intervals" in row["models"].get(CAUSAL_MODEL, ()) for row in rows)
    # Unless models are chosen, the others give only conversions, to make room for `incremental`.
    is_brief = has_doubt and not chosen and CAUSAL_MODEL not in partial_models(summary["channels"])

    def fitted(style: str, numbers: Iterable[float]) -> str:
        return ",.0f" if is_brief and max(numbers) >= _ROUNDED_FROM else style

    columns = [] if is_brief else [_number_column("touches", itemgetter("touches"), ",.0f")]
    if has_spend:
        money = fitted(",.2f", (row["spend"] for row in rows))
        columns.append(_number_column("spend", itemgetter("spend"), money))
    styles = {name: style for name, (_, style) in _MEASURES.items()}
    styles["conversions"] = fitted(styles["conversions"], [summary["conversions"]])
    for model in (name for name in chosen or usual if name in present):
        measures = _measures(model, summary, has_spend)
        measures = measures[:1] if is_brief and model != CAUSAL_MODEL else measures
        doubted = "roas" if "roas" in measures else "conversions"
        for name in measures:
            columns.append(_measure_column(model, name, styles[name]))
            if model == CAUSAL_MODEL and name == doubted and has_doubt:
                columns.append(_interval_column(name, styles[name]))
        if model == CAUSAL_MODEL:
            columns += _word_columns(rows)
    return columns


def _measures(model: str, summary: Summary, has_spend: bool) -> list[str]:
    is_of_paths = "events" not in summary
    last = ["removal_effect"] if model == "markov" and is_of_paths else []
    paid = ["roas"] if summary["value"] or not summary["conversions"] else []
    if not paid or any(map(_has_customers, summary["channels"].values())):
        paid.append("cpa")
    return ["conversions", *(paid if has_spend else ["value"]), *last]


def _has_customers(row: _Row) -> bool:
    parts = (part for split in SPLITS for part in row.get(f"{split}s", {}).values())
    return "customers" in row or any(map(_has_customers, islice(parts, 1)))


def _number_column(heading: str, number: Callable[[_Row], float | None], style: str) -> _Column:
    return _Column(heading, lambda row: figure(number(row), style), number)


def _measure_column(model: str, measure: str, style: str) -> _Column:
    def number(row: _Row) -> float | None:
        found: float | None = row["models"].get(model, {}).get(measure)
        return found or None if measure == "cpa" else found  # it is 0 where there is no spend

    def bound(row: _Row, end: int) -> str:
        bounds = _bounds(row, model, measure)
        return figure(bounds[end] if bounds else None, style)

    return _number_column(_MEASURES[measure][0].format(model), number, style)._replace(bound=bound)


def _interval_column(measure: str, style: str) -> _Column:
    def cell(row: _Row) -> str:
        bounds = _bounds(row, CAUSAL_MODEL, measure)
        return f"{bounds[0]:{style}} to {bounds[1]:{style}}" if bounds else "-"

    return _Column("90%\ninterval", cell)


def _word_columns(rows: Iterable[_Row]) -> list[_Column]:
    """Those that have something to say of a channel."""

    def column(heading: str, word: Callable[[dict[str, Any]], str | None]) -> _Column:
        return _Column(heading, lambda row: word(row["models"].get(CAUSAL_MODEL, {})) or "-")

    columns = (
        column("rests on", rests_on),
        column("verdict", lambda figures: VERDICT_WORDS.get(figures.get("verdict", ""))),
        column("assumed\nkind", assumed_kind),
    )
    return [each for each in columns if any(each.cell(row) != "-" for row in rows)]


def _bounds(row: _Row, model: str, measure: str) -> list[float] | None:
    bounds: list[float] | None = row["models"].get(model, {}).get("intervals", {}).get(measure)
    return bounds
