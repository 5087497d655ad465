"""One choice of totals, with every conversion credited to some row under every model."""

import numpy as np

from touchline.models.catalog import in_order
from touchline.models.rules import RULE_MODELS
from touchline.streamer.events.event import UNATTRIBUTED, UNSCORED, WHOLE
from touchline.streamer.totals import keys as kinds
from touchline.streamer.totals.columns import Columns
from touchline.streamer.totals.keys import Totals
from touchline.streamer.totals.rows import DAY, FIRST_NAME

CHANNEL, CAMPAIGN, MODEL = range(FIRST_NAME, FIRST_NAME + 3)  # places in keys
OF_CAMPAIGNS = (kinds.TOUCHES, kinds.SPEND, *kinds.CREDIT)  # the kinds that have the first two
NO_CAMPAIGN = "(none)"


def models_in(totals: Columns) -> list[str]:
    """Those that credit touches. A learned model that has scored nothing is left out."""
    return in_order({*RULE_MODELS, *(name for (name,) in totals.sums(kinds.SCORED[0], FIRST_NAME))})


def completed(totals: Columns, models: list[str]) -> Columns:
    """Credit the conversions with no touch and those that a model never saw; name each campaign."""
    rest = Totals()
    for credit, converted, scored in zip(kinds.CREDIT, kinds.CONVERTED, kinds.SCORED, strict=True):
        seen = totals.sums(scored, DAY, FIRST_NAME)
        for (day, had_touches), amount in totals.sums(converted, DAY, FIRST_NAME).items():
            channel = UNSCORED if had_touches else UNATTRIBUTED
            for model in models:
                if left := amount - seen.get((day, model), 0) if had_touches else amount:
                    rest[credit, day, channel, "", model] = left * WHOLE
    totals = totals.plus(rest).naming(NO_CAMPAIGN)
    blank, named = totals.code_of(""), totals.code_of(NO_CAMPAIGN)
    return totals.rekeyed(
        OF_CAMPAIGNS,
        CAMPAIGN,
        lambda keys: np.where(keys[CAMPAIGN] == blank, named, keys[CAMPAIGN]),
    )
