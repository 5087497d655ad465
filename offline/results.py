"""The folder that `--out` names: the summary, its tables and the report."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from touchline.models.atomic import replacing
from touchline.models.errors import UsageError
from touchline.offline.analysis.findings import Findings
from touchline.offline.analysis.path_text import path_table
from touchline.offline.tables.writing import write_table


def save_findings(
    findings: Findings, directory: Path, suffix: str = "csv", with_paths: bool = True
) -> None:
    from touchline.offline.report.reports import write_report  # only `--out` pays for it

    directory.mkdir(parents=True, exist_ok=True)
    write_json(findings.summary, directory / "summary.json")
    write_table(findings.channel_table(), directory / f"channels.{suffix}")
    write_table(findings.transition_table(), directory / f"transitions.{suffix}")
    daily = None if findings.totals is None else findings.daily_table()
    if daily is not None:
        write_table(findings.campaign_table(), directory / f"campaigns.{suffix}")
        write_table(daily, directory / f"daily.{suffix}")
    if with_paths and findings.paths is not None:
        write_table(path_table(findings.paths), directory / f"paths.{suffix}")
    write_report(replace(findings, summary=findings.whole), directory, daily)


def write_json(result: dict[str, Any], path: Path) -> None:
    with replacing(path) as unfinished:
        unfinished.write_bytes(msgspec.json.format(msgspec.json.encode(result)) + b"\n")


def refuse_overwriting_inputs(
    inputs: Iterable[Path], directory: Path, with_paths: bool = True
) -> None:
    """Raise UsageError if results saved in `directory` would replace one of `inputs`."""
    tables = ["channels", "transitions", *["paths", "campaigns", "daily", "credits"] * with_paths]
    names = [f"{table}.{suffix}" for table in tables for suffix in ("csv", "parquet")]
    names += [f"{topic}.jsonl" for topic in ("attributions", "timeouts", "rejects")]
    outputs = {(directory / name).resolve() for name in names}
    for path in inputs:
        if path.resolve() in outputs:
            raise UsageError(f"the results would replace {path}; save them in another folder")
