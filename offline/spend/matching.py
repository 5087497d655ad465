"""Spend set beside the touches, so that both are counted in the same channel."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Iterable

import polars as pl

from touchline.models.errors import some
from touchline.streamer.formats.reading import plain

log = logging.getLogger(__name__)

# A campaign's name is often used again for what is not bought.
_UNPAID = "^organic|^direct$|^referral$|mail|newsletter|^sms$|push|^affiliate"
_KINDS = ("social", "search|shopping")


def following_campaigns(rows: pl.DataFrame, touched: Iterable[tuple[str, str]]) -> pl.DataFrame:
    """Move spend whose channel was only guessed to the one channel of its campaign's touches."""
    channels, spent = defaultdict(set), defaultdict(set)
    for channel, campaign in touched:
        if campaign and not re.search(_UNPAID, plain(channel)):
            channels[campaign.casefold()].add(channel)
    names = ["channel", "campaign", "campaign_id", "usual_channel"]
    distinct = rows.select(names).unique().rows()
    for channel, campaign, _, _ in distinct:
        spent[campaign.casefold()].add(plain(channel))
    moves = []
    for row in distinct:
        channel, campaign, id_, usual = row
        found = channels[campaign.casefold()] | channels[id_]
        if usual and len(found) == 1:
            (theirs,) = found
            is_taken = campaign and plain(theirs) in spent[campaign.casefold()]
            if not is_taken and not _are_opposed(usual, theirs):
                moves.append((*row, theirs))
    moved = pl.DataFrame(moves, dict.fromkeys([*names, "theirs"], pl.String), orient="row")
    rows = rows.join(moved, names, "left", maintain_order="left")
    return rows.with_columns(channel=pl.coalesce("theirs", "channel")).drop("theirs")


def _are_opposed(one: str, other: str) -> bool:
    """Search and social campaigns may share a name, but never their money."""
    kinds = [{kind for kind in _KINDS if re.search(kind, plain(name))} for name in (one, other)]
    return all(kinds) and not kinds[0] & kinds[1]


def matched_channels(
    spent: Iterable[str], touched: Collection[str], respell: bool
) -> dict[str, str]:
    """The channel that each name of spend counts for. Warns of those that have no touches.

    With `respell`, `Paid Search` is `paid_search` if that is the only channel like it.
    """
    alike = defaultdict(list)
    for name in touched:
        alike[plain(name)].append(name)
    matched = {}
    for name in sorted(spent):
        twins = alike[plain(name)]
        matched[name] = twins[0] if respell and len(twins) == 1 else name
    if strays := [name for name in matched.values() if touched and name not in touched]:
        log.warning(
            "spend matches no touch's channel: %s. That is right for TV or radio; otherwise, "
            "--spend CHANNEL=FILE renames it",
            some(map(repr, strays)),
        )
    return matched
