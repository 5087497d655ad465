"""Attribution from a table of paths."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from touchline.models.errors import UsageError
from touchline.models.journeys import Flags, Floats
from touchline.models.markov.chain import Chain, highest_order
from touchline.models.markov.order import best_order
from touchline.models.paths import Paths
from touchline.models.rules import TIMELESS_RULES, path_credits
from touchline.offline.analysis.findings import Findings
from touchline.offline.spend.matching import matched_channels
from touchline.offline.spend.reading import read_spend
from touchline.streamer.events.event import MILLIONTHS, UNATTRIBUTED
from touchline.streamer.events.feed import SCHEMA
from touchline.streamer.settings import Settings
from touchline.streamer.totals.figures import Credited, Order, add_markov, add_model
from touchline.streamer.totals.verdicts import judge

log = logging.getLogger(__name__)

USUAL_PATH_MODELS = (*TIMELESS_RULES, "markov")
PATH_MODELS = (*USUAL_PATH_MODELS, "shapley")


@dataclass(frozen=True)
class Transforms:
    """Applied in this order."""

    drop: Sequence[str] = ()
    collapse_repeats: bool = False
    first_occurrences: bool = False

    def apply(self, paths: Paths) -> Paths:
        if unknown := [name for name in self.drop if name not in paths.channel.names]:
            raise UsageError(f"no path has the channel {unknown[0]!r}, so it cannot be dropped")
        paths = paths.without(set(self.drop)) if self.drop else paths
        paths = paths.collapse_repeats() if self.collapse_repeats else paths
        return paths.first_occurrences() if self.first_occurrences else paths


def attribute_paths(
    paths: Paths,
    models: Sequence[str],
    order: Order,
    spend: Mapping[str, float],
    settings: Settings,
) -> Findings:
    """Raises ChainTooLarge."""
    if unknown := [name for name in models or [""] if name not in PATH_MODELS]:
        raise UsageError(f"paths have no model {unknown[0]!r}; use {', '.join(PATH_MODELS)}")
    names, chain = paths.channel.names, None
    if "markov" in models:
        if order == "auto":
            order = best_order(Chain.from_paths(paths.unweighted(), highest_order(len(names))))
        chain = Chain.from_paths(paths, order)
    touches = (chain or Chain.from_paths(paths, 1)).touches()
    spent: dict[str, float] = defaultdict(float)
    for name, channel in matched_channels(spend, set(names), respell=True).items():
        spent[channel] += spend[name]
    counted = dict(zip(names, touches.tolist(), strict=True))
    channels: dict[str, Any] = {
        name: {
            "touches": _whole(counted.get(name, 0.0)),
            "spend": spent.get(name, 0.0),
            "models": {},
        }
        for name in sorted({*names, *spent})
    }
    if chain:
        add_markov(channels, chain, _sum_over(paths, paths.lengths > 0), _untouched(paths))
    if {"markov", "shapley"} & set(models) and paths.conversions.any() and not paths.nulls.any():
        log.warning("every path converted; without total_null, markov and shapley say little")
    if rules := [name for name in TIMELESS_RULES if name in models]:
        credits = _rule_credits(paths, settings.direct_channels)
        for name in rules:
            add_model(channels, name, _named(paths, *credits[name]))
    if "shapley" in models:
        add_shapley(channels, paths)

    judge(channels, settings.margin, is_valued=False)

    conversions, nulls = _whole(paths.conversions.sum()), _whole(paths.nulls.sum())
    summary = {
        "schema": SCHEMA,
        "journeys": {"converted": conversions, "not_converted": nulls},
        "conversions": conversions,
        "value": float(paths.value.sum()),
        "markov_order": chain and chain.order,
        "currency": settings.currency,
        "margin": settings.margin,
        "channels": channels,
    }
    return Findings(summary, chain, paths)


def spend_by_channel(
    files: Sequence[Path | tuple[str, Path]], settings: Settings
) -> dict[str, float]:
    if not files:
        return {}
    spend = read_spend(files, settings).rows.group_by("channel").agg(pl.col("cost").sum())
    return {channel: cost / MILLIONTHS for channel, cost in spend.rows()}


def add_shapley(channels: dict[str, Any], paths: Paths) -> None:
    from touchline.models.shapley.channel_sets import shapley_credit  # scipy is slow to import

    add_model(channels, "shapley", _named(paths, *shapley_credit(paths)))


def _rule_credits(paths: Paths, direct_channels: tuple[str, ...]) -> dict[str, Floats]:
    sums = {name: np.zeros((2, len(paths.channel.names))) for name in TIMELESS_RULES}
    for part in paths.take((paths.conversions > 0) | (paths.value > 0)).slices():
        amounts = part.per_touch(part.conversions), part.per_touch(part.value)
        for name, shares in path_credits(part, direct_channels).items():
            sums[name] += [part.by_channel(shares * amount) for amount in amounts]
    return sums


def _named(paths: Paths, conversions: Floats, value: Floats) -> dict[str, Credited]:
    credits = zip(conversions.tolist(), value.tolist(), strict=True)
    return dict(zip(paths.channel.names, credits, strict=True)) | {UNATTRIBUTED: _untouched(paths)}


def _untouched(paths: Paths) -> Credited:
    return _sum_over(paths, paths.lengths == 0)


def _sum_over(paths: Paths, chosen: Flags) -> Credited:
    return float(paths.conversions.sum(where=chosen)), float(paths.value.sum(where=chosen))


def _whole(count: float) -> float:
    return int(count) if float(count).is_integer() else float(count)
