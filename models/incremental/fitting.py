"""Fitting `incremental`, step by step."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from touchline.models.incremental import spending
from touchline.models.incremental.choosing import buyers_time_visits, choose_lines
from touchline.models.incremental.curves import LONGEST_DELAY, delay_kernel, delayed
from touchline.models.incremental.effects import Effects
from touchline.models.incremental.estimating import Estimator
from touchline.models.incremental.evidence import Evidence, History
from touchline.models.incremental.experiments import tested_lines
from touchline.models.incremental.lines import Daily, Lines
from touchline.models.incremental.model import NEW_CHANNEL, Incremental, as_timed
from touchline.models.incremental.posterior import DRAWS, Draws
from touchline.models.incremental.timing.fitting import fit_timing
from touchline.models.incremental.timing.model import Timing
from touchline.models.incremental.timing.spells import make_spells
from touchline.models.incremental.timing.totals import TimedTotals, timed_totals
from touchline.models.incremental.traffic import Traffic, count_traffic, history_days
from touchline.models.interface import Progress
from touchline.models.journeys import Flags, Floats, Journeys

_KEPT_DRAWS = 400
_LEAST_ESTIMATE = 0.002  # of the interval's upper end, so that the doubt has something to scale
_SPEND_IS_MISSING = 0.3  # of a channel's usual touches, on days beyond its first and last spend


def fit_incremental(
    journeys: Journeys,
    end: int | None = None,
    *,
    direct_channels: Sequence[str] = ("direct",),
    seed: int = 0,
    negative_rate: float = 1.0,
    progress: Progress = lambda _: None,
    evidence: Evidence | None = None,
) -> Incremental:
    """Fit to all journeys up to `end`, the open ones too. With no `end`, all have closed.

    Raises TouchlineError for an experiment that does not fit the history.
    """
    end = int(journeys.ended_at.max()) if end is None else end
    history, rng = (
        History(journeys, end, negative_rate, evidence or Evidence()),
        np.random.default_rng(seed),
    )

    # 1. Which campaigns are estimated together, and what each spent.
    trusts_visits, days = not buyers_time_visits(history), history_days(history)
    lines = choose_lines(history, direct_channels, trusts_visits)
    daily, known_days = _daily(history, lines, days)
    for test in history.evidence.experiments:  # before the slow work
        tested_lines(test, lines, days, daily.spend + daily.touches)

    # 2. Timing, for the lines whose touches the advertiser timed; daily counts for the others.
    line = lines.of_touches(journeys)
    has_timing = np.array([each.is_timed for each in (*lines, NEW_CHANNEL)])[line]
    timing, timed = _time(
        history, lines, days, has_timing, trusts_visits, direct_channels, seed, progress
    )
    traffic = count_traffic(history, lines, line, journeys.is_visit & ~has_timing, days)

    # 3. One estimate from all the evidence.
    progress("incremental: weighing spend, experiments and priors")
    draws = Estimator(history, lines, traffic, daily, timed, trusts_visits, known_days).run(rng)
    caused = np.maximum(
        np.median(draws.conversions, axis=0),
        _LEAST_ESTIMATE * np.quantile(draws.conversions, 0.95, axis=0),
    )
    ratios = (draws.conversions[:: DRAWS // _KEPT_DRAWS] / caused.clip(1e-9)).T
    kernels = _set_curves(lines, draws, traffic, timed)

    # 4. As much of it as touches can carry goes to them. The rest was caused unseen.
    effects = Effects(lines, days.start, history.evidence.given, ratios, kernels, daily.spend)
    model = Incremental(timing, effects, trusts_visits)
    _share_among_touches(model, effects, history, traffic, draws, caused, daily)
    return Incremental.restore(model.saved())  # rounded as it will be when it is loaded


def _daily(history: History, lines: Lines, days: range) -> tuple[Daily, slice]:
    """Each line's spend and touches, and the days on which spend can be held against traffic."""
    spend, touches = lines.daily(history.activity, days)
    spent = np.flatnonzero(spend.any(axis=0))
    first, stop = (int(spent[0]), int(spent[-1]) + 1) if len(spent) else (0, 0)
    for at, line in enumerate(lines):
        line.by_spend = bool(spend[at].any()) and not line.is_timed
        line.has_flat_fee = spending.is_flat_fee(spend[at, first:stop])
    for places in lines.of_channel.values():
        # An export that covers fewer days than the events must not pass for a pause.
        paid, visits = np.flatnonzero(spend[places].any(axis=0)), touches[places].sum(axis=0)
        for beyond in (slice(paid[0]), slice(paid[-1] + 1, None)) if len(paid) else ():
            if visits[beyond].sum() > _SPEND_IS_MISSING * visits[paid].mean() * len(visits[beyond]):
                costs = spend[places][:, paid].sum(axis=1) / touches[places][:, paid].sum(1).clip(1)
                spend[places, beyond] = costs[:, None] * touches[places, beyond]
    for at, line in enumerate(lines):
        line.usual_spend = spending.usual_amount(spend[at])
    stop = min(stop, len(days) - 1)
    return Daily(spend, touches), slice(max(first, 1, stop - spending.MOST_DAYS), stop)


def _time(
    history: History,
    lines: Lines,
    days: range,
    has_timing: Flags,
    trusts_visits: bool,
    direct_channels: Sequence[str],
    seed: int,
    progress: Progress,
) -> tuple[Timing | None, TimedTotals]:
    journeys = history.journeys
    is_timed, opens = has_timing.copy(), np.zeros(len(has_timing), np.bool_)
    if not trusts_visits:
        is_timed &= ~journeys.is_visit
        opens[journeys.first] = True
    if is_timed.any():
        shown = replace(history, journeys=as_timed(journeys, trusts_visits))
        spells = make_spells(shown, is_timed, opens, rng := np.random.default_rng(seed))
        if len(spells.orders):
            timing = fit_timing(spells, direct_channels, seed, progress)
            since = int(journeys.time[history.touch_days >= days.start].min())
            line = lines.of_touches(spells.events)
            found = timed_totals(timing, spells, line, len(lines), since, rng)
            kept = history.evidence.positive_rate
            return timing, TimedTotals(found.conversions / kept, found.error / kept, found.delay)
    return None, TimedTotals(*np.zeros((3, len(lines))))


def _set_curves(lines: Lines, draws: Draws, traffic: Traffic, timed: TimedTotals) -> Floats:
    """Sets each line's elasticity. Returns when its conversions come, by day after the spend."""
    elasticities = np.array([elasticity for elasticity, _ in spending.SHAPES])[draws.shape]
    delays = np.array([kernel for _, kernel in spending.SHAPES])
    kernels = np.zeros((len(lines), LONGEST_DELAY))
    for at, line in enumerate(lines):
        low, high = np.quantile(elasticities[:, at], [0.05, 0.95]).tolist()
        middle = float(elasticities[:, at].mean())
        line.elasticity = [min(low, middle), middle, max(high, middle)]
        kernels[at] = delayed(delays[draws.shape[:, at]].mean(axis=0), traffic.order_delay)
        if line.is_timed:
            kernels[at] = delay_kernel(1 / (1 + timed.delay[at]), 1 + timed.delay[at])
    return kernels


def _share_among_touches(
    model: Incremental,
    effects: Effects,
    history: History,
    traffic: Traffic,
    draws: Draws,
    caused: Floats,
    daily: Daily,
) -> None:
    """Sets each line's `first_share`, `later_share` and `unseen`, so that it totals `caused`."""
    lines = effects.lines

    def credited() -> Floats:
        return model.credit_by_line(history, traffic.days)

    closed = caused * draws.closed.mean(axis=0) / draws.conversions.mean(axis=0).clip(1e-9)
    for at, each in enumerate(lines):
        each.first_share = min(
            float((caused[at] - closed[at]) / max(traffic.first_orders[at], 1)), 1
        )
        each.later_share = min(float(closed[at] / max(traffic.later_orders[at], 1)), 1)
        each.later_share = 1 if each.is_timed else each.later_share
    for at, (each, seen) in enumerate(zip(lines, credited().tolist(), strict=True)):
        if each.is_timed and seen > caused[at]:
            each.later_share = float(caused[at] / seen)
    for at, rest in enumerate((caused - credited()).clip(0).tolist()):
        lines[at].conversions = float(caused[at])
        lines[at].unseen = rest / max(float(effects.response(at, daily).sum()), 1e-9)
