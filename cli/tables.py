"""Results on standard output."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from touchline.cli.text import printable
from touchline.models.catalog import BUILT_IN_MODELS, USUAL_MODELS, custom_model_names, in_order
from touchline.models.errors import UsageError
from touchline.streamer.totals.summary import Summary

_MEASURES = {
    "conversions": ("{}\nconv.", ",.1f"),
    "value": ("value", ",.2f"),
    "cpa": ("CPA", ",.2f"),
    "roi": ("ROI", "+,.0%"),
    "removal_effect": ("removal\neffect", ".3f"),
}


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
    summary: Summary,
    models: Sequence[str] | None = None,
    most_rows: int | None = None,
    intervals: bool = True,
) -> None:
    channels = summary["channels"]
    present = in_order(name for each in channels.values() for name in each["models"])
    usual = [name for name in present if name in USUAL_MODELS or name not in BUILT_IN_MODELS]
    models = [name for name in models or usual if name in present]
    has_spend = any(figures["spend"] for figures in channels.values())
    columns = [(model, name) for model in models for name in _measures(model, summary, has_spend)]
    header = ["channel", "touches", "spend"][: 2 + has_spend]
    header += [_MEASURES[name][0].format(model) for model, name in columns]

    def row(name: str, figures: dict[str, Any]) -> list[str]:
        cells = [name, f"{figures['touches']:,.0f}", f"{figures['spend']:,.2f}"][: 2 + has_spend]
        credits = figures["models"]
        return cells + [figure(credits.get(m, {}).get(n), _MEASURES[n][1]) for m, n in columns]

    rows = []
    for name in sorted(
        channels, key=lambda n: (n[0] == "(", -channels[n]["spend"], -channels[n]["touches"], n)
    ):
        figures = channels[name]
        rows.append(row(name, figures))
        if intervals and any("intervals" in credit for credit in figures["models"].values()):
            for end, label in enumerate(("  90% from", "  90% to")):
                bounds = (
                    figure(_bound(figures["models"][m], n, end), _MEASURES[n][1])
                    for m, n in columns
                )
                rows.append([label, *[""] * (1 + has_spend), *bounds])
        for part, narrowed in (figures.get("campaigns") or figures.get("days") or {}).items():
            rows.append(row(f"  {part}", narrowed))
    print_table(header, rows[:most_rows])
    if most_rows and len(rows) > most_rows:
        print(f"… and {len(rows) - most_rows:,} more")
    print(f"\n{summary['conversions']:,.12g} conversions worth {summary['value']:,.2f}")
    for group in filter(summary.get, ("journeys", "events")):
        counts = (f"{n:,.12g} {name.replace('_', ' ')}" for name, n in summary[group].items())
        print(f"{group}: {', '.join(counts)}")
    if (summary["markov_order"] or 1) > 1:
        print(f"Markov order: {summary['markov_order']}")
    if summary.get("lag") is not None:
        print(f"lag: {summary['lag']:,} records")


def figure(number: float | None, style: str) -> str:
    return "-" if number is None else format(number, style)


def _measures(model: str, summary: Summary, has_spend: bool) -> list[str]:
    is_of_paths = "events" not in summary
    last = ["removal_effect"] if model == "markov" and is_of_paths else []
    paid = "roi" if summary["value"] or not summary["conversions"] else "cpa"
    return ["conversions", paid if has_spend else "value", *last]


def _bound(credit: dict[str, Any], measure: str, end: int) -> float | None:
    bounds = credit.get("intervals", {}).get("roas" if measure == "roi" else measure)
    return bounds[end] - (measure == "roi") if bounds else None
