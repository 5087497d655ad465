"""The table of every channel."""

from touchline.offline.report.page import Section, Table
from touchline.offline.report.ranking import Channel, Ranking
from touchline.offline.report.wording import amount, count

MOST_TABLE_ROWS = 2000


def every_channel(ranking: Ranking, data_file: str) -> Section:
    lead, named = ranking.lead, {each.name for each in ranking.channels}
    rows = [
        *ranking.channels[:MOST_TABLE_ROWS],
        *(c for n, c in ranking.rows.items() if n not in named),
    ]
    money = {"value": "value", "roas": "return"} if ranking.has_value else {}
    money = {"value": "value"} if money and not ranking.paid else money
    money |= {"cpa": "cost per conversion"} if ranking.paid else {}

    def cells(each: Channel) -> list[str]:
        spend = [amount(each.spend)] if ranking.paid else []
        ours = [
            amount(each.models[lead][name] if each.spend or name == "value" else None)
            for name in money
        ]
        return [
            each.name,
            *spend,
            *ours,
            *(count(each.models[m]["conversions"]) for m in ranking.models),
        ]

    header = [
        "channel",
        *["spend"] * bool(ranking.paid),
        *(f"{name} ({lead})" for name in money.values()),
    ]
    size = (
        f"all {len(named):,}"
        if len(named) <= MOST_TABLE_ROWS
        else f"the {MOST_TABLE_ROWS:,} largest"
    )
    return Section(
        "Every channel",
        f"Under each model's name are the conversions it credits. {data_file} has every figure.",
        table=Table([*header, *ranking.models], [*map(cells, rows)], f"Show {size}"),
    )
