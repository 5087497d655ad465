"""What to do, in plain words: the page's headline and what stands under it."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from touchline.models.errors import TouchlineError
from touchline.offline.budget.plan import MAX_CHANGE, plan_budget
from touchline.offline.report import terms
from touchline.offline.report.figures import Bar, Bars
from touchline.offline.report.page import Section, Tile
from touchline.offline.report.ranking import Channel, Ranking, largest
from touchline.offline.report.wording import (
    count,
    listed,
    percent,
    plural,
    ratio,
    ratios,
    signed,
    spoken,
)

PLAN_DAYS = 30
_LISTED = 6  # on each side

Plan = dict[str, Any]


def plan_for(summary: dict[str, Any], ranking: Ranking) -> Plan | None:
    """What `budget --days 30` gives, if that moves any money."""
    if ranking.is_causal and summary.get("days"):
        with suppress(TouchlineError):  # it has no spend, or too little to plan with
            plan = plan_budget(summary, days=PLAN_DAYS)
            return plan if plan["gain"] and _moves(plan) else None
    return None


def decide(ranking: Ranking, plan: Plan | None) -> Section:
    if plan:
        return _planned(ranking, plan)
    if not any(ranking.credited.values()):
        spent = f"Yet {ranking.money(ranking.spend)} was spent." * bool(ranking.paid)
        if any(ranking.figure(each, "conversions") for each in ranking.rows.values()):
            return Section("No conversion can be credited to a channel", spent)
        return Section("There are no conversions to attribute", spent)
    if not ranking.paid:
        return _shares(ranking)
    if ranking.standing_as("unjudged") == ranking.paid and not ranking.is_causal:
        return _unmatched(ranking)
    if not ranking.standing_as("pays_back", "unclear", "loses", None):
        if ranking.is_causal:
            return Section("The data does not yet show what any paid channel causes")
        return Section("There are too few conversions to judge any paid channel")
    return _by_return(ranking) if ranking.has_value else _by_cost(ranking)


def break_even(ranking: Ranking) -> str:
    if ranking.margin == 1:
        return "Break-even is 1.00, as no profit margin is set."
    return f"At a margin of {ranking.margin * 100:g}%, break-even is {ratio(1 / ranking.margin)}."


def under(ranking: Ranking) -> str:
    return f"the {spoken(ranking.lead)} model, which {terms.meaning(ranking.lead)}"


def _moves(plan: Plan) -> dict[str, float]:
    """The largest first."""
    moves = {name: row["budget"] - row["at_past_share"] for name, row in plan["channels"].items()}
    return dict(sorted(((n, m) for n, m in moves.items() if m), key=lambda each: -abs(each[1])))


def _planned(ranking: Ranking, plan: Plan) -> Section:
    money, moves, gain = ranking.money, _moves(plan), plan["gain"]
    cuts, raises = ([name for name in moves if moves[name] * way > 0] for way in (-1, 1))
    moved, worth = sum(moves[name] for name in raises), money if ranking.has_value else count
    unit = "sales" if ranking.has_value else "conversions"

    def names(own: Sequence[str], most: int) -> str:
        return listed([*map(ranking.quoted, own)], most)

    def written(*amounts: float) -> list[str]:
        """All with the decimals of the total."""
        return money.column([plan["total"], *amounts])[1:]

    def side(title: str, own: Sequence[str], tone: str) -> Bars:
        bars, rest = [], own[_LISTED:]
        for name in own[:_LISTED]:
            row = plan["channels"][name]
            now, planned, change = written(row["at_past_share"], row["budget"], moves[name])
            note = f"{now} → {planned}"
            if ranking.has_value:
                note += f" · the next {money.one} returns {ratio(row['marginal_return_before'])}"
            bars.append(Bar(ranking.short(name), abs(moves[name]), signed(change), note, tone))
        if rest:
            [change] = written(sum(moves[name] for name in rest))
            bars.append(Bar(f"{len(rest):,} more", None, signed(change)))
        return Bars(bars, title, end=max(map(abs, moves.values())))

    low, high = (signed(worth(each)) for each in gain["interval"])
    return Section(
        f"Move {money(moved)} a month to {names(raises, 1)}",
        f"Take it from {names(cuts, 4)}, where it causes fewer {unit}. The total stays at "
        f"{money(plan['total'])} for {PLAN_DAYS} days, and no channel changes by more than "
        f"{percent(MAX_CHANGE)}.",
        [side("Cut", cuts, "loses"), side("Raise", raises, "pays_back")],
        tiles=[
            Tile("Expected gain", signed(worth(gain["expected"])), f"in {unit} a month"),
            Tile("Likely range", f"{low} to {high}", "a 90% interval: nine chances in ten"),
        ],
    )


def _by_return(ranking: Ranking) -> Section:
    money, losers = ranking.money, ranking.standing_as("loses")
    winners = ranking.standing_as("pays_back")
    best = max(winners, key=lambda each: round(ranking.figure(each, "roas"), 6), default=None)
    words = (
        f"A channel's return is the sales credited to it for each {money.one} spent. "
        f"{break_even(ranking)} These figures are from {under(ranking)}."
    )
    sides = [
        _profits(ranking, title, own, tone)
        for title, own, tone in (
            ("Losses, largest first", losers, "loses"),
            ("Gains, largest first", winners, "pays_back"),
        )
        if own
    ]
    tiles = []
    if best:
        returned = f"{ratio(ranking.figure(best, 'roas'))} per {money.one}; test before raising it"
        tiles.append(Tile("Highest return", ranking.short(best.name), returned))
    if losers:
        worst, lost = losers[0], -sum(map(ranking.profit, losers))
        headline = _cut(ranking, worst)
        cut = MAX_CHANGE * sum(each.spend for each in losers)
        whose = f"the spend of {plural(len(losers), 'channel')} below break-even"
        saving = "if sales fall in step with spend; no forecast"
        tiles[:0] = [
            Tile("A first cut", money(cut), f"{percent(MAX_CHANGE)} of {whose}"),
            Tile("It would save", money(MAX_CHANGE * lost), saving),
        ]
    elif best:
        headline = f"No channel is shown to lose money, and {ranking.quoted(best.name)} does best"
    else:
        headline = "It is not yet clear which channels pay back"
    return Section(headline, words, sides, tiles=tiles)


def _cut(ranking: Ranking, channel: Channel) -> str:
    """Credit for touches can make the best channel look the worst, so it only earns a test."""
    name = ranking.quoted(channel.name)
    advice = f"Cut {name} first" if ranking.is_causal else f"Test a cut in {name}"
    lost, spent = map(ranking.money, (-ranking.profit(channel), channel.spend))
    if not ranking.figure(channel, "cpa"):
        return f"{advice}: it spent {spent} for no conversion"
    loses = "lost" if ranking.is_causal else "seems to lose"
    return f"{advice}: it {loses} {lost} of the {spent} it spent"


def _profits(ranking: Ranking, title: str, channels: Sequence[Channel], tone: str) -> Bars:
    money, shown = ranking.money, largest(channels, _LISTED)
    profits = [*map(ranking.profit, shown)]
    spends = money.column([each.spend for each in shown])
    returns = ratios([ranking.figure(each, "roas") for each in shown])
    figures = money.column([*profits, max(each.spend for each in shown)])
    bars = [
        Bar(
            ranking.short(each.name),
            None if each.is_group else abs(profits[at]),
            signed(figures[at]),
            f"spent {spends[at]} · returns {returns[at]}",
            tone,
        )
        for at, each in enumerate(shown)
    ]
    judged = ranking.standing_as("loses", "pays_back")
    return Bars(bars, title, end=abs(ranking.profit(judged[0])))


def _by_cost(ranking: Ranking) -> Section:
    money, wasted = ranking.money, ranking.standing_as("loses")
    priced = [each for each in ranking.standing_as(None) if ranking.figure(each, "cpa")]
    priced.sort(key=lambda each: ranking.figure(each, "cpa"))
    tiles = [
        Tile(name, money(ranking.figure(each, "cpa")), f"in {ranking.quoted(each.name)}")
        for name, each in zip(
            ("Cheapest conversion", "Dearest conversion"),
            priced[:1] + priced[1:][-1:],
            strict=False,
        )
    ]
    if wasted:
        headline = _cut(ranking, wasted[0])
        names = listed([ranking.quoted(each.name) for each in wasted])
        spent = money(sum(each.spend for each in wasted))
        tiles.insert(0, Tile("Spent for no conversion", spent, f"in {names}"))
    elif priced:
        headline = f"{ranking.quoted(priced[0].name)} converts most cheaply"
    else:
        headline = "No conversion is credited to a paid channel"
    return Section(
        headline,
        "Conversions have no value in this data, so channels are compared by what a conversion "
        f"costs. These figures are from {under(ranking)}.",
        tiles=tiles,
    )


def _unmatched(ranking: Ranking) -> Section:
    spent, seen = (
        listed([ranking.quoted(each.name) for each in own])
        for own in (ranking.paid, [each for each in ranking.channels if not each.spend])
    )
    return Section(
        "Returns cannot be judged: the spend matches no channel in the data",
        f"All {ranking.money(ranking.spend)} of it is under {spent}, while buyers came through "
        f"{seen}. Give each channel the same name in both, and make this report again.",
    )


def _shares(ranking: Ranking) -> Section:
    lead = ranking.lead
    words = "The data has no spend, so this page cannot say where to move money."
    known = [c for c in ranking.channels if ranking.share(c, lead) and not c.is_assumed(lead)]
    if not known:
        return Section("The data does not yet show what any channel causes", words)
    known.sort(key=lambda each: -ranking.share(each, lead))
    return Section(
        f"{ranking.quoted(known[0].name)} earns the most credit for conversions",
        f"{words} The shares are from {under(ranking)}.",
        tiles=[
            Tile(ranking.short(each.name), percent(ranking.share(each, lead)), "of the credit")
            for each in known[:3]
        ],
    )
