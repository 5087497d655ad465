"""A plan on the response curves of `incremental`: the money goes where its next unit earns most."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from touchline.models.catalog import CAUSAL_MODEL
from touchline.models.errors import UsageError, some
from touchline.models.journeys import Floats
from touchline.models.metrics import LEVEL
from touchline.offline.budget.curves import Curves, Estimate
from touchline.offline.budget.limits import Limits
from touchline.offline.budget.optimum import best_split
from touchline.offline.budget.reasons import explain, has_curve, why_unjudged
from touchline.offline.budget.request import CENTS, Request, money
from touchline.offline.budget.returns import Basis, Credit, Returns
from touchline.offline.budget.rows import Rows, plan_rows
from touchline.streamer.events.event import UNSCORED
from touchline.streamer.totals.verdicts import verdict

FAR = 2  # times the past rate of spend, or that much less


def plan_on_curves(summary: Returns, request: Request, days: int | None) -> dict[str, Any]:
    return _Planner(summary, request).plan(days)


class _Planner:
    def __init__(self, summary: Returns, request: Request) -> None:
        self._summary, self._request, self._spend = summary, request, summary.spend()
        self._credit = credit = summary.credit(CAUSAL_MODEL)
        self._has_model = CAUSAL_MODEL in summary.models()
        has_value = any(each.value for each in credit.values()) or not self._has_model
        self._basis: Basis = "value" if has_value else "conversions"
        self._curved = [name for name in self._spend if has_curve(credit[name], self._basis)]
        self._unjudged = {
            name: why for name in self._spend if (why := why_unjudged(credit[name], self._basis))
        }
        self._flat = {n for n in self._spend if (each := credit[n].response) and each.flat_fee}
        spend = dict.fromkeys(summary.real_channels(), 0.0) | self._spend
        self._held = (
            {name: f"held, as it cannot be judged: {why}" for name, why in self._unjudged.items()}
            | dict.fromkeys(request.hold, "held, as asked")
            | dict.fromkeys(self._flat, "held at its flat fee")
            | {name: "unpaid, so it has no return" for name in spend if name not in self._spend}
        )
        self._limits = Limits.of(request, spend, self._held, self._flat)
        self._curves = Curves.of(
            [self._spend[name] * request.scale * CENTS for name in self._curved],
            [self._effect(credit[name]) for name in self._curved],
            [
                (response.elasticity, *response.elasticity_interval)
                for name in self._curved
                if (response := credit[name].response)
            ],
        )

    def plan(self, days: int | None) -> dict[str, Any]:
        request, kept, amounts = self._request, self._limits.kept, self._amounts()
        before, after = self._marginal(kept), self._marginal(amounts)
        reasons = explain(request, self._limits, amounts, self._held, before)
        rows = plan_rows(self._summary, request, self._credit, amounts)
        for name, row in rows.items():
            if not self._has_model:
                row |= dict.fromkeys(("conversions", "value", "roas", "roi", "cpa"))
            row |= {
                "at_past_share": kept[name] / CENTS,
                "marginal_return_before": before.get(name),
                "marginal_return_after": after.get(name),
                "evidence": self._credit[name].evidence if name in self._spend else None,
                "verdict": self._verdict(name, row),
                "limit": reasons[name][0],
                "reason": reasons[name][1],
            }
        # What a channel with no curve would gain or lose is unknown, and so is the sum.
        curved = set(self._curved)
        unknown = [name for name in rows if amounts[name] != kept[name] and name not in curved]
        return {
            "total": sum(amounts.values()) / CENTS,
            "model": CAUSAL_MODEL,
            "basis": self._basis,
            "rule": "curves",
            "days": days,
            "margin": request.margin,
            "target_return": request.target,
            "gain": self._gain(amounts) if curved and not unknown else None,
            "next_test": msgspec.to_builtins(self._summary.next_test),
            "channels": rows,
            "notes": self._notes(rows, unknown, days),
        }

    def _effect(self, credit: Credit) -> Estimate:
        (low, high), scale = credit.intervals[self._basis] or (0, 0), self._request.scale
        return getattr(credit, self._basis) * scale, low * scale, high * scale

    def _on_curves(self, amounts: Mapping[str, int]) -> Floats:
        return np.array([amounts[name] for name in self._curved], float)

    def _amounts(self) -> dict[str, int]:
        limits, target = self._limits, self._request.target
        low, high = self._on_curves(limits.low), self._on_curves(limits.high)
        if target:
            if self._curved and self._basis != "value":
                raise UsageError("--target-return needs conversions that have a value")
            best = self._curves.spend_at(target / CENTS, low, high).round().astype(np.int64)
        else:
            left = self._request.total - sum(limits.low.values()) + int(low.sum())
            best = best_split(self._curves, left, low.astype(np.int64), high.astype(np.int64))
        return limits.low | dict(zip(self._curved, best.tolist(), strict=True))

    def _marginal(self, amounts: Mapping[str, int]) -> dict[str, float]:
        """For each unit of money. A prior says too little, and a flat fee has no next unit."""
        marginal = self._curves.marginal(self._on_curves(amounts)) * CENTS
        return {
            name: each
            for name, each in zip(self._curved, marginal.tolist(), strict=True)
            if name not in self._unjudged and name not in self._flat
        }

    def _verdict(self, name: str, row: dict[str, Any]) -> str | None:
        if name not in self._spend or name in self._unjudged or self._basis != "value":
            return None
        ends = [end / row["spend"] for end in self._credit[name].intervals["value"] or ()]
        return verdict({"roas": row["roas"], "intervals": {"roas": ends}}, self._request.margin)

    def _gain(self, amounts: Mapping[str, int]) -> dict[str, Any]:
        kept = self._limits.kept
        expected, draws = self._curves.gain(self._on_curves(kept), self._on_curves(amounts))
        spend = (sum(amounts.values()) - sum(kept.values())) / CENTS
        profit = expected * self._request.margin - spend
        return {
            "expected": expected,
            "interval": np.quantile(draws, [(1 - LEVEL) / 2, (1 + LEVEL) / 2]).tolist(),
            "spend": spend,
            "profit": profit if self._basis == "value" else None,
        }

    def _notes(self, rows: Rows, unknown: Sequence[str], days: int | None) -> list[str]:
        request, notes = self._request, []
        if not self._curved:
            notes.append(f"no channel can be judged, so each is held at its share: {self._cure()}")
            return notes + self._stretch_note()
        if self._basis == "conversions":
            notes.append("no conversion has a value, so the plan maximises conversions")
        if sum(name not in self._held for name in self._spend) < (1 if request.target else 2):
            notes.append(
                "too few channels are free to move; a holdout test, or spend that varies more, "
                "lets a channel be judged"
            )
        if unknown:
            notes.append(f"no forecast, as channels with no response curve move: {some(unknown)}")
        elif guessed := [
            name for name in self._unjudged if rows[name]["budget"] != rows[name]["at_past_share"]
        ]:
            notes.append(f"the forecast rests on a prior for {some(guessed)}")
        losing = losing_raises(rows, request.margin)
        if self._basis == "value" and not request.target and losing:
            notes.append(
                f"to keep the total, money goes where it returns less than it costs: {some(losing)}"
                ". --target-return break-even finds a total that pays"
            )
        past = sum(request.past.values())
        if days and not past / FAR <= request.total <= past * FAR:
            notes.append(
                f"the total is for {days:,} days, for which the past spend is {money(past)}. "
                "The curves are unsure so far from it; if the total is for another period, "
                "give --days"
            )
        return notes + self._stretch_note()

    def _stretch_note(self) -> list[str]:
        note = "to meet the floors and caps, other channels pass their usual limits by one factor"
        return [note] if self._limits.is_stretched else []

    def _cure(self) -> str:
        otherwise = "or split by past returns with --rule proportional"
        if self._credit.get(UNSCORED, Credit()).conversions and any(
            self._credit[name].response for name in self._spend
        ):
            return (
                f"{CAUSAL_MODEL} did not score many of the conversions. Choose days since it was "
                f"pushed with --from, {otherwise}"
            )
        lack = f"response curves of {CAUSAL_MODEL}" if self._has_model else CAUSAL_MODEL
        return (
            f"the summary has no {lack}. Train a model with `train`, and give it to "
            f"`replay --model` or `model push`; {otherwise}"
        )


def losing_raises(rows: Rows, margin: float) -> list[str]:
    """The channels that are raised, though their last unit of spend is below break-even."""
    return [
        name
        for name, row in rows.items()
        if row["budget"] > row["at_past_share"]
        and (row["marginal_return_after"] or math.inf) * margin < 1
    ]
