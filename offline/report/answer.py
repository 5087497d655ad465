"""The answer in plain words."""

from collections.abc import Iterator, Sequence
from typing import Literal

from touchline.models.catalog import CAUSAL_MODEL
from touchline.offline.report.page import Opening
from touchline.offline.report.ranking import Channel, Ranking, largest, summed
from touchline.offline.report.wording import amount, count, listed, percent, shortened
from touchline.streamer.events.event import BASELINE, UNATTRIBUTED, UNSCORED

Verdict = Literal["gains", "unclear", "loses", "unseen"]

_VERDICTS: dict[Verdict, str] = {
    "gains": "Credited with more than their cost",
    "unclear": "May or may not pay back",
    "loses": "Credited with less than their cost",
    "unseen": "Cannot be judged, having spend but no touches",
}
_NOTABLE_GAP = 0.03


def opening(
    title: str, facts: Sequence[tuple[str, str]], ranking: Ranking, notes: Sequence[str] = ()
) -> Opening:
    if ranking.credited.get(ranking.lead):
        headline, *points = (*_returns(ranking), *_uncredited(ranking), *_disagreement(ranking))
    elif (points := [*_uncredited(ranking)]) or any(ranking.credited.values()):
        headline = f"The {ranking.lead} model credits no conversion to a channel"
    else:
        return Opening(title, facts, "There are no conversions to attribute", [], notes)
    return Opening(title, facts, headline, points, [*_cautions(ranking), *notes])


def verdict(channel: Channel, model: str) -> Verdict:
    if channel.touches == 0:
        return "unseen"
    low, high = channel.interval(model, "roas") or [channel.models[model]["roas"]] * 2
    return "gains" if low > 1 else "loses" if high < 1 else "unclear"


def with_interval(channel: Channel, model: str, measure: str) -> str:
    written = count if measure == "conversions" else amount
    bounds = channel.interval(model, measure)
    doubt = f" ({written(bounds[0])}–{written(bounds[1])})" if bounds and any(bounds) else ""
    return written(channel.models[model][measure]) + doubt


def _returns(ranking: Ranking) -> Iterator[str]:
    """The headline, then its details. Only large channels are named: a tiny one may be lucky."""
    lead, paid = ranking.lead, _named(largest(ranking.paid))
    if not any(each.models[lead]["conversions"] for each in paid):
        first, *rest = sorted(ranking.channels, key=lambda c: -ranking.share(c, lead))[:3]
        yield f"{_name(first)} earns the most credit: {percent(ranking.share(first, lead))} of it"
        shares = [f"{_name(each)} ({percent(ranking.share(each, lead))})" for each in rest]
        yield f"That is under the {lead} model." + (f" Next: {listed(shares)}." if rest else "")
        if not ranking.paid:
            yield "The data has no spend, so this page cannot say which channels pay back."
        return
    whole = summed("", [each for each in ranking.paid if each.touches != 0]).models[lead]
    among = f" of the {len(paid)} largest paid channels" if len(paid) < len(ranking.paid) else ""
    if not ranking.has_value:
        best = min(paid, key=lambda each: each.models[lead]["cpa"] or float("inf"))
        yield f"{_name(best)} converts most cheaply{among}: {amount(best.models[lead]['cpa'])} each"
        yield (
            f"Under the {lead} model, paid channels cost {amount(whole['cpa'])} a conversion. "
            "Conversions have no value in this data, so there is no return to give."
        )
        return
    paid.sort(key=lambda each: -each.models[lead]["roas"])
    best = paid[0]
    yield f"{_name(best)} returns the most{among}: {amount(best.models[lead]['roas'])} per 1 spent"
    yield (
        f"Under the {lead} model, paid channels together return {amount(whole['roas'])} in "
        "conversion value per 1 spent."
        + " Brackets hold 90% intervals."
        * bool(best.interval(lead, "roas"))
    )
    for kind, words in _VERDICTS.items():
        if judged := [each for each in paid if verdict(each, lead) == kind]:
            names = [_with_return(each, lead) for each in judged]
            yield f"{words}{among and ', of those'}: {listed(names)}."


def _with_return(channel: Channel, model: str) -> str:
    if channel.touches == 0:
        return _name(channel)
    return f"{_name(channel)} {with_interval(channel, model, 'roas')}"


def _uncredited(ranking: Ranking) -> Iterator[str]:
    reasons = {
        BASELINE: "would have happened without the ads",
        UNATTRIBUTED: "had no touch to credit",
    }
    shares = {words: ranking.share_of(name, ranking.lead) for name, words in reasons.items()}
    if parts := [f"{percent(share)} {words}" for words, share in shares.items() if share]:
        about = "an estimated " * bool(ranking.share_of(BASELINE, ranking.lead))
        yield f"Of all conversions, {about}{listed(parts)}."


def _disagreement(ranking: Ranking) -> Iterator[str]:
    lead, models = ranking.lead, [m for m in ranking.whole if ranking.credited[m]]
    if len(models) < 2:
        return

    def ends(channel: Channel) -> list[tuple[float, str]]:
        shares = [(ranking.share(channel, model), model) for model in models]
        return [min(shares), max(shares)]

    def gap(channel: Channel) -> float:
        (low, _), (high, _) = ends(channel)
        return high - low

    widest = max(ranking.channels, key=gap)
    if gap(widest) < _NOTABLE_GAP:
        yield f"The models agree on every share to within {_NOTABLE_GAP * 100:.0f} points."
    else:
        low, high = (f"{percent(share)} under {model}" for share, model in ends(widest))
        yield f"The models disagree most on {_name(widest)}: its share is {low}, but {high}."
    if ranking.has_value and "last_touch" in models:
        flattered = [
            _name(each)
            for each in _named(largest(ranking.paid))
            if each.models["last_touch"]["roas"] > 1 and verdict(each, lead) == "loses"
        ]
        if flattered:
            yield f"Paying back under last_touch, but not under {lead}: {listed(flattered)}."


def _cautions(ranking: Ranking) -> Iterator[str]:
    if ranking.lead == CAUSAL_MODEL:
        yield (
            "Only the incremental model tries to measure what ads caused; the others share credit "
            "among whatever buyers saw. It too can overrate ads aimed at people who were about to "
            "buy, so test a large change with a holdout first."
        )
    else:
        yield (
            f"The {ranking.lead} model shares credit among whatever buyers saw, which is not what "
            "ads caused. Only the incremental model tries to measure cause"
            + ("." if ranking.partial else ", and it is not in these results.")
        )
    if ranking.partial:
        unscored = percent(ranking.share_of(UNSCORED, ranking.partial[-1]))
        yield (
            f"{unscored} of conversions came before {listed(ranking.partial)} could score them, "
            f"so this page leads with {ranking.lead}. To lead with a learned model, report only "
            "the days since it became active."
        )


def _named(channels: Sequence[Channel]) -> list[Channel]:
    return [each for each in channels if not each.is_group]


def _name(channel: Channel) -> str:
    return f"“{shortened(channel.name)}”"
