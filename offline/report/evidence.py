"""The section on what `incremental`'s figures rest on."""

from collections.abc import Iterator

from touchline.offline.report.channel_table import MOST_TABLE_ROWS
from touchline.offline.report.page import Section, Table
from touchline.offline.report.ranking import Channel, Ranking
from touchline.streamer.totals.labels import VERDICT_WORDS, assumed_kind, rests_on


def evidence_table(ranking: Ranking) -> Iterator[Section]:
    lead = ranking.lead

    def cells(each: Channel) -> list[str]:
        figures, verdict = each.models[lead], ranking.verdict(each) if ranking.has_value else None
        words = assumed_kind(figures), rests_on(figures), verdict and VERDICT_WORDS[verdict]
        return [each.name, *(word or "–" for word in words)]

    if any("evidence" in each.models[lead] for each in ranking.channels):
        yield Section(
            "What each figure rests on",
            "A harvesting channel mostly meets people who were coming anyway, a prospecting one "
            "brings new visitors, and an awareness one works mostly without a click. The kind "
            "chooses the prior, so if one is wrong, correct it with the setting channel_kinds.",
            table=Table(
                ["channel", "assumed kind", "rests on", "verdict"],
                [*map(cells, ranking.channels[:MOST_TABLE_ROWS])],
            ),
        )
