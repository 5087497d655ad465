"""A summary's rows as a flat table."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from touchline.streamer.totals.channel_rows import rows_at
from touchline.streamer.totals.labels import rests_on
from touchline.streamer.totals.summary import Summary

_OF_ROW = ("touches", "spend")
_OF_MODEL = ("conversions", "value", "roas", "roi", "cpa")
_WORDS = ("evidence", "kind", "verdict")


def summary_table(summary: Summary, splits: Sequence[str] = ()) -> pl.DataFrame:
    """One row for each channel, part under `splits`, and model."""
    labels, rows = ("channel", *splits), []
    before = dict(rows_at(summary.get("previous", {}).get("channels", {}), splits))
    for path, part in rows_at(summary["channels"], splits):
        for model, credit in part["models"].items():
            row = dict(zip(labels, path, strict=True)) | {"model": model} | _figures(part, model)
            if not splits:
                row["removal_effect"] = credit.get("removal_effect")
            row |= {name: credit.get(name) for name in _WORDS} | {"evidence": rests_on(credit)}
            for name, bounds in (credit.get("intervals") or {}).items():
                row[f"{name}_low"], row[f"{name}_high"] = bounds or (None, None)
            if path in before:
                row |= {f"previous_{n}": each for n, each in _figures(before[path], model).items()}
            rows.append(row)
    texts = (*labels, "model", *_WORDS)
    names = [*labels, "model", *_OF_ROW, *_OF_MODEL, *(name for row in rows for name in row)]
    return pl.DataFrame(rows, {n: pl.String if n in texts else pl.Float64 for n in names})


def _figures(part: dict[str, Any], model: str) -> dict[str, Any]:
    credit = part["models"].get(model, {})
    return {name: part[name] for name in _OF_ROW} | {name: credit.get(name) for name in _OF_MODEL}
