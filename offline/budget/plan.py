"""A budget plan from a summary: what each channel gets, and what to know before spending it."""

import json
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

import msgspec

from touchline.models.catalog import most_trusted
from touchline.models.errors import TouchlineError, UsageError
from touchline.offline.budget.proportional import allocate
from touchline.streamer.events.event import BASELINE, MILLIONTHS, UNATTRIBUTED, UNSCORED
from touchline.streamer.namespace.fingerprint import stored_fingerprint
from touchline.streamer.namespace.status import live_summary
from touchline.streamer.settings import Settings
from touchline.streamer.stores.connection import RedisConnection
from touchline.streamer.stores.redis import RedisStore
from touchline.streamer.totals.figures import returns
from touchline.streamer.totals.summary import View

CENTS = 100
MAX_SUMMARY_BYTES = 256 * 2**20
STEEP_GROWTH = 3  # times a channel's past share of spend

_Amount = Annotated[float, msgspec.Meta(ge=0, le=1e30)]


class _Credit(msgspec.Struct):
    conversions: _Amount = 0
    value: _Amount = 0


class _Channel(msgspec.Struct):
    models: dict[str, _Credit]
    spend: _Amount = 0


class Returns(msgspec.Struct):
    """The part of a summary that a plan needs."""

    channels: dict[str, _Channel]

    @classmethod
    def of(cls, summary: object) -> "Returns":
        return msgspec.convert(summary, cls)

    @classmethod
    def live(cls, settings: Settings, view: View) -> "Returns":
        """From the totals in Redis."""
        store = RedisStore(RedisConnection(settings.redis.get_secret_value()), settings.namespace)
        if stored_fingerprint(store) is None:
            raise TouchlineError(
                f"no worker has run in the namespace {settings.namespace!r} yet; name another "
                "with --namespace, or give a summary file"
            )
        return cls.of(live_summary(store, view))

    @classmethod
    def read(cls, path: Path) -> "Returns":
        """From a summary file, or from the folder that `replay` or `evaluate` wrote."""
        if path.is_dir():
            path = next(path.glob("evaluation.json"), path / "summary.json")
        with path.open("rb") as file:
            content = file.read(MAX_SUMMARY_BYTES + 1)
        try:
            if len(content) > MAX_SUMMARY_BYTES:
                raise ValueError(f"it is larger than {MAX_SUMMARY_BYTES >> 20} MB")
            return cls.of(json.loads(content))
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            raise TouchlineError(
                f"{path} is not a summary ({error}); save one with `replay --out DIR`, "
                "`replay --json` or `status --json`"
            ) from None


def plan_budget(
    summary: Returns,
    total: int,
    model: str | None = None,
    floors: Mapping[str, int] | None = None,
    caps: Mapping[str, int] | None = None,
) -> dict[str, Any]:
    """`total`, `floors` and `caps` are in cents. The plan's channels come largest first."""
    floors, caps = floors or {}, caps or {}
    rest = (UNATTRIBUTED, BASELINE, UNSCORED)
    channels = {name: row for name, row in summary.channels.items() if name not in rest}
    spend = {name: row.spend for name, row in channels.items() if row.spend >= 1 / MILLIONTHS}
    if not channels:
        raise TouchlineError(
            "the summary has no channel in its days: a budget needs touches and their costs"
        )
    if not spend:
        raise TouchlineError(
            "no channel has spend, so none has a return: give touches a `cost`, "
            "or add `spend` events"
        )
    _check_names([*floors, *caps], channels)
    model = _choose_model(model, channels)
    credit = {name: row.models.get(model, _Credit()) for name, row in summary.channels.items()}
    if not any(credit[name].conversions or credit[name].value for name in spend):
        raise TouchlineError(
            f"{model} credits no conversion to a channel with spend: a budget needs conversions "
            "that follow paid touches. Use a longer period, or another --model"
        )

    basis = "value" if any(credit[name].value for name in spend) else "conversions"
    earned = {name: getattr(credit[name], basis) / spend[name] for name in spend}
    amounts = allocate(total, dict.fromkeys(channels, 0.0) | earned, floors, caps)
    spent = sum(spend.values())
    rows = {
        name: {
            "budget": amount / CENTS,
            "share": amount / total,
            "spend": channels[name].spend,
            "spend_share": channels[name].spend / spent,
            **returns(credit[name].conversions, credit[name].value, channels[name].spend),
            "limit": {caps.get(name): "cap", floors.get(name): "floor"}.get(amount),
        }
        for name, amount in sorted(amounts.items(), key=lambda each: (-each[1], each[0]))
    }
    notes = _notes(rows, model, basis, credit.get(UNSCORED, _Credit()).conversions)
    return {
        "total": total / CENTS,
        "model": model,
        "basis": basis,
        "channels": rows,
        "notes": notes,
    }


def _check_names(names: list[str], channels: Mapping[str, _Channel]) -> None:
    for name in names:
        if name not in channels:
            nearest = ", ".join(get_close_matches(name, channels, n=5, cutoff=0))
            raise UsageError(f"{name!r} is no channel to spend on; the nearest names are {nearest}")


def _choose_model(wanted: str | None, channels: Mapping[str, _Channel]) -> str:
    present = list(dict.fromkeys(name for row in channels.values() for name in row.models))
    name = wanted or most_trusted(present)
    if name is None or name not in present:
        raise UsageError(
            f"the summary has no model {name or 'markov'!r}; --model may be {', '.join(present)}"
        )
    return name


def _notes(rows: dict[str, dict[str, Any]], model: str, basis: str, unscored: float) -> list[str]:
    notes = []
    if basis == "conversions":
        notes.append("no paid channel earned any value, so the split is by conversions per cost")
    if unscored:
        notes.append(
            f"{model} did not score {unscored:,.0f} of the conversions, so its returns are too "
            "low; choose days since it was pushed, or use --model markov"
        )
    if free := [name for name, row in rows.items() if not row["spend"] and not row["budget"]]:
        notes.append(f"no spend, so no return and no budget without a --floor: {_some(free)}")
    if len(paid := [name for name, row in rows.items() if row["spend"]]) == 1:
        notes.append(f"only {paid[0]} has spend; comparing returns needs two channels with spend")
    steep = [
        name
        for name in paid
        if not rows[name]["limit"]
        and rows[name]["share"] > STEEP_GROWTH * rows[name]["spend_share"]
    ]
    if steep:
        notes.append(
            f"over {STEEP_GROWTH} times their past share of spend, where their return may not hold "
            f"(see --cap): {_some(steep)}"
        )
    return notes


def _some(names: list[str], most: int = 8) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
