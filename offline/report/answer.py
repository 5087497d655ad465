"""The answer in plain words."""

from collections.abc import Iterator, Sequence

from touchline.models.catalog import CAUSAL_MODEL
from touchline.offline.report.page import Opening
from touchline.offline.report.ranking import Channel, Ranking, largest, summed
from touchline.offline.report.wording import amount, count, listed, percent, shortened
from touchline.streamer.events.event import BASELINE, UNATTRIBUTED, UNSCORED
from touchline.streamer.totals.labels import rests_on
from touchline.streamer.totals.verdicts import verdict

_VERDICTS = {
    "pays_back": "Above break-even",
    "unclear": "May or may not pay back",
    "loses": "Below break-even",
}
_EVIDENCE = {
    "experiment": "an experiment",
    "spend": "changes in daily spend",
    "timing": "the timing of touches",
}
_NO_EVIDENCE = "The data does not yet show what any channel causes"
_NOTABLE_GAP = 0.03


def opening(
    title: str, facts: Sequence[tuple[str, str]], ranking: Ranking, notes: Sequence[str] = ()
) -> Opening:
    if ranking.credited.get(ranking.lead):
        parts = (_returns, _evidence, _next_test, _uncredited, _disagreement)
        headline, *points = (words for part in parts for words in part(ranking))
    elif (points := [*_uncredited(ranking)]) or any(ranking.credited.values()):
        headline = f"The {ranking.lead} model credits no conversion to a channel"
    else:
        return Opening(title, facts, "There are no conversions to attribute", [], notes)
    return Opening(title, facts, headline, points, [*_cautions(ranking), *notes])


def with_interval(channel: Channel, model: str, measure: str) -> str:
    written = count if measure == "conversions" else amount
    bounds = channel.interval(model, measure)
    doubt = f" ({written(bounds[0])}–{written(bounds[1])})" if bounds and any(bounds) else ""
    return written(channel.models[model][measure]) + doubt


def break_even(ranking: Ranking) -> str:
    if ranking.margin == 1:
        return "Break-even is 1, since no margin is set."
    return f"At a margin of {ranking.margin * 100:g}%, break-even is {amount(1 / ranking.margin)}."


def _returns(ranking: Ranking) -> Iterator[str]:
    """The headline, then its details. Only large channels are named: a tiny one may be lucky."""
    lead, paid = ranking.lead, _named(largest(ranking.paid))
    if not any(each.models[lead]["conversions"] for each in paid):
        yield from _shares(ranking)
    else:
        yield from _paid_returns(ranking, paid)
    if unjudged := [_name(each) for each in paid if each.has_no_return(lead)]:
        why = "the model has no estimate" if lead == CAUSAL_MODEL else "there are no touches"
        yield f"Cannot be judged, since there is spend but {why}: {listed(unjudged)}."


def _shares(ranking: Ranking) -> Iterator[str]:
    lead = ranking.lead
    known = [each for each in ranking.channels if not each.is_assumed(lead)]
    known.sort(key=lambda each: -ranking.share(each, lead))
    if known and (share := ranking.share(known[0], lead)):
        among = _among(ranking, ranking.channels)
        yield f"{_name(known[0])} earns the most credit{among}: {percent(share)} of it"
        shares = [f"{_name(each)} ({percent(ranking.share(each, lead))})" for each in known[1:3]]
        yield f"That is under the {lead} model." + (f" Next: {listed(shares)}." if shares else "")
    else:
        yield _NO_EVIDENCE
    if not ranking.paid:
        yield "The data has no spend, so this page cannot say which channels pay back."


def _paid_returns(ranking: Ranking, paid: Sequence[Channel]) -> Iterator[str]:
    lead, is_cut = ranking.lead, len(paid) < len(ranking.paid)
    known = [each for each in paid if not (each.has_no_return(lead) or each.is_assumed(lead))]
    if not any(each.models[lead]["conversions"] for each in known):
        yield _NO_EVIDENCE
        return
    measured = [each for each in ranking.paid if not each.has_no_return(lead)]
    whole = summed("", measured).models[lead]
    subject = "paid channels" if measured == ranking.paid else "the paid channels that it can judge"
    among = _among(ranking, paid) or f" of the {len(paid)} largest paid channels" * is_cut
    if not ranking.has_value:
        best = min(known, key=lambda each: each.models[lead]["cpa"] or float("inf"))
        yield f"{_name(best)} converts most cheaply{among}: {amount(best.models[lead]['cpa'])} each"
        yield (
            f"Under the {lead} model, {subject} cost {amount(whole['cpa'])} a conversion. "
            "Conversions have no value in this data, so there is no return to give."
        )
        return
    known.sort(key=lambda each: -each.models[lead]["roas"])
    best = known[0]
    yield f"{_name(best)} returns the most{among}: {amount(best.models[lead]['roas'])} per 1 spent"
    yield (
        f"Under the {lead} model, {subject} together return {amount(whole['roas'])} in "
        f"conversion value per 1 spent. {break_even(ranking)}"
        + " Brackets hold 90% intervals."
        * bool(best.interval(lead, "roas"))
    )
    for name, words in _VERDICTS.items():
        if judged := [each for each in known if ranking.verdict(each) == name]:
            names = [f"{_name(each)} {with_interval(each, lead, 'roas')}" for each in judged]
            yield f"{words}{', of the largest' * is_cut}: {listed(names)}."


def _among(ranking: Ranking, channels: Sequence[Channel]) -> str:
    return " of the channels with evidence" * any(c.is_assumed(ranking.lead) for c in channels)


def _evidence(ranking: Ranking) -> Iterator[str]:
    lead, channels = ranking.lead, _named(largest(ranking.paid) or ranking.top)
    channels = [each for each in channels if not each.has_no_return(lead)]
    if assumed := [_name(each) for each in channels if each.is_assumed(lead)]:
        yield f"No verdict, since only a prior is behind the figure: {listed(assumed)}."
    parts = [
        f"{words} for {listed(names)}"
        for evidence, words in _EVIDENCE.items()
        if (names := [_name(c) for c in channels if rests_on(c.models[lead]) == evidence])
    ]
    if parts:
        yield f"The evidence is {'; '.join(parts)}."


def _next_test(ranking: Ranking) -> Iterator[str]:
    if (test := ranking.next_test) and ranking.lead == CAUSAL_MODEL:
        yield (
            f"The test most worth running next is a holdout of “{shortened(test['channel'])}”. "
            f"It spent {amount(test['spend'])}, and the doubt about it costs the most."
        )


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
            if verdict(each.models["last_touch"], ranking.margin) == "pays_back"
            and ranking.verdict(each) == "loses"
        ]
        if flattered:
            yield f"Paying back under last_touch, but not under {lead}: {listed(flattered)}."


def _cautions(ranking: Ranking) -> Iterator[str]:
    if ranking.lead == CAUSAL_MODEL:
        yield (
            "Only the incremental model tries to measure what ads caused; the others share credit "
            "among whatever buyers saw. An experiment is its firmest evidence. Spend and timing "
            "can mislead where ads follow demand, and a prior is only what is usual for a kind of "
            "channel. So check the assumed kinds, and test a large change with a holdout first."
        )
        if not any("intervals" in each.models[CAUSAL_MODEL] for each in ranking.channels):
            yield "These figures have no intervals, and so no verdicts. Train the model again."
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
