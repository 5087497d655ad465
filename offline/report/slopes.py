"""The section that sets the models side by side."""

from collections.abc import Sequence

from touchline.offline.report.page import Section
from touchline.offline.report.plotting import chart, line, named_axis, titled
from touchline.offline.report.ranking import Ranking
from touchline.offline.report.wording import percent

_LARGEST_GROUP = 0.25  # a larger one would press every other line flat
_MEANINGS = {
    "first_touch": "all to the first touch",
    "last_touch": "all to the last touch",
    "last_non_direct": "all to the last touch that was not a direct visit",
    "linear": "equal shares to every touch",
    "position": "most to the first and the last touch",
    "time_decay": "more to recent touches",
    "markov": "by the conversions whose route would break without the channel",
    "shapley": "by what the channel adds to each mix of the others",
    "darnn": "to the touches that best help a neural network predict a conversion",
    "incremental": "by what the channel caused, seen or unseen; the rest goes to no channel",
}
_OTHER_MEANING = "a custom model, or one that is here for comparison"


def slopes(ranking: Ranking, models: Sequence[str]) -> Section:
    lead, shown = ranking.lead, ranking.top
    models = sorted(models, key=lambda model: model == lead)  # next to the legend
    words = (
        "Each line is a channel's share of the conversions that a model credits to channels. Where "
        "it is steep, the channel's worth depends on which model you believe."
    )
    if shown[-1].is_group and (rest := ranking.share(shown[-1], lead)) > _LARGEST_GROUP:
        words += f" Not drawn: {shown[-1].name}, with {percent(rest)} under {lead}."
        shown = shown[:-1]
    places = range(len(models))
    lines = [
        line(c.name, places, [ranking.share(c, m) for m in models], ranking.colour(c.name))
        for c in sorted(shown, key=lambda each: -ranking.share(each, models[-1]))
    ]
    y = titled("share of credit", tickformat=".1~%", hoverformat=".1%", rangemode="tozero")
    return Section(
        "Where the models disagree",
        words,
        [chart(lines, named_axis(models) | {"showgrid": True}, y, 420, showlegend=True)],
        meanings={model: _MEANINGS.get(model, _OTHER_MEANING) for model in models},
    )
