"""How far to trust the decision: where last touch misleads, the evidence, and the next test."""

from collections.abc import Iterator, Sequence

from touchline.models.catalog import CAUSAL_MODEL
from touchline.offline.budget.curves_plan import losing_raises
from touchline.offline.report import terms
from touchline.offline.report.decision import Plan
from touchline.offline.report.figures import Bar, Bars
from touchline.offline.report.page import Section
from touchline.offline.report.ranking import ENOUGH, Channel, Ranking
from touchline.offline.report.wording import listed, percent, plural, ratio, ratios, spoken
from touchline.streamer.events.event import UNSCORED
from touchline.streamer.totals.labels import rests_on

_USUAL = "last_touch"  # what most tools report
_NOTABLE_GAP = 0.03
_FEW_DAYS = 28
_HOLDOUT = "In a holdout, some people get none of a channel's ads, and you count the difference."


def lesson(ranking: Ranking) -> Section | None:
    """The channel that last touch flatters most, if it is below break-even by what it causes."""
    if not (ranking.is_causal and ranking.has_value and _USUAL in ranking.models):
        return None

    def seen(channel: Channel) -> float:
        return float(channel.models[_USUAL]["roas"])

    flattered = [
        each
        for each in ranking.standing_as("loses", "unclear")
        if ranking.profit(each) < 0 and ranking.standing(each, _USUAL) == "pays_back"
    ]
    if not flattered:
        return None
    worst = max(flattered, key=lambda c: (seen(c) - ranking.figure(c, "roas")) * c.spend)
    standing, interval = ranking.standing(worst), worst.interval(CAUSAL_MODEL, "roas")
    last, caused, low, high = ratios(
        [seen(worst), ranking.figure(worst, "roas"), *(interval or (None, None))]
    )
    words = (
        "Last touch gives each sale to the last ad or visit before it, even if the buyer was "
        f"coming anyway. Counting only the sales that it caused, {ranking.money.one} spent here "
        f"returns {caused}."
    )
    if hidden := [
        each
        for each in ranking.standing_as("pays_back")
        if ranking.standing(each, _USUAL) == "loses"
    ]:
        words += (
            f" {ranking.quoted(hidden[0].name)} is the reverse: {ratio(seen(hidden[0]))} by last "
            f"touch, but {ratio(ranking.figure(hidden[0], 'roas'))} caused."
        )
    bars = [
        Bar("By last touch", seen(worst), last, tone="muted"),
        Bar("Caused", ranking.figure(worst, "roas"), caused, f"likely {low} to {high}", "loses"),
    ]
    return Section(
        f"{ranking.quoted(worst.name)} looks like {seen(worst):,.1f} to 1 by last touch, but "
        f"{'loses' if standing == 'loses' else 'probably loses'} money",
        words,
        [Bars(bars, mark=1 / ranking.margin, mark_name=f"break-even, {ratio(1 / ranking.margin)}")],
    )


def doubts(ranking: Ranking, plan: Plan | None, days: int) -> list[Section]:
    if not any(ranking.credited.values()):
        return []
    parts = {
        "How sure is this?": _sureness(ranking, plan, days),
        "What cannot be judged": _unjudged(ranking),
        "What to test next": _next_test(ranking),
    }
    return [Section(title, points=said) for title, own in parts.items() if (said := [*own])]


def _names(ranking: Ranking, channels: Sequence[Channel]) -> str:
    return listed([ranking.quoted(each.name) for each in channels])


def _sureness(ranking: Ranking, plan: Plan | None, days: int) -> Iterator[str]:
    if plan and plan["gain"]["interval"][0] > 0:
        yield "Fairly sure: the whole range of the gain is above zero."
    elif plan:
        yield "Not sure: the range includes a loss, so test before you make a large change."
    if plan and days < _FEW_DAYS:
        yield f"The month's figures are scaled up from only {plural(days, 'day')}."
    if plan and ranking.has_value and (losing := losing_raises(plan["channels"], ranking.margin)):
        yield (
            f"The last of the money for {listed([*map(ranking.quoted, losing)])} returns less than "
            "it costs, so a smaller total may bring more profit."
        )
    if ranking.is_causal:
        judged = [c for c in ranking.paid or ranking.channels if ranking.standing(c) != "unjudged"]
        for evidence, (_, words) in terms.EVIDENCE.items():
            own = [each for each in judged if rests_on(each.models[CAUSAL_MODEL]) == evidence]
            if own and evidence != "prior":
                yield f"{_names(ranking, own)} {'rest' if own[1:] else 'rests'} on {words}."
        if not any("intervals" in each.models[CAUSAL_MODEL] for each in ranking.channels):
            yield "These figures have no intervals, and so no verdicts. Train the model again."
        return
    yield (
        "Not very. Credit goes to touches, the ads and visits that came before a conversion, "
        "whether or not they caused it. Only the incremental model measures cause"
        + ("." if ranking.partial else ", and it is not in these results.")
    )
    yield (
        "Ads that are seen more than clicked, such as social and video, tend to get too little "
        "credit. Brand search and retargeting tend to get too much."
    )
    if ranking.partial:
        yield (
            f"{percent(ranking.share_of(UNSCORED, ranking.partial[-1]))} of conversions came "
            f"before {listed(ranking.partial)} could score them. To lead with a learned model, "
            "report only the days since it became active."
        )
    yield from _disagreement(ranking)


def _disagreement(ranking: Ranking) -> Iterator[str]:
    models = [model for model in ranking.whole if ranking.credited[model]]
    if len(models) < 2:
        return
    ends = {c.name: sorted((ranking.share(c, m), m) for m in models) for c in ranking.channels}
    gaps = {name: shares[-1][0] - shares[0][0] for name, shares in ends.items()}
    if gaps[widest := max(gaps, key=gaps.__getitem__)] < _NOTABLE_GAP:
        yield f"The models agree on every share of credit to within {_NOTABLE_GAP * 100:g} points."
    else:
        shares = ends[widest][0], ends[widest][-1]
        low, high = (f"{percent(share)} under {spoken(model)}" for share, model in shares)
        yield f"The models disagree most on {ranking.quoted(widest)}: it gets {low}, but {high}."


def _unjudged(ranking: Ranking) -> Iterator[str]:
    unjudged, lead = ranking.standing_as("unjudged"), ranking.lead
    lacking = [each for each in unjudged if "missing_spend" in each.models[lead]]
    unseen = "the model has no estimate" if ranking.is_causal else "no touch carries that name"
    reasons = {
        "spend is missing for some of these days": lacking,
        f"there is spend, but {unseen}": [c for c in unjudged if c not in lacking],
        "the data does not show the effect, so the figure is only what is usual for that kind "
        "of ad": ranking.standing_as("prior"),
    }
    for why, own in reasons.items():
        if own:
            spent = ranking.money(sum(each.spend for each in own))
            yield f"{_names(ranking, own)} ({spent} spent): {why}."
    if thin := ranking.standing_as("thin"):
        few = f"under {ENOUGH} conversions each"
        few = few if thin[1:] else plural(ranking.figure(thin[0], "conversions"), "conversion")
        yield f"{_names(ranking, thin)}: too little data, with {few}."


def _next_test(ranking: Ranking) -> Iterator[str]:
    if (test := ranking.next_test) and ranking.is_causal:
        name, why = test["channel"], "the doubt about it costs the most"
    elif losers := ranking.standing_as("loses") * (not ranking.is_causal):
        name, why = losers[0].name, "it may bring buyers whom no touch shows"
    elif seen := [each for each in ranking.paid if each.touches] * (not ranking.is_causal):
        name = max(seen, key=lambda each: round(ranking.figure(each, "conversions"))).name
        why = "of the paid channels it has the most credit to prove"
    else:
        return
    spent = ranking.money(ranking.rows[name].spend)
    yield f"Run a holdout of {ranking.quoted(name)}. It spent {spent}, and {why}."
    yield _HOLDOUT
