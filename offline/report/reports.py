"""Which sections each kind of result gets."""

from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from touchline.models.catalog import CAUSAL_MODEL
from touchline.offline.report import journeys, learning
from touchline.offline.report.credit import credit_sections, return_section
from touchline.offline.report.data_state import data_state
from touchline.offline.report.decision import decide, plan_for
from touchline.offline.report.doubts import doubts, lesson
from touchline.offline.report.evaluation import outcome, trial_sections
from touchline.offline.report.explorer import by_day, explorer
from touchline.offline.report.page import Page, Section, Tile, write_page
from touchline.offline.report.ranking import Ranking
from touchline.offline.report.responses import response_section
from touchline.offline.report.steps import step_sections
from touchline.offline.report.wording import count, listed, period

if TYPE_CHECKING:
    from touchline.models.incremental.model import Incremental
    from touchline.offline.analysis.findings import Findings


def write_report(findings: Findings, directory: Path, daily: pl.DataFrame | None = None) -> None:
    """`daily` is the findings' daily table, without which days cannot be explored."""
    summary, view, ranking = findings.summary, findings.view, Ranking(findings.summary)
    plan, days = plan_for(summary, ranking), summary.get("days")
    decision, length = decide(ranking, plan), days["count"] if days else 0
    others = [name for name, number in summary.get("conversion_names", {}).items() if number]
    if others and not summary["conversions"]:
        named = listed([f"“{name}”" for name in others])
        headline = f"There are no conversions named “{summary['conversion']}”"
        decision = Section(headline, f"The data has {named}. Choose one under Explore.")
    if not days and (view.first_day or view.last_day):
        decision = Section("There is no data in these days", "Choose other days, or none.")
    page = Page(
        findings.title,
        [*_scope(findings)],
        decision,
        lesson(ranking),
        doubts(ranking, plan, length),
        data_state(findings, ranking),
        [*return_section(ranking), *response_section(ranking, plan, length)],
        explorer(ranking, by_day(findings, ranking, daily) if days and daily is not None else None),
        {
            "Credit": credit_sections(ranking),
            "Journeys": _journey_sections(findings, ranking),
            "Models": _model_sections(findings, ranking),
        },
    )
    write_page(directory, page)


def write_evaluation_report(
    results: dict[str, Any], incremental: Incremental | None, directory: Path
) -> None:
    ranking, data = Ranking(results), results["data"]
    tiles = [
        Tile(f"{words} {name}", count(data[part][name]))
        for part, words in (("training", "Training"), ("held_out", "Held-out"))
        for name in ("journeys", "conversions")
    ]
    words = "Channel figures are for the training users, and count only the cost on their touches."
    notes = [f"Note: {note}." for note in results["notes"]]
    learned = [m for m in ranking.models if m in results["prediction"] or m == CAUSAL_MODEL]
    page = Page(
        "Evaluation of the models",
        [f"amounts in {ranking.money.currency}"] * bool(ranking.money.currency),
        outcome(results),
        None,
        [],
        Section("The state of the data", words, points=notes, tiles=tiles),
        [*trial_sections(results, ranking), *return_section(ranking)],
        explorer(ranking),
        {
            "Credit": credit_sections(ranking),
            "Models": [
                *(learning.decay(incremental.curves(), ranking) if incremental else ()),
                *learning.positions(results["position"], learned),
                *learning.click_weight(results["lambda"]),
                *learning.learning_curves(results["learning_curves"]),
            ],
        },
    )
    write_page(directory, page)


def _scope(findings: Findings) -> Iterator[str]:
    summary, view = findings.summary, findings.view
    ends = [view.first_day, view.last_day]
    if days := summary.get("days"):
        ends = [date.fromisoformat(days[end]) for end in ("from", "to")]
    yield period(*ends) or ("No events" if "days" in summary else "A path table, with no dates")
    if currency := summary.get("currency"):
        yield f"amounts in {currency}"
    if view.conversion:
        yield f"conversions named “{view.conversion}”"
    if view.on_touch_day:
        yield "credit on the touch's day"


def _journey_sections(findings: Findings, ranking: Ranking) -> Iterator[Section]:
    if (paths := findings.paths) and paths.conversions[paths.lengths > 0].any():
        yield journeys.top_paths(paths, ranking)
    if (days := findings.days_to_convert) is not None and len(days):
        yield journeys.time_to_convert(days)
    if findings.chain:
        yield from step_sections(findings.chain, ranking)


def _model_sections(findings: Findings, ranking: Ranking) -> Iterator[Section]:
    if model := findings.model:
        yield from learning.decay(model.incremental.curves(), ranking)
        yield from learning.learning_curves(model.metadata.get("darnn", {}).get("curves", {}))
