"""The explorer's figures that cannot be summed: Markov's, intervals and verdicts.

So the page holds whole summaries, of its own days and of the periods that the explorer lists.
"""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from itertools import islice, pairwise, product
from typing import TYPE_CHECKING, Any

from touchline.offline.report import terms
from touchline.offline.report.blocks import packed_json
from touchline.offline.report.levels import RECENT, month_starts
from touchline.offline.report.ranking import Channel, Ranking, others, summed
from touchline.streamer.events.times import day_name
from touchline.streamer.totals.summary import summarise

if TYPE_CHECKING:
    from touchline.offline.analysis.findings import Findings

MOST_CHANNELS = 2000
_MOST_SUMMARIES = 24
_MOST_ROWS = 1500  # in all of them


def groups(ranking: Ranking) -> dict[str, list[Channel]]:
    """The smallest channels. Those that cost nothing are kept out of the others' return."""
    rest = ranking.channels[MOST_CHANNELS:]
    parts = {
        ", paid": [each for each in rest if each.spend],
        ", unpaid": [each for each in rest if not each.spend],
    }
    return {others(len(own), which): own for which, own in parts.items() if own}


def packed_summary(ranking: Ranking) -> str:
    """Each model's rows."""
    rest = groups(ranking)
    grouped = {each.name for own in rest.values() for each in own}
    rows = [each for name, each in ranking.rows.items() if name not in grouped]
    rows += [summed(name, own) for name, own in rest.items()]
    return packed_json({m: [_row(ranking, each, m) for each in rows] for m in ranking.models})


def _row(ranking: Ranking, channel: Channel, model: str) -> dict[str, Any]:
    figures = channel.models[model]
    return {
        "name": channel.name,
        "spend": channel.spend,
        **{name: figures[name] for name in ("conversions", "value", "roas")},
        "cpa": figures["cpa"] if channel.spend else None,
        "interval": channel.interval(model, "roas"),
        "verdict": terms.STANDINGS.get(ranking.standing(channel, model) or "")
        or (figures.get("kind") == "unpaid" and not figures["conversions"] and terms.UNPAID),
    }


def summaries(
    findings: Findings, ranking: Ranking, names: list[str], own_days: range, days: range
) -> dict[str, str]:
    """By the conversion's place in `names`, the first day and the last."""
    assert findings.totals
    view = findings.view
    own = view.conversion or view.default_conversion
    by_need = sorted(names, key=lambda name: name != own)
    listed = () if findings.has_undated_spend else _listed(days)
    wanted = dict.fromkeys([(own, own_days), *product(by_need, [days]), *product(by_need, listed)])
    most = min(_MOST_SUMMARIES, _MOST_ROWS // len(ranking.rows))
    packed: dict[str, str] = {}
    for name, span in islice(wanted, 1 + most):
        if packed:
            first, last = (date.fromisoformat(day_name(day)) for day in (span[0], span[-1]))
            asked = replace(view, first_day=first, last_day=last, by=(), compare=False, top=None)
            asked = replace(asked, conversion=None if name == view.default_conversion else name)
            ranking = Ranking(summarise(findings.totals, asked, findings.effects))
        packed[f"{names.index(name)}/{span[0]}/{span[-1]}"] = packed_summary(ranking)
    return packed


def _listed(days: range) -> Iterator[range]:
    """The recent periods with those before them, and then the months from the newest back."""
    for length in RECENT:
        spans = (range(days.stop - n * length, days.stop - (n - 1) * length) for n in (1, 2))
        yield from (each for each in spans if each.start in days)
    edges = sorted({days.start, *month_starts(days), days.stop})
    yield from reversed([range(*ends) for ends in pairwise(edges)])
