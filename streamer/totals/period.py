"""The channels' figures in one view's days."""

import logging
from collections.abc import Callable
from dataclasses import replace

from touchline.models.incremental.curves import LONGEST_DELAY
from touchline.models.incremental.effects import Effects
from touchline.models.markov.chain import Chain, ChainTooLarge
from touchline.streamer.events.event import MILLIONTHS
from touchline.streamer.totals import keys as kinds
from touchline.streamer.totals.bounding import folded_like
from touchline.streamer.totals.caused import describe_causes
from touchline.streamer.totals.channel_rows import Channels, add_customers, add_rows
from touchline.streamer.totals.columns import CUSTOMER_KINDS, Columns
from touchline.streamer.totals.credits import completed, models_in
from touchline.streamer.totals.markov import credit_markov
from touchline.streamer.totals.rows import DAY
from touchline.streamer.totals.spend import spend_within
from touchline.streamer.totals.unseen import Unseen
from touchline.streamer.totals.verdicts import has_value, judge, judge_periods
from touchline.streamer.totals.view import View

log = logging.getLogger(__name__)

EVENT_KINDS = kinds.TOUCHES, kinds.ABSORBED, kinds.CONVERTED[0]  # the days of these are covered
AddModels = Callable[[Channels], None]


class Period:
    """Every channel and campaign first. Finer parts wait until it is known which rows are shown."""

    def __init__(
        self, totals: Columns, view: View, effects: Effects | None, more: AddModels | None = None
    ) -> None:
        self._totals, self.view = totals, view
        own = totals.select(view.conversion, None, view.on_touch_day)
        shown = own.within(view.days)
        self.shown, self.spend_left_out = spend_within(shown, _days_of_spend(shown, view))
        self.conversions, value = (sum(shown.sums(k, DAY).values()) for k in kinds.CONVERTED)
        self.value, self.models = value / MILLIONTHS, models_in(shown)

        unseen = Unseen.within(own, None if view.conversion else effects, view.days)
        self._unseen = unseen
        if unseen and view.on_touch_day:  # these days' spend goes on causing conversions
            later = own.within(range(unseen.days.start, view.days.stop + LONGEST_DELAY))
            self._unseen = Unseen.of(own, unseen.effects, later.days(kinds.CONVERTED[0]))
        moved = self._with_unseen(own)
        moved = replace(moved, kinds=self.shown.kinds | moved.only(*kinds.CREDIT).kinds)
        self._credited = completed(moved, self.models)

        self.channels: Channels = {}
        self._splits = [each for each in view.splits if each == "campaign"]
        for depth in range(len(self._splits) + 1):
            add_rows(self.channels, self._credited, self.models, self._splits[:depth])
        # These share out a channel's conversions, and cannot say which touch earned them.
        self.chain = None if view.on_touch_day else self._add_markov()
        if more and not view.on_touch_day:
            more(self.channels)
        self.next_test = unseen and describe_causes(self.channels, moved, unseen, view.margin)
        judge(self.channels, view.margin, has_value(self.conversions, self.value))

    def split(self, channels: Channels) -> None:
        """Add the periods and the customers to `channels`, which are its own, perhaps bounded."""
        view, splits = self.view, self._splits
        if view.period:
            splits = [*splits, view.period]
            add_rows(channels, folded_like(self._credited, channels), self.models, splits)
            judge_periods(channels, splits, view.margin)
        if "customer" in view.splits:
            totals: dict[str, Columns] = {}
            for customer in CUSTOMER_KINDS:
                own = self._totals.select(view.conversion, customer, view.on_touch_day)
                own = completed(self._with_unseen(own), self.models)
                totals[customer] = folded_like(own, channels)
            add_customers(channels, totals, self.models, splits)

    def _with_unseen(self, totals: Columns) -> Columns:
        view = self.view
        if self._unseen:
            totals = totals.within(range(view.days.start, view.days.stop + LONGEST_DELAY))
            totals = self._unseen.moved(totals, view.on_touch_day, "campaign" in view.splits)
        return totals.within(view.days)

    def _add_markov(self) -> Chain | None:
        try:
            return credit_markov(self.channels, self.shown, self.view.order)
        except ChainTooLarge as refusal:
            log.warning("markov is left out: %s", refusal)
            return None


def _days_of_spend(shown: Columns, view: View) -> range:
    """No return can be set against spend from before or after the events, unless that is asked."""
    covered = shown.days(*EVENT_KINDS) or view.days
    first = view.days if view.first_day else covered
    return range(first.start, (view.days if view.last_day else covered).stop)
