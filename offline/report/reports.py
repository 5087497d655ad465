"""Which sections each kind of result gets."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from touchline.models.catalog import CAUSAL_MODEL
from touchline.offline.report import journeys, learning
from touchline.offline.report.answer import opening
from touchline.offline.report.credit import credit_sections
from touchline.offline.report.evaluation import trial_sections
from touchline.offline.report.page import Section, write_page
from touchline.offline.report.ranking import Ranking
from touchline.offline.report.steps import step_sections
from touchline.offline.report.wording import amount, count

if TYPE_CHECKING:
    from touchline.models.incremental.model import Incremental
    from touchline.offline.analysis.findings import Findings


def write_report(findings: Findings, directory: Path) -> None:
    summary, view, ranking = findings.summary, findings.view, Ranking(findings.summary)
    facts = [(count(summary["conversions"]), "conversions")]
    facts += [(amount(summary["value"]), "conversion value")] * ranking.has_value
    facts += [(amount(ranking.spend), "spend")] * bool(ranking.paid)
    facts += [(count(sum(summary["journeys"].values())), "journeys")]
    facts += [(count(len(ranking.channels)), "channels")]
    days = (("from", view.first_day), ("to", view.last_day))
    title = " ".join([findings.title, *(f"{word} {day}" for word, day in days if day)])
    write_page(
        directory,
        opening(title, facts, ranking, [*_gaps(findings, ranking)]),
        {
            "Channels": credit_sections(ranking, "summary.json"),
            "Journeys": _journey_sections(findings, ranking),
            "What the models learned": _model_sections(findings, ranking),
        },
    )


def write_evaluation_report(
    results: dict[str, Any], incremental: Incremental | None, directory: Path
) -> None:
    ranking, data = Ranking(results), results["data"]
    facts = [
        (count(data[part][name]), f"{words} {name}")
        for part, words in (("training", "training"), ("held_out", "held-out"))
        for name in ("journeys", "conversions")
    ]
    notes = [
        "Channel figures are for the training users, and count only the cost on their touches.",
        *(f"Note: {note}." for note in results["notes"]),
    ]
    learned = [m for m in ranking.models if m in results["prediction"] or m == CAUSAL_MODEL]
    write_page(
        directory,
        opening("Evaluation of the models", facts, ranking, notes),
        {
            "Channels": credit_sections(ranking, "evaluation.json"),
            "How the models did": trial_sections(results, ranking),
            "What the models learned": [
                *(learning.decay(incremental.curves(), ranking) if incremental else ()),
                *learning.positions(results["position"], ranking, learned),
                *learning.click_weight(results["lambda"]),
                *learning.learning_curves(results["learning_curves"]),
            ],
        },
    )


def _gaps(findings: Findings, ranking: Ranking) -> Iterator[str]:
    """What the figures leave out, which a reader of the page alone could not know."""
    summary = findings.summary
    if rejected := summary.get("events", {}).get("rejected"):
        yield f"Left out: {rejected:,} of the input records could not be used."
    if summary.get("lag"):
        yield f"Left out: {summary['lag']:,} of the input records had not been processed yet."
    if "events" in summary and summary["markov_order"] is None:
        yield "Left out: markov, whose chain is too large to solve."
    if ranking.lead == "markov" and summary["journeys"].get("not_converted") == 0:
        yield "Every path converted. Without those that did not, markov favours common channels."


def _journey_sections(findings: Findings, ranking: Ranking) -> Iterator[Section]:
    if findings.chain:
        yield from step_sections(findings.chain, ranking)
    if (paths := findings.paths) and paths.conversions[paths.lengths > 0].any():
        yield journeys.top_paths(paths)
    if (days := findings.days_to_convert) is not None and len(days):
        yield journeys.time_to_convert(days)


def _model_sections(findings: Findings, ranking: Ranking) -> Iterator[Section]:
    if model := findings.model:
        yield from learning.decay(model.incremental.curves(), ranking)
        yield from learning.learning_curves(model.metadata.get("darnn", {}).get("curves", {}))
