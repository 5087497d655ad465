"""A plan by the paper's rule, and what to know before spending it."""

from typing import Any

from touchline.models.catalog import most_trusted
from touchline.models.errors import TouchlineError, UsageError, some
from touchline.offline.budget.proportional import allocate
from touchline.offline.budget.request import CENTS, Request
from touchline.offline.budget.returns import Credit, Returns
from touchline.offline.budget.rows import Rows, plan_rows
from touchline.streamer.events.event import UNSCORED

STEEP_GROWTH = 3  # times a channel's past share of spend


def plan_in_proportion(summary: Returns, request: Request, model: str | None) -> dict[str, Any]:
    model, spend = _choose_model(model, summary.models()), summary.spend()
    credit = summary.credit(model)
    if not any(credit[name].conversions or credit[name].value for name in spend):
        raise TouchlineError(
            f"{model} credits no conversion to a channel with spend: a budget needs conversions "
            "that follow paid touches. Use a longer period, or another --model"
        )
    basis = "value" if any(credit[name].value for name in spend) else "conversions"
    earned = dict.fromkeys(summary.real_channels(), 0.0)
    earned |= {name: getattr(credit[name], basis) / spend[name] for name in spend}
    amounts = allocate(request.total, earned, request.floors, request.caps)
    rows = plan_rows(summary, request, credit, amounts)
    return {
        "total": request.total / CENTS,
        "model": model,
        "basis": basis,
        "channels": rows,
        "notes": _notes(rows, model, basis, credit),
    }


def _choose_model(wanted: str | None, present: list[str]) -> str:
    name = wanted or most_trusted(present)
    if name is None or name not in present:
        raise UsageError(
            f"the summary has no model {name or 'markov'!r}; --model may be {', '.join(present)}"
        )
    return name


def _notes(rows: Rows, model: str, basis: str, credit: dict[str, Credit]) -> list[str]:
    notes = []
    if basis == "conversions":
        notes.append("no paid channel earned any value, so the split is by conversions per cost")
    if unscored := credit.get(UNSCORED, Credit()).conversions:
        notes.append(
            f"{model} did not score {unscored:,.0f} of the conversions, so its returns are too "
            "low; choose days since it was pushed, or use --model markov"
        )
    if free := [name for name, row in rows.items() if not row["spend"] and not row["budget"]]:
        notes.append(f"no spend, so no return and no budget without a --floor: {some(free)}")
    if len(paid := [name for name, row in rows.items() if row["spend"]]) == 1:
        notes.append(f"only {paid[0]} has spend; comparing returns needs two channels with spend")
    if unseen := [name for name in paid if rows[name]["roas"] is None and not rows[name]["budget"]]:
        notes.append(f"{model} cannot judge them, so no budget without a --floor: {some(unseen)}")
    if guessed := [name for name in paid if credit[name].evidence == "prior"]:
        notes.append(f"their returns rest on a prior alone: {some(guessed)}")
    steep = [
        name
        for name in paid
        if not rows[name]["limit"]
        and rows[name]["share"] > STEEP_GROWTH * rows[name]["spend_share"]
    ]
    if steep:
        notes.append(
            f"over {STEEP_GROWTH} times their past share of spend, where their return may not hold "
            f"(see --cap): {some(steep)}"
        )
    return notes
