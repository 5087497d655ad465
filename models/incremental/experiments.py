"""Evidence from experiments: each measures a part of some lines' whole effect."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, timedelta
from difflib import get_close_matches

import numpy as np

from touchline.models.errors import TouchlineError
from touchline.models.incremental.evidence import Experiment
from touchline.models.incremental.lines import Lines
from touchline.models.incremental.posterior import Tests
from touchline.models.journeys import Floats

# A test measures some weeks, and is taken to speak for the whole history. These widen its error.
_OTHER_WEEKS, _A_YEAR_OF_AGE, _TWICE_THE_SPEND, _EFFECT_MISSED = 0.07, 0.1, 0.07, 0.25


def tested_lines(test: Experiment, lines: Lines, days: range, driver: Floats) -> list[int]:
    """Raises TouchlineError for a test that the history cannot be held against."""
    if test.channel not in lines.of_channel:
        raise _unknown(test, "channel", test.channel, list(lines.of_channel))
    places = lines.of_channel[test.channel]
    if test.campaign is not None:
        known = [name for at in places for name in lines[at].campaigns if name]
        if test.campaign not in known:
            raise _unknown(test, f"campaign of {test.channel!r}", test.campaign, known)
        places = [lines.find(test.channel, test.campaign)]
    if test.first_day < days.start or test.last_day >= days.stop:
        raise TouchlineError(
            f"{test.place}: the test ran from {_named(test.first_day)} to {_named(test.last_day)}, "
            f"but the history covers {_named(days.start)} to {_named(days.stop - 1)}; give a "
            "history that holds all its days, or remove the row"
        )
    if not (places := [at for at in places if lines[at].kind != "unpaid"]):
        raise TouchlineError(
            f"{test.place}: {test.channel!r} is taken to be unpaid; give its spend, or give it "
            "another kind in the setting `channel_kinds`"
        )
    if not driver[places, _inside(test, days)].any():
        raise TouchlineError(
            f"{test.place}: {test.campaign or test.channel!r} has neither spend nor touches in "
            "those days, so it caused nothing then; give the days on which the ads ran"
        )
    return places


def require_possible(test: Experiment, days: range, orders: Floats) -> None:
    """`orders` are all the history's conversions by day."""
    happened = orders[_inside(test, days)].sum()
    if (abs(test.conversions) - 3 * test.standard_error) / test.share > happened:
        raise TouchlineError(
            f"{test.place}: the test comes to {test.conversions / test.share:,.0f} conversions for "
            f"all the spend, but the history has only {happened:,.0f} in those days; give the "
            "number caused and not their value, and check `share`"
        )


def as_tests(
    experiments: Sequence[Experiment],
    lines: Lines,
    days: range,
    driver: Floats,
    orders_by_day: dict[int, Floats],
    shapes: int,
) -> Tests:
    """`orders_by_day` gives, for a tested line and each shape, when its conversions come."""
    observed, covered = np.zeros(len(experiments)), np.zeros((len(lines), shapes, len(experiments)))
    alike = defaultdict(list)
    for number, test in enumerate(experiments):
        places, inside = tested_lines(test, lines, days, driver), _inside(test, days)
        alike[tuple(places)].append(number)
        for at in places:
            covered[at, :, number] = test.share * orders_by_day[at][:, inside].sum(axis=1)
        spent = driver[places].sum(axis=0)
        # Effects that cross the test's edges are counted by one method and not by another.
        missed = (
            np.ptp(covered[places, :, number].sum(axis=0)) / covered[places, :, number].sum(0).max()
        )
        doubt = np.linalg.norm(
            [
                _OTHER_WEEKS,
                _A_YEAR_OF_AGE * (days.stop - test.last_day) / 365,
                _TWICE_THE_SPEND
                * np.log2(spent[inside].mean() / spent[spent > 0].mean()).clip(-3, 3),
                _EFFECT_MISSED * missed,
            ]
        ) * (len(spent[inside]) < len(days))
        error = np.hypot(test.standard_error, doubt * test.conversions)
        observed[number] = test.conversions / error
        covered[:, :, number] /= error
    for tested, numbers in alike.items():
        parts = covered[list(tested)].mean(axis=(0, 1))[numbers]
        agreement = _agreement(observed[numbers] / parts, parts**2)
        observed[numbers] *= agreement
        covered[:, :, numbers] *= agreement
    return Tests(observed, covered)


def _agreement(effects: Floats, precisions: Floats) -> Floats:
    """How much of its weight each test of one thing keeps, where they differ by more than chance.

    The excess is added to every test's variance, as in DerSimonian and Laird's meta-analysis.
    """
    misfit = precisions @ (effects - np.average(effects, weights=precisions)) ** 2
    if len(effects) < 2 or misfit <= len(effects) - 1:
        return np.ones(len(effects))
    scale = precisions.sum() - precisions @ precisions / precisions.sum()
    kept: Floats = (1 + precisions * (misfit - len(effects) + 1) / scale) ** -0.5
    return kept


def _inside(test: Experiment, days: range) -> slice:
    return slice(test.first_day - days.start, test.last_day + 1 - days.start)


def _named(day: int) -> str:
    return (date(1970, 1, 1) + timedelta(day)).isoformat()


def _unknown(test: Experiment, what: str, name: str, known: list[str]) -> TouchlineError:
    nearest = ", ".join(map(repr, get_close_matches(name, known, n=5, cutoff=0))) or "none"
    return TouchlineError(
        f"{test.place}: {name!r} is no {what} with touches or spend in this history; the nearest "
        f"names are {nearest}"
    )
