"""Whether a newly fitted `incremental` should replace the one that is serving.

No held-out user can show what an ad caused, so the two are compared by their evidence.
"""

from dataclasses import dataclass

import numpy as np

from touchline.models.incremental.evidence import History
from touchline.models.incremental.model import Incremental
from touchline.models.incremental.traffic import history_days
from touchline.models.journeys import Floats

_MATTERS = 0.03  # of all that the ads caused
_CONTRADICTS = 0.975  # the chance that one estimate is above the other
_SURER = 0.9  # of the old model's doubt


@dataclass(frozen=True)
class Judgement:
    replaced: bool
    reason: str


def judge(candidate: Incremental, active: Incremental, history: History) -> Judgement:
    """`candidate` was fitted on `history`, and both are applied to it."""
    assert candidate.effects is not None
    if active.effects is None:
        return Judgement(True, "the active one knows only timing")
    if set(candidate.effects.given) > set(active.effects.given):
        return Judgement(True, "it was given an experiment or a kind that the active one was not")
    new, old = _draws(candidate, history), _draws(active, history)
    estimates = candidate.effects.by_channel()
    least = _MATTERS * sum(each["conversions"] for each in estimates.values())
    for channel, draws in new.items():
        if channel not in old:
            if draws.mean() > least:
                return Judgement(True, f"the active one has no estimate for {channel!r}")
            continue
        gaps = np.subtract.outer(draws, old[channel])
        is_sure = max((gaps > 0).mean(), (gaps < 0).mean()) > _CONTRADICTS
        if is_sure and abs(gaps.mean()) > least and estimates[channel]["evidence"] != "prior":
            return Judgement(True, f"the history contradicts the active one on {channel!r}")
    doubt, old_doubt = (sum(each[name].std() for name in new.keys() & old) for each in (new, old))
    sizes = f"its channels are in doubt by {doubt:,.0f} conversions, against {old_doubt:,.0f}"
    return Judgement(bool(doubt < _SURER * old_doubt), sizes)


def _draws(model: Incremental, history: History) -> dict[str, Floats]:
    """Of what each channel caused in the history, as a summary would give it."""
    assert model.effects is not None
    effects, days = model.effects, history_days(history)
    daily, caused = effects.daily(history.activity, days), model.credit_by_line(history, days)
    caused += [
        line.unseen * effects.response(at, daily).sum() for at, line in enumerate(effects.lines)
    ]
    ads = {name: effects.ads_among(places) for name, places in effects.lines.of_channel.items()}
    return {name: caused[places] @ effects.ratios[places] for name, places in ads.items() if places}
