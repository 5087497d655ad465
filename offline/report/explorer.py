"""What the page's explorer needs: whole summaries, and sums by day where there are days."""

from datetime import date
from typing import TYPE_CHECKING, Any

import polars as pl

from touchline.models.catalog import CAUSAL_MODEL, in_order, most_trusted
from touchline.models.rules import RULE_MODELS
from touchline.offline.report import terms
from touchline.offline.report.levels import ACTIVITY, CREDIT, RECENT, grains_of, level
from touchline.offline.report.ranking import Ranking
from touchline.offline.report.summaries import groups, packed_summary, summaries
from touchline.streamer.events.event import NOT_CHANNELS
from touchline.streamer.events.times import day_number
from touchline.streamer.totals.unseen import Unseen
from touchline.streamer.totals.verdicts import MOST_UNSCORED, has_value

if TYPE_CHECKING:
    from touchline.offline.analysis.findings import Findings

ROOM = 9_000_000  # bytes for the sums, of which the channels may take half


def explorer(ranking: Ranking, findings: Findings | None = None) -> dict[str, Any] | None:
    if not ranking.rows:
        return None
    about = {
        "symbol": ranking.money.symbol,
        "isPaid": bool(ranking.paid),
        "isValued": ranking.has_value,
        "lead": ranking.lead,
        "meanings": {model: terms.meaning(model) for model in ranking.models},
        "notChannels": terms.NOT_CHANNELS,
    }
    has_days = findings and findings.totals and findings.summary["days"]
    by_day = findings and has_days and _by_day(findings, ranking)
    return about | (by_day or {"days": None, "summary": packed_summary(ranking)})


def _by_day(findings: Findings, ranking: Ranking) -> dict[str, Any] | None:
    view, default = findings.view, findings.view.default_conversion
    first, last = (findings.summary["days"][end] for end in ("from", "to"))
    days = range(day_number(date.fromisoformat(first)), day_number(date.fromisoformat(last)) + 1)
    grouped = {each.name: name for name, own in groups(ranking).items() for each in own}
    daily = findings.daily_table().with_columns(pl.col("day").cast(pl.Int32))
    daily = daily.filter(pl.col("day").is_between(days[0], days[-1]))
    daily = daily.with_columns(pl.col("channel").replace(grouped))
    activity = daily.filter(model=RULE_MODELS[0]).with_columns(missing=0.0)
    activity = activity.select("day", "channel", "campaign", *ACTIVITY)

    own, suffix = view.conversion or default, "_on_touch_day" * view.on_touch_day
    names = list(dict.fromkeys([default, own, *daily["conversion_name"].unique().sort()]))
    place = pl.col("conversion_name").replace_strict(names, range(len(names)))
    credit = daily.with_columns(
        block=pl.format("{}/{}", place, "model"),
        **{f"new_{each}": pl.col(f"new_{each}{suffix}") for each in ("conversions", "value")},
        **{
            f"returning_{each}": pl.col(each + suffix) - pl.col(f"new_{each}{suffix}")
            for each in ("conversions", "value")
        },
    ).select("block", "day", "channel", "campaign", *CREDIT)

    grains = grains_of(days, is_dated=not findings.has_undated_spend)
    with_missing = pl.concat([activity, _missing_spend(findings, days)], how="diagonal_relaxed")
    if not (channels := level(with_missing, credit, ["channel"], grains, ROOM // 2)):
        return None
    campaigns = level(activity, credit, ["channel", "campaign"], grains, ROOM - channels["size"])
    conversions = [_conversion(name, daily, ranking) for name in names]
    models = in_order({*ranking.models, *(m for each in conversions for m in each["models"])})
    return {
        "days": [days[0], days[-1]],
        "isDated": not findings.has_undated_spend,
        "recent": RECENT,
        "conversions": conversions,
        "conversion": names.index(own),
        "summaries": summaries(findings, ranking, names, days),
        "estimated": [
            c.name for c in ranking.channels if "intervals" in c.models.get(CAUSAL_MODEL, ())
        ],
        "mostUnscored": MOST_UNSCORED,
        "meanings": {model: terms.meaning(model) for model in models},
        "channels": sorted(set(daily["channel"].unique()) - {*NOT_CHANNELS}),
        "levels": {"channel": channels, "campaign": campaigns},
    }


def _conversion(name: str, daily: pl.DataFrame, ranking: Ranking) -> dict[str, Any]:
    sums = daily.filter(conversion_name=name).group_by("model").agg(pl.sum("conversions", "value"))
    models = in_order({*RULE_MODELS, *sums["model"]})
    return {
        "name": name,
        "models": models,
        "fallback": most_trusted([model for model in models if model not in ranking.partial]),
        "isValued": any(has_value(*each) for each in sums.drop("model").rows()),
    }


def _missing_spend(findings: Findings, days: range) -> pl.DataFrame:
    """The spend that `incremental` recalls from its training, on days when the data lacks it."""
    assert findings.totals
    rows = []
    if unseen := Unseen.within(findings.totals.select(), findings.effects, days):
        lines = unseen.effects.lines
        missing = unseen.daily.spend - lines.daily(unseen.activity, unseen.days).spend
        for channel, places in lines.of_channel.items():
            by_day = zip(unseen.days, missing[places].sum(axis=0).tolist(), strict=True)
            rows += [(day, channel, cost) for day, cost in by_day if cost]
    schema = {"day": pl.Int32, "channel": pl.String, "missing": pl.Float64}
    return pl.DataFrame(rows, schema, orient="row")
