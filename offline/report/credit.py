"""Sections on what each channel is credited with."""

from collections.abc import Iterator, Sequence

from touchline.offline.report import terms
from touchline.offline.report.decision import break_even, under
from touchline.offline.report.figures import Bar, Bars, Table
from touchline.offline.report.page import Section
from touchline.offline.report.ranking import Channel, Ranking
from touchline.offline.report.wording import NOTHING, counts, percents, ratio, ratios, spoken
from touchline.streamer.totals.labels import assumed_kind, rests_on

_DOUBTFUL = ("thin", "prior", "unjudged")


def return_section(ranking: Ranking) -> Iterator[Section]:
    if not any(ranking.figure(each, "cpa") for each in ranking.paid):
        return
    model = f"Under {under(ranking)}."
    if ranking.has_value:
        yield Section(
            "Return by channel",
            f"{model} Sales for each {ranking.money.one} spent, or ROAS. A channel pays back "
            f"past the dashed line. {break_even(ranking)}{_whiskers(ranking)}",
            [_bars(ranking, ranking.top_paid, "roas")],
        )
    else:
        bars = _bars(ranking, ranking.top_paid, "cpa")
        yield Section("Cost per conversion", f"{model} Shorter is better.", [bars])


def credit_sections(ranking: Ranking) -> Iterator[Section]:
    if ranking.credited.get(ranking.lead):
        counted = (
            "Only the conversions that a channel caused are counted."
            if ranking.is_causal
            else "Channels that touched the same conversion split it."
        )
        yield Section(
            "Conversions by channel",
            f"Under the {spoken(ranking.lead)} model. {counted}{_whiskers(ranking)}",
            [_bars(ranking, ranking.top, "conversions")],
        )
    if len(models := [model for model in ranking.models if ranking.credited[model]]) > 1:
        yield _side_by_side(ranking, models)
    if any("evidence" in each.models[ranking.lead] for each in ranking.channels):
        yield _evidence(ranking)


def _whiskers(ranking: Ranking) -> str:
    if not any(each.interval(ranking.lead, "conversions") for each in ranking.channels):
        return ""
    chance = " They show chance, not a model's bias." * (not ranking.is_causal)
    return f" Thin lines are 90% intervals.{chance}"


def _bars(ranking: Ranking, channels: Sequence[Channel], measure: str) -> Bars:
    lead, money, is_return = ranking.lead, ranking.money, measure != "conversions"

    def absence(each: Channel) -> str:
        """Why it has no bar. Credit may be 0 only because the model could not estimate it."""
        figures = each.models[lead]
        if figures["conversions"]:
            return ""
        if figures.get("kind") == "unpaid":
            return terms.UNPAID
        is_new = each.is_assumed(lead) and "intervals" not in figures
        if is_new or ranking.standing(each) == "unjudged":
            return "not estimated"
        return "no conversion" * (measure == "cpa")

    def length(each: Channel) -> float | None:
        return None if absence(each) else ranking.figure(each, measure)

    def is_doubtful(each: Channel) -> bool:
        return each.is_assumed(lead) or (is_return and ranking.standing(each) in _DOUBTFUL)

    def rank(each: Channel) -> tuple[bool, bool, bool, float]:
        size = round(length(each) or 0, 9) * (1 if measure == "cpa" else -1)
        return each.is_group, is_doubtful(each), length(each) is None, size

    channels = sorted(channels, key=rank)
    written = {"roas": ratios, "cpa": money.prices, "conversions": counts}[measure]
    ends = [each.interval(lead, measure) if length(each) is not None else None for each in channels]
    texts = written([*map(length, channels), *(end for own in ends for end in own or (None, None))])
    spends, bars = money.column([each.spend for each in channels]), []
    for at, each in enumerate(channels):
        standing = ranking.standing(each) if is_return else None
        evidence = rests_on(each.models[lead])
        notes = [
            absence(each) * (standing != "unjudged"),
            ends[at] and " to ".join(texts[len(channels) + 2 * at :][:2]),
            is_return and f"spent {spends[at]}",
            not is_doubtful(each) and evidence and terms.EVIDENCE[evidence][0],
        ]
        bars.append(
            Bar(
                ranking.short(each.name),
                length(each),
                texts[at],
                " · ".join(note for note in notes if isinstance(note, str) and note),
                standing
                or ("prior" if is_doubtful(each) else "muted" if each.is_group else "plain"),
                terms.STANDINGS.get(standing or "", ""),
                ends[at],
            )
        )
    # A fluke of 36 to 1 would press every other bar flat.
    solid = [bar for bar in bars if bar.tone != "thin"]
    end = max((max([bar.length or 0, *(bar.interval or ())]) for bar in solid), default=0) * 1.05
    if measure != "roas":
        return Bars(bars, end=end)
    return Bars(bars, "", 1 / ranking.margin, f"break-even, {ratio(1 / ranking.margin)}", end)


def _side_by_side(ranking: Ranking, models: Sequence[str]) -> Section:
    shares = [[ranking.share(each, model) for model in models] for each in ranking.top]
    top = max(map(max, shares))
    columns = zip(map(spoken, models), map(percents, zip(*shares, strict=True)), strict=True)
    return Section(
        "Where the models disagree",
        "Each channel's share of the conversions that a model credits to channels. Where a row "
        "is uneven, the channel's worth depends on which model you believe.",
        [
            Table(
                [("Channel", [ranking.short(each.name) for each in ranking.top]), *columns],
                [[share / top for share in row] for row in shares],
            )
        ],
        terms={spoken(model): terms.meaning(model) for model in models},
    )


def _evidence(ranking: Ranking) -> Section:
    shown = [each for each in ranking.top if not each.is_group]
    figures = [each.models[ranking.lead] for each in shown]
    columns = {
        "Channel": [ranking.short(each.name) for each in shown],
        "Assumed kind": [assumed_kind(each) or NOTHING for each in figures],
        "Rests on": [terms.EVIDENCE.get(rests_on(each) or "", NOTHING)[0] for each in figures],
    }
    return Section(
        "What each figure rests on",
        "A harvesting channel mostly meets people who were coming anyway, a prospecting one "
        "brings new visitors, and an awareness one works mostly without a click. The kind sets "
        "what is assumed where data is thin. Correct a wrong one with the setting channel_kinds.",
        [Table(columns, is_text=True)],
    )
