"""What the page's explorer needs: whole summaries, and sums by day where there are days."""

from datetime import date
from typing import TYPE_CHECKING, Any

import polars as pl

from touchline.models.catalog import in_order, most_trusted
from touchline.models.rules import RULE_MODELS
from touchline.offline.report import terms
from touchline.offline.report.levels import ACTIVITY, CREDIT, RECENT, grains_of, level
from touchline.offline.report.lines import NO_LINE, estimated, line_activity, with_lines
from touchline.offline.report.ranking import Ranking
from touchline.offline.report.summaries import groups, packed_summary, summaries
from touchline.streamer.events.event import NOT_CHANNELS
from touchline.streamer.events.times import day_number
from touchline.streamer.totals.unseen import Unseen
from touchline.streamer.totals.verdicts import MOST_UNSCORED, has_value

if TYPE_CHECKING:
    from touchline.offline.analysis.findings import Findings

ROOM = 9_000_000  # bytes for the sums, of which the channels may take half

About = dict[str, Any]  # as the script reads it


def explorer(ranking: Ranking, days: About | None = None) -> About | None:
    """`days` is from `by_day`."""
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
    return about | (days or {"days": None, "summary": packed_summary(ranking)})


def by_day(findings: Findings, ranking: Ranking, daily: pl.DataFrame) -> About | None:
    """None if not even the channels' sums fit."""
    view, default = findings.view, findings.view.default_conversion
    ends = [date.fromisoformat(findings.summary["days"][end]) for end in ("from", "to")]
    converting = daily.filter(pl.col("conversions") > 0)["day"].unique()  # under any name
    own_days, days = _span(ends), _span([*ends, *converting])
    grouped = {each.name: name for name, own in groups(ranking).items() for each in own}
    daily = daily.with_columns(pl.col("day").cast(pl.Int32))
    daily = daily.filter(pl.col("day").is_between(days[0], days[-1]))
    daily = daily.with_columns(pl.col("channel").replace(grouped))
    activity = daily.filter(model=RULE_MODELS[0]).with_columns(
        missing=0.0, block=pl.lit("activity")
    )
    activity = activity.select("block", "day", "channel", "campaign", *ACTIVITY)

    own, suffix = view.conversion or default, "_on_touch_day" * view.on_touch_day
    names = list(dict.fromkeys([default, own, *daily["conversion_name"].unique().sort()]))
    place = pl.col("conversion_name").replace_strict(names, range(len(names)))
    credit = daily.filter(pl.any_horizontal(pl.col(f"^(new_)?(conversions|value){suffix}$") != 0))
    credit = credit.with_columns(
        block=pl.format("{}/{}", place, "model"),
        **{f"new_{each}": pl.col(f"new_{each}{suffix}") for each in ("conversions", "value")},
        **{
            f"returning_{each}": pl.col(each + suffix) - pl.col(f"new_{each}{suffix}")
            for each in ("conversions", "value")
        },
    ).select("block", "day", "channel", "campaign", *CREDIT)

    grains = grains_of(days, is_dated=not findings.has_undated_spend)
    assert findings.totals
    unseen = Unseen.within(findings.totals.select(), findings.effects, days)
    whole, credited = (each.with_columns(line=NO_LINE) for each in (activity, credit))
    whole = pl.concat([whole, line_activity(unseen)], how="diagonal_relaxed")
    if not (channels := level(whole, credited, ["channel", "line"], grains, ROOM // 2)):
        return None
    activity, credit = (with_lines(each, unseen) for each in (activity, credit))
    by = ["channel", "campaign", "line"]
    campaigns = level(activity, credit, by, grains, ROOM - channels["size"])
    conversions = [_conversion(name, daily, ranking) for name in names]
    models = in_order({*ranking.models, *(m for each in conversions for m in each["models"])})
    return {
        "days": [days[0], days[-1]],
        "isDated": not findings.has_undated_spend,
        "recent": RECENT,
        "conversions": conversions,
        "conversion": names.index(own),
        "summaries": summaries(findings, ranking, names, own_days, days),
        "estimated": estimated(unseen),
        "mostUnscored": MOST_UNSCORED,
        "meanings": {model: terms.meaning(model) for model in models},
        "channels": sorted(set(daily["channel"].unique()) - {*NOT_CHANNELS}),
        "levels": {"channel": channels, "campaign": campaigns},
    }


def _span(dates: list[date]) -> range:
    return range(day_number(min(dates)), day_number(max(dates)) + 1)


def _conversion(name: str, daily: pl.DataFrame, ranking: Ranking) -> dict[str, Any]:
    sums = daily.filter(conversion_name=name).group_by("model").agg(pl.sum("conversions", "value"))
    models = in_order({*RULE_MODELS, *sums["model"]})
    return {
        "name": name,
        "models": models,
        "fallback": most_trusted([model for model in models if model not in ranking.partial]),
        "isValued": any(has_value(*each) for each in sums.drop("model").rows()),
    }
