"""Which campaigns get a line of their own, which are unpaid, and whose timing is evidence."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from touchline.models.errors import UsageError
from touchline.models.grouping import channel_campaigns
from touchline.models.incremental.evidence import History, Kind
from touchline.models.incremental.kinds import matches, sounds_unpaid, stated_kind
from touchline.models.incremental.lines import Line, Lines, kind_by_name
from touchline.models.journeys import HOUR

MOST_CHANNELS, MOST_OWN_LINES = 300, 30
_OWN_LINE_SHARE = 0.015  # of all spend, or of all ads' touches
_LOOSE_SHARE = 0.2  # of a channel's touches: with fewer, a campaign's missing spend is no matter
_IN_SESSION = 0.25  # of conversions: with more just after a visit, visits are the way to buy


@dataclass
class _Campaign:
    channel: str
    name: str
    spend: float = 0.0
    touches: float = 0.0
    visits: float = 0.0
    shown: float = 0.0
    kind: Kind = "prospecting"


def buyers_time_visits(history: History) -> bool:
    """Whether a visit's timing says nothing of cause, as in any log that site analytics make.

    Only among many impressions, and where orders do not hang on visits, is a click like an ad.
    """
    journeys = history.journeys
    if journeys.is_visit.mean() > 0.5:
        return True
    last = journeys.last[journeys.converted]
    is_soon = journeys.ended_at[journeys.converted] - journeys.time[last] < HOUR
    return bool((is_soon & journeys.is_visit[last]).sum() > _IN_SESSION * len(last))


def choose_lines(history: History, direct_channels: Sequence[str], trusts_visits: bool) -> Lines:
    """Within a channel, the largest comes first. Channels beyond MOST_CHANNELS get none."""
    campaigns = _campaigns(history)
    _require_rules_match(history, campaigns)
    by_channel = defaultdict(list)
    for each in campaigns:
        by_channel[each.channel].append(each)
    direct = {name.casefold() for name in direct_channels}
    knows_spend = any(each.spend for each in campaigns)
    for channel, own in by_channel.items():
        is_free = not any(each.spend or each.shown for each in own)
        is_unknown = not (trusts_visits or kind_by_name(channel, ""))
        is_unpaid = channel.casefold() in direct or (
            is_free and (sounds_unpaid(channel) or (is_unknown and knows_spend))
        )
        for each in own:
            guess = "unpaid" if is_unpaid else kind_by_name(channel, each.name) or "prospecting"
            each.kind = stated_kind(history.evidence.kinds, channel, each.name) or guess

    ads = [each for each in campaigns if each.kind != "unpaid"]
    spend, touches = (sum(getattr(c, name) for c in ads) or 1 for name in ("spend", "touches"))
    sizes = {(c.channel, c.name): max(c.spend / spend, c.touches / touches) for c in ads}
    large = sorted(sizes, key=sizes.__getitem__, reverse=True)[:MOST_OWN_LINES]
    apart = {pair for pair in large if sizes[pair] >= _OWN_LINE_SHARE}
    apart |= {(each.channel, each.campaign or "") for each in history.evidence.experiments}

    def size(channel: str) -> tuple[bool, float]:
        own = by_channel[channel]
        return channel in tested, sum(max(c.spend / spend, c.touches / touches) for c in own)

    tested = {each.channel for each in history.evidence.experiments}
    kept = sorted(sorted(by_channel, key=size, reverse=True)[:MOST_CHANNELS])
    return Lines(
        [line for name in kept for line in _lines_of(by_channel[name], apart, trusts_visits)]
    )


def _lines_of(
    campaigns: list[_Campaign], apart: set[tuple[str, str]], trusts_visits: bool
) -> list[Line]:
    """Of one channel."""
    # Spend is often known by channel alone, or under other names than the visits carry.
    unmatched = [c for c in campaigns if c.touches and not (c.spend and c.name)]
    unmatched = [c for c in unmatched if c.kind != "unpaid"]
    loose = [c for c in campaigns if c.spend and not (c.touches and c.name)]
    touches = sum(c.touches for c in unmatched)
    if not loose or touches <= _LOOSE_SHARE * sum(c.touches for c in campaigns):
        unmatched = loose = []
    sharing = {c.name for c in unmatched}
    only_loose = {c.name for c in loose} - sharing

    groups = defaultdict(list)
    for each in sorted(campaigns, key=lambda c: (-c.spend, -c.touches, c.name)):
        if each.name not in only_loose:
            is_apart = (each.channel, each.name) in apart
            groups[each.kind, each.name if is_apart else None].append(each)
    lines = []
    for (kind, _), own in groups.items():
        shown, visits = sum(c.shown for c in own), sum(c.visits for c in own)
        line = Line(own[0].channel, [c.name for c in own], kind)
        line.loose_share = sum(c.touches / touches for c in own if c.name in sharing)
        line.is_timed = kind != "unpaid" and (shown > visits or (trusts_visits and visits > 0))
        lines.append(line)
    return lines


def _campaigns(history: History) -> list[_Campaign]:
    activity, journeys = history.activity, history.journeys
    pairs, pair = activity.pairs
    sums = (np.bincount(pair, each).tolist() for each in (activity.spend, activity.touches))
    found = {names: _Campaign(*names, *rest) for names, *rest in zip(pairs, *sums, strict=True)}
    pairs, pair = channel_campaigns(journeys.channel, journeys.campaign)
    sums = (np.bincount(pair, each).tolist() for each in (journeys.is_visit, ~journeys.is_visit))
    for names, visits, shown in zip(pairs, *sums, strict=True):
        campaign = found.setdefault(names, _Campaign(*names))
        campaign.visits, campaign.shown = visits, shown
    return [found[names] for names in sorted(found)]


def _require_rules_match(history: History, campaigns: list[_Campaign]) -> None:
    for rule in history.evidence.kinds:
        if not any(
            matches(c.channel, rule.channel) and matches(c.name, rule.campaign) for c in campaigns
        ):
            raise UsageError(
                f"setting 'channel_kinds': nothing in the history has the channel {rule.channel!r} "
                f"and the campaign {rule.campaign!r}; check their spelling, or remove the rule"
            )
