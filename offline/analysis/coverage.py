"""How much of the orders, the spend and the paid visits has no counterpart."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from touchline.models.incremental.kinds import sounds_unpaid
from touchline.streamer.totals import keys as kinds
from touchline.streamer.totals.columns import Columns
from touchline.streamer.totals.keys import Key
from touchline.streamer.totals.rows import DAY, FIRST_NAME
from touchline.streamer.totals.spend import without_old_exports

_CHANNEL, _CAMPAIGN = FIRST_NAME, FIRST_NAME + 1
_PAID = re.compile(r"(?i)(?<![a-z])(paid|display|cross.network|cpc|ppc|ads)(?![a-z])")
_BY_THE_MONTH = re.compile(r"(?i)mail|sms|affiliate")  # whose fees are not paid for each visit


class Gap(NamedTuple):
    """A part of a whole, by where it lies."""

    parts: Counter[str]
    whole: int

    @property
    def share(self) -> float:
        return self.parts.total() / self.whole if self.whole else 0.0

    @property
    def names(self) -> list[str]:
        return [name for name, _ in self.parts.most_common()]

    def figures(self, unit: int = 1) -> dict[str, Any]:
        amount, whole = (
            each / unit if unit > 1 else each for each in (self.parts.total(), self.whole)
        )
        return {"share": self.share if whole else None, "amount": amount, "of": whole}


class Coverage(NamedTuple):
    """Spend counts on the days that the events cover."""

    orders_without_touch: Gap
    spend_without_visits: Gap  # in a channel that has none
    paid_visits_without_spend: Gap  # on a day when their channel has none
    spend_of_unseen_campaigns: Gap  # in a channel that has visits
    visits_of_unknown_campaigns: Gap  # in a channel whose spend names its campaigns

    @classmethod
    def of(cls, totals: Columns) -> Coverage:
        totals = without_old_exports(totals)
        days = [
            day for kind in (kinds.TOUCHES, kinds.CONVERTED[0]) for (day,) in totals.sums(kind, DAY)
        ]
        totals = totals.within(range(min(days, default=0), max(days, default=0) + 1))
        (daily_visits, daily_spend), (visits, spend) = (
            [_positive(totals.sums(kind, _CHANNEL, part)) for kind in (kinds.TOUCHES, kinds.SPEND)]
            for part in (DAY, _CAMPAIGN)
        )
        visited, spent_on = ({key[0] for key in each} for each in (visits, spend))
        by_campaign = {channel for channel, campaign in spend if campaign}
        paid = {
            name
            for name in visited
            if _PAID.search(name)
            or (name in spent_on and not (sounds_unpaid(name) or _BY_THE_MONTH.search(name)))
        }
        paid_visits = {key: count for key, count in daily_visits.items() if key[0] in paid}
        named_visits = {k: n for k, n in visits.items() if k[0] in paid and k[0] in by_campaign}
        orders = totals.sums(kinds.CONVERTED[0], FIRST_NAME)
        return cls(
            Gap(Counter({"": orders.get((False,), 0)}), sum(orders.values())),
            _gap(spend, lambda key: key[0] not in visited),
            _gap(paid_visits, lambda key: key not in daily_spend),
            _gap(spend, lambda key: key[0] in visited and key[1] and key not in visits, 1),
            _gap(named_visits, lambda key: key[1] and key not in spend, 1),
        )


def _positive(sums: Mapping[Key, int]) -> dict[Key, int]:
    return {key: amount for key, amount in sums.items() if amount > 0}


def _gap(amounts: Mapping[Key, int], lacks: Callable[[Key], object], named_by: int = 0) -> Gap:
    parts = Counter[str]()
    for key in filter(lacks, amounts):
        parts[key[named_by]] += amounts[key]
    return Gap(parts, sum(amounts.values()))
