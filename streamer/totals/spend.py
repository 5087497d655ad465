"""The spend that a summary counts: that of the newest exports, on the days of the events.

An account's campaigns lie in several channels, and so in several partitions. Only a reader of all
the totals can see that an export has been replaced.
"""

import logging
from collections import defaultdict
from dataclasses import replace
from itertools import product

import numpy as np

from touchline.models.errors import some
from touchline.streamer.events.event import MILLIONTHS
from touchline.streamer.events.spend import payer_named
from touchline.streamer.totals.columns import Columns
from touchline.streamer.totals.keys import EXPORTED, OUTDATED, SPEND, Key, Totals
from touchline.streamer.totals.rows import DAY, FIRST_NAME

log = logging.getLogger(__name__)

_CHANNEL, _CAMPAIGN, _PAYER = range(FIRST_NAME, FIRST_NAME + 3)  # places in keys

_Costs = dict[tuple[str, str], int]  # one export's on one day, by channel and campaign


def without_old_exports(totals: Columns) -> Columns:
    """Take back the days that a newer export of the same account holds."""
    if EXPORTED not in totals.kinds:
        return totals
    outdated, payers = totals.sums(OUTDATED, DAY, FIRST_NAME), defaultdict(list)
    for day, name in totals.sums(EXPORTED, DAY, _PAYER):
        payers[day].append(name)
    doubtful = [day for day, names in payers.items() if _may_differ(day, names, outdated)]
    rows = totals.rows(EXPORTED)
    rows = rows.where(np.isin(rows.keys[DAY], doubtful))
    days: dict[int, dict[str, _Costs]] = defaultdict(lambda: defaultdict(dict))
    exported = replace(totals, kinds={EXPORTED: rows} if len(rows) else {})
    for key, amount in exported.sums(EXPORTED, DAY, _CHANNEL, _CAMPAIGN, _PAYER).items():
        days[key[0]][key[3]][key[1], key[2]] = amount - 1
    back = Totals()
    for day, exports in days.items():
        for name, costs in exports.items():
            if (day, name) in outdated or any(_replaces(n, name, exports) for n in exports):
                back.add(((SPEND, day, *label), -cost) for label, cost in costs.items())
    kinds = {kind: rows for kind, rows in totals.kinds.items() if kind not in (EXPORTED, OUTDATED)}
    return replace(totals, kinds=kinds).plus(back)


def _may_differ(day: int, names: list[str], outdated: dict[Key, int]) -> bool:
    """Most days have one export of each account, and need no closer look."""
    payers = list(map(payer_named, names))
    return any((day, name) in outdated for name in names) or any(
        one.exported_at > other.exported_at and one.may_share_owner(other)
        for one, other in product(payers, payers)
    )


def _replaces(new_name: str, old_name: str, exports: dict[str, _Costs]) -> bool:
    new, old = payer_named(new_name), payer_named(old_name)
    if new.exported_at <= old.exported_at or not new.may_share_owner(old):
        return False
    if new.account and old.account:
        return True
    # With no account to go by, equal figures show the same money under another name or channel.
    both = exports[new_name], exports[old_name]
    own, theirs = ({(name, cost) for (_, name), cost in c.items() if name and cost} for c in both)
    total, old_total = (sum(costs.values()) for costs in both)
    return bool(own & theirs) or (total == old_total and total % MILLIONTHS > 0)


def spend_within(totals: Columns, days: range) -> tuple[Columns, dict[str, float]]:
    """Keep the spend of these days. Also returns each channel's on the other days."""
    rows = totals.rows(SPEND)
    inside = (rows.keys[DAY] >= days.start) & (rows.keys[DAY] < days.stop)
    if inside.all():
        return totals, {}
    rest = replace(totals, kinds={SPEND: rows.where(~inside)}).sums(SPEND, _CHANNEL)
    left_out = {channel: cost / MILLIONTHS for (channel,), cost in sorted(rest.items())}
    return replace(totals, kinds=totals.kinds | {SPEND: rows.where(inside)}), left_out


def warn_of_left_out(left_out: dict[str, float]) -> None:
    if left_out:
        log.warning(
            "spend from before the first event or after the last is left out: %s. To count it, "
            "name its days with --from and --to",
            some(f"{channel} {cost:,.2f}" for channel, cost in left_out.items()),
        )
