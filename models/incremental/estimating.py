"""Each line's prior and evidence, put together for the sampler."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import logit

from touchline.models.incremental import priors, spending
from touchline.models.incremental.curves import delayed
from touchline.models.incremental.evidence import History
from touchline.models.incremental.experiments import as_tests, require_possible, tested_lines
from touchline.models.incremental.kinds import (
    PAID_KINDS,
    UNKNOWN,
    chances_by_name,
    stated_kind,
    with_behaviour,
)
from touchline.models.incremental.lines import Daily, Lines
from touchline.models.incremental.posterior import Draws, Regression, Unknown, quality_of, sample
from touchline.models.incremental.spending import Series
from touchline.models.incremental.timing.totals import TimedTotals
from touchline.models.incremental.traffic import Traffic
from touchline.models.journeys import Floats

_NOTHING = np.zeros(len(priors.SCORES))
_NARROWED = 0.85  # evidence counts once it leaves at most this much of the prior's spread


@dataclass
class Estimator:
    """Sets each line's `kind` when made, and its `evidence` when run."""

    history: History
    lines: Lines
    traffic: Traffic
    daily: Daily
    timed: TimedTotals
    trusts_visits: bool
    known_days: slice  # those whose spend is known, less the first and last, which may be partial

    def __post_init__(self) -> None:
        lines, traffic, spend = self.lines, self.traffic, self.daily.spend
        self._is_ad = np.array([each.kind != "unpaid" for each in lines])
        self._seen, self._spent = traffic.arrivals.sum(axis=1), spend.sum(axis=1)
        self._arrivals = traffic.arrivals.sum(axis=0)
        self._has_days = len(traffic.days[self.known_days]) >= spending.FEWEST_DAYS
        self._driver = np.where([[each.by_spend] for each in lines], spend, self.daily.touches)
        self._traces = cache(lambda at: spending.traces(self._driver[at], lines[at].by_spend))
        self._follows = np.array([self._follows_demand(at) for at in range(len(lines))])
        self._chances = np.array([self._kind_chances(at) for at in range(len(lines))])
        for line, chances in zip(lines, self._chances, strict=True):
            line.kind = line.kind if line.kind == "unpaid" else PAID_KINDS[chances.argmax()]
        # Someone who is brought unseen comes in as the unpaid and the harvested do.
        doors = self._seen * np.where(self._is_ad, self._chances[:, 0], 1) + 1e-9
        self._unseen_worth = float(np.average(traffic.worth, weights=doors))
        self._orders = max(float(traffic.orders.sum()), 1)
        self._usual_yield = self._find_usual_yield()

    def run(self, rng: np.random.Generator) -> Draws:
        lines, experiments = self.lines, self.history.evidence.experiments
        days, groups = self.traffic.days, dict[tuple[str, str], int]()
        for test in experiments:
            require_possible(test, days, self.traffic.orders)
        tested = {at for t in experiments for at in tested_lines(t, lines, days, self._driver)}
        timings = {at: self._orders_by_day(at) for at in tested}
        tests = as_tests(experiments, lines, days, self._driver, timings, len(spending.SHAPES))
        unknowns = [
            self._unknown(at, groups.setdefault((line.channel, line.kind), len(groups)))
            for at, line in enumerate(lines)
        ]
        series = self._regressions(unknowns)
        draws = sample(unknowns, *series, tests, rng)

        blind = Regression(np.zeros(0), {})
        before = sample(unknowns, blind, blind, tests._replace(covered=0 * tests.covered), rng)
        for at, line in enumerate(lines):
            has_moved = any(at in each.effects for each in series)
            is_informed = _is_informed(before.conversions[:, at], draws.conversions[:, at])
            own = [each for each in tested if lines[each].channel == line.channel]
            sums = (each.conversions[:, own].sum(axis=1) for each in (before, draws))
            if at in tested and _is_informed(*sums):
                line.evidence = "experiment"
            elif line.is_timed:
                line.evidence = "timing"
            elif has_moved and is_informed:
                line.evidence = "spend"
        return draws

    def _follows_demand(self, at: int) -> bool:
        if not (self._has_days and self._spent[at]):
            return False
        traffic, days = self.traffic, self.known_days
        spend = self.daily.spend[at, days]
        others = self._arrivals - traffic.arrivals[at]
        return spending.follows(spend, others[days]) or spending.is_commission(
            spend, traffic.closing[at, days], self.daily.touches[at, days]
        )

    def _kind_chances(self, at: int) -> Floats:
        line, visits, seen = self.lines[at], self.traffic.visits, self._seen
        stated = stated_kind(self.history.evidence.kinds, line.channel, line.campaigns[0])
        if stated in PAID_KINDS:
            return 1.0 * (np.array(PAID_KINDS) == stated)
        named = chances_by_name(line.channel, line.campaigns[0])
        chances = UNKNOWN if named is None else named
        if line.is_timed or not self._is_ad[at]:
            return chances
        if not visits[at]:
            return np.array([0.0, 0, 1])

        paid, dearness = (self._spent > 0) & (seen > 0), 0.6
        if self._spent[at] and paid.any():
            costs = np.log(self._spent[paid] / seen[paid])
            dearness = np.log(self._spent[at] / (seen[at] + 1)) - np.average(
                costs, weights=seen[paid]
            )
        return with_behaviour(chances, self._opening(at), dearness, self._follows[at])

    def _opening(self, at: int) -> float:
        """The log-odds that a line's visit opens a journey, less those of an unpaid visit."""
        visits, seen = self.traffic.visits, self._seen
        usual = ~self._is_ad if visits[~self._is_ad].any() else np.ones(len(seen), np.bool_)
        usual_share = (seen[usual].sum() + 1) / (visits[usual].sum() + 2)
        return float(logit((seen[at] + 5 * usual_share) / (visits[at] + 5)) - logit(usual_share))

    def _find_usual_yield(self) -> float:
        """The conversions that a unit of spend is expected to cause, by the lines that are seen."""
        expected = self._seen * self.traffic.worth * (self._chances @ priors.USUAL_FIRST_SHARE)
        expected += self.timed.conversions
        weights = (self._spent > 0) * (expected > 0) * self._is_ad * (1 - self._chances[:, 0])
        if weights @ self._spent:
            return float(0.7 * (weights @ expected) / (weights @ self._spent))
        return 0.2 * self._orders / max(float(self._spent.sum()), 1e-9)

    def _unknown(self, at: int, group: int) -> Unknown:
        line, traffic, chances = self.lines[at], self.traffic, self._chances[at]
        seen, worth, most = self._seen[at], self._unseen_worth, 0.9 * self._arrivals.sum()
        orders_by_spend = min(self._spent[at] * self._usual_yield, 0.3 * self._orders)
        by_spend = orders_by_spend / worth if orders_by_spend and worth else None
        arrivals = closed = _NOTHING
        if line.is_timed:
            is_suspect = line.kind == "harvesting" and not self.trusts_visits
            closed = priors.timed_prior(
                self.timed.conversions[at], self.timed.error[at], is_suspect
            )
            if by_spend and not self.trusts_visits:
                arrivals = priors.unlinked_prior(by_spend, most)
        elif self._is_ad[at] and worth:
            arrivals = priors.arrivals_prior(chances, seen, by_spend, most)
            size = float(np.median(arrivals)) * worth
            closed = priors.closing_prior(
                chances, traffic.later_orders[at], self._opening(at), size, 0.9 * self._orders
            )
        elif self._is_ad[at]:  # no visit is logged, so orders alone can show an effect
            closed = priors.arrivals_prior(chances, 0, orders_by_spend or None, 0.9 * self._orders)
        of_visits = None
        if self._has_days and line.by_spend and seen and not self._follows[at]:
            days = self.known_days
            of_visits = spending.elasticity_of(
                traffic.arrivals[at, days], self.daily.spend[at, days], self._arrivals[days]
            )
        orders = np.minimum(arrivals, seen) * traffic.worth[at] + (arrivals - seen).clip(0) * worth
        shapes = priors.shape_prior(chances, of_visits)
        return Unknown(arrivals, orders, closed, shapes, group, quality_of(line.is_timed))

    def _is_evidence(self, at: int) -> bool:
        """Where spend is set by demand, demand would pass for its effect."""
        spend = self.daily.spend[at, self.known_days]
        if not (self._is_ad[at] and spend.any()) or self._follows[at]:
            return False
        return self._chances[at, 0] < 0.5 or spending.was_steered(
            spend, self._arrivals[self.known_days]
        )

    def _regressions(self, unknowns: list[Unknown]) -> tuple[Regression, Regression]:
        traffic, spend, days = self.traffic, self.daily.spend, self.known_days
        moved = [
            at
            for at in np.argsort(-self._spent).tolist()
            if self._has_days and self._is_evidence(at)
        ][: spending.MOST_LINES]
        if not moved:
            return Regression(np.zeros(0), {}), Regression(np.zeros(0), {})
        arrivals = Series(self._arrivals, self._arrivals, days)
        orders = Series(traffic.orders - traffic.foreseen, traffic.orders, days)
        for at in moved:
            line, traces = unknowns[at], spending.traces(spend[at], saturates=True)
            if line.arrivals.any():
                arrivals.add(at, traces, line.arrivals, line.shapes)
            if not self.lines[at].is_timed and self._chances[at, 0] < 0.5:
                orders.add(at, traces, line.closed, line.shapes)
        # A harvesting line's spend would give away the other lines' effects along with demand.
        for at in np.argsort(-self._spent)[: spending.MOST_LINES].tolist():
            if self._is_ad[at] and spend[at, days].any() and self._chances[at, 0] < 0.5:
                arrivals.witness(spend[at])
        # A sale shows in orders most plainly, and holds for arrivals too.
        arrivals.fit_demand(orders.fit_demand())
        return arrivals.regression(is_demand=True), orders.regression(is_demand=False)

    def _orders_by_day(self, at: int) -> Floats:
        """For each shape, the share of a line's conversions that comes on each day."""
        is_quick = self.lines[at].is_timed or self.lines[at].kind == "harvesting"
        wait = np.ones(1) if is_quick else self.traffic.order_delay
        rows = np.array([delayed(trace, wait) for trace in self._traces(at)])
        shares: Floats = rows / rows.sum(axis=1, keepdims=True).clip(1e-12)
        return shares


def _is_informed(before: Floats, after: Floats) -> bool:
    """Whether the draws have narrowed, or moved, as measured by their ranks among the prior's."""
    ordered = np.sort(before)
    ranks = (ordered.searchsorted(after) + ordered.searchsorted(after, "right")) / (2 * len(before))
    return bool(np.ptp(np.quantile(ranks, [0.1, 0.9])) < 0.8 * _NARROWED)
