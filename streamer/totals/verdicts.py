"""Which returns can be given at all, where break-even lies, and what pays back."""

from collections import defaultdict
from collections.abc import Sequence
from math import isclose
from typing import Any, Literal

from touchline.models.catalog import CAUSAL_MODEL
from touchline.streamer.events.event import NOT_CHANNELS, UNSCORED
from touchline.streamer.totals.channel_rows import rows_at

Verdict = Literal["pays_back", "unclear", "loses"]
Rows = dict[str, dict[str, Any]]  # a summary's channels
MOST_UNSCORED = 0.02  # of the conversions. With more, a model's credit is too low for the spend


def judge(channels: Rows, margin: float, is_valued: bool) -> None:
    """Set each `roi` at the margin, blank the returns that would mislead, and give verdicts."""
    partial = partial_models(channels)
    for name, row in channels.items():
        for part in (row, *row.get("campaigns", {}).values()):
            _set_returns(part, partial, margin)
            if name not in NOT_CHANNELS and (figures := part["models"].get(CAUSAL_MODEL)):
                figures.setdefault("evidence", "timing")  # all that a model of format 1 knew
                is_judged = is_valued and "intervals" in figures
                figures["verdict"] = verdict(figures, margin) if is_judged else None


def judge_periods(channels: Rows, splits: Sequence[str], margin: float) -> None:
    """Likewise for the days, weeks or months, which are the last of `splits`."""
    by_period: dict[str, dict[Any, Any]] = defaultdict(dict)
    for path, part in rows_at(channels, splits) if UNSCORED in channels else ():
        by_period[path[-1]][UNSCORED if path[0] == UNSCORED else path] = part
    partial = {period: partial_models(rows) for period, rows in by_period.items()}
    for _, row in rows_at(channels, splits[:-1]):
        ours = row["models"].get(CAUSAL_MODEL, {})
        blank = [CAUSAL_MODEL] * (
            "kind" in ours and not ours["conversions"] and ours["roas"] is None
        )
        if "rest" in row:  # it would set what unpaid members earn against the others' spend
            blank = list(row["models"])
        for period, part in row.get(f"{splits[-1]}s", {}).items():
            _set_returns(part, [*blank, *partial.get(period, ())], margin)


def has_value(conversions: float, value: float) -> bool:
    """Values of 0 or 1 only count conversions, so a return on them would mean nothing."""
    return bool(value) and not isclose(value, conversions, rel_tol=1e-6)


def verdict(figures: dict[str, Any], margin: float) -> Verdict | None:
    """None where there is no return, or nothing but a prior behind it."""
    if figures["roas"] is None or figures.get("evidence") == "prior":
        return None
    low, high = figures.get("intervals", {}).get("roas") or [figures["roas"]] * 2
    return "pays_back" if low * margin > 1 else "loses" if high * margin < 1 else "unclear"


def partial_models(channels: Rows) -> list[str]:
    """The learned models that left too many conversions unscored, as they were not yet active."""
    return [
        model
        for model, unscored in channels.get(UNSCORED, {"models": {}})["models"].items()
        if unscored["conversions"]
        > MOST_UNSCORED * sum(row["models"][model]["conversions"] for row in channels.values())
    ]


def _set_returns(row: dict[str, Any], partial: list[str], margin: float) -> None:
    if not row["spend"]:
        return
    for model, figures in row["models"].items():
        # A model that credits touches cannot see a channel that has none.
        is_blind = (
            row.get("touches") == 0 and not figures["conversions"] and "intervals" not in figures
        )
        if is_blind or model in partial:
            figures |= {"roas": None, "roi": None, "cpa": None}
            if "intervals" in figures:
                figures["intervals"]["roas"] = None
        elif figures["roas"] is not None:
            figures["roi"] = figures["roas"] * margin - 1
