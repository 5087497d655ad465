"""What is wrong with the data, in words, and what to do about it."""

import re
from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import NamedTuple

import polars as pl

from touchline.models.errors import some
from touchline.models.journeys import DAY
from touchline.offline.analysis.coverage import Coverage
from touchline.offline.history.contents import Contents
from touchline.streamer.events.event import CONVERSION, MILLIONTHS
from touchline.streamer.events.times import day_name

_WORTH_SAYING = 0.005
_ORDER_NAME = re.compile(
    r"(?i)purchas|order|transaction|checkout.?complet|payment.?(succe|complet)"
)
_BEFORE_AN_ORDER = re.compile(r"(?i)view|start|begin|add|updat|cancel|fail|status|summary|\(")
_BUSY = 20  # touches a day, from which a day with none is a gap and not chance

# For each part of `Coverage`: what it is, and what to do.
_GAPS = {
    "orders_without_touch": (
        "of orders have no touch, so no channel gets their credit",
        "Orders meet their visits by user id, by a login that links two ids, or by an order id "
        "that the tracker also reports. Check that one of these is there, and that the visits "
        "begin two weeks before the orders",
    ),
    "spend_without_visits": (
        "of spend is in channels with no visits: {}",
        "That is right for TV or radio. Otherwise tag the ads' links, or put the spend and its "
        "visits in one channel with `channel_rules`",
    ),
    "paid_visits_without_spend": (
        "of paid visits fall on days when their channel has no spend: {}",
        "Their returns look too high. Add each platform's spend for all the days of the events",
    ),
    "spend_of_unseen_campaigns": (
        "of spend is on campaigns that no visit in their channel names: {}",
        "Their returns by campaign look like 0. Put each campaign's id in its links as utm_id, "
        "or its name as utm_campaign",
    ),
    "visits_of_unknown_campaigns": (
        "of paid visits name a campaign that has no spend in their channel: {}",
        "A platform's or an account's export may be missing, or the links may spell the name "
        "differently from the platform",
    ),
}


class Finding(NamedTuple):
    code: str
    share: float  # of the orders, spend, visits, rows or days that it bears on
    problem: str
    advice: str


def find_problems(coverage: Coverage, sources: Sequence[Contents]) -> list[Finding]:
    found = [
        Finding(code, gap.share, f"{gap.share:.0%} {what.format(_listed(gap.names))}", advice)
        for code, (what, advice) in _GAPS.items()
        if (gap := getattr(coverage, code)).share >= _WORTH_SAYING
    ]
    for source in sources:
        found += _within(source, coverage)
        if not source.touches:
            found += _of_a_shop(source, sources)
    with_ids = [each for each in sources if each.orders["has_id"].any()]
    for one, other in permutations(with_ids, 2):
        found += _between(one, other, is_first=one.name < other.name)
    return sorted(found, key=lambda each: -each.share)


def _within(source: Contents, coverage: Coverage) -> Iterator[Finding]:
    name, orders = source.name, source.orders.height
    if source.rejected:
        yield Finding(
            "rejected",
            min(source.rejected / source.read, 1),
            f"{name}: {source.rejected:,} of {source.read:,} rows cannot be used",
            f"The first: {source.first_problem}",
        )
    like_orders = {
        event: count
        for event, count in source.skipped.most_common()
        if _ORDER_NAME.search(event) and not _BEFORE_AN_ORDER.search(event)
    }
    if count := sum(like_orders.values()):
        yield Finding(
            "skipped_orders",
            count / (count + coverage.orders_without_touch.whole),
            f"{name}: {count:,} skipped records are named like orders: {_listed([*like_orders])}",
            "If they are, say so in the source's `events`, or with --conversion-events",
        )
    if named := min(source.channels_of_conversions, coverage.orders_without_touch.parts.total()):
        yield Finding(
            "channels_of_conversions",
            min(named / orders, 1),
            f"{name}: {source.channels_of_conversions:,} conversions name a channel, which is "
            "not read as a touch",
            "If each such row is a visit that converted, name the column that marks it with "
            "--map conversion=COLUMN",
        )
    if source.days and source.touches >= _BUSY * len(source.days):
        span = range(min(source.days), max(source.days) + 1)
        if missing := [day for day in span if day not in source.days]:
            yield Finding(
                "missing_days",
                len(missing) / len(span),
                f"{name} has no events on {some(map(day_name, missing[:100]))}",
                "Export those days too. Until then, their spend is set against no visits",
            )


def _of_a_shop(shop: Contents, sources: Sequence[Contents]) -> Iterator[Finding]:
    orders = shop.orders.filter("has_id")
    if len(edited := shop.disputed(CONVERSION)):
        yield Finding(
            "values_differ",
            len(edited) / orders.height,
            f"{shop.name} gives {len(edited):,} orders two values: {_listed(edited.head(100))}",
            "Only one counts, and it may be the older. Keep each order in one export only",
        )
    valued = pl.concat(each.orders.filter(pl.col("amount") > 0) for each in sources)
    bare = orders.join(valued, on="key", how="anti")["key"].sort()
    if 0 < len(bare) < orders.height:  # sign-ups have no value at all
        yield Finding(
            "orders_without_value",
            len(bare) / orders.height,
            f"{shop.name}: {len(bare):,} orders count as worth 0: {_listed(bare.head(100))}",
            "That is right for free orders. Otherwise their value is empty, or a gap such as NaN",
        )


def _between(one: Contents, other: Contents, is_first: bool) -> Iterator[Finding]:
    """Compare two sources' orders on the days that both cover."""
    theirs = other.orders.filter("has_id").select("key", "time", theirs="amount")
    first, last = theirs.select(first=pl.min("time") - DAY, last=pl.max("time") + DAY).row(0)
    ours = one.orders.filter("has_id", pl.col("time").is_between(first, last))
    ours = ours.join(theirs.drop("time"), on="key", how="left")
    alone = ours.filter(pl.col("theirs").is_null())
    # A tracker misses some of the shop's orders, but the shop should know all the tracker's.
    is_tracker = one.touches and not other.touches
    if alone.height and (is_tracker or (alone.height == ours.height and one.touches and is_first)):
        yield Finding(
            "orders_in_one_source",
            alone.height / ours.height,
            f"{alone.height:,} orders worth {alone['amount'].sum() / MILLIONTHS:,.2f} are in "
            f"{one.name} but not in {other.name}: {_listed(alone['key'].sort().head(100))}",
            "They are counted. If the two spell an order's id differently, it counts twice: map "
            "`order_id` to the column that the tracker reports",
        )
    valued = ours.filter(pl.col("amount") > 0, pl.col("theirs") > 0)
    differing = valued.filter(pl.col("amount") != pl.col("theirs"))
    if is_first and differing.height and one.orders["priority"][0] == other.orders["priority"][0]:
        yield Finding(
            "values_differ",
            differing.height / valued.height,
            f"{differing.height:,} orders have different values in {one.name} and {other.name}",
            "The earliest counts. To trust one source, give it `constants = { priority = 2 }`",
        )


def _listed(names: Sequence[str] | pl.Series) -> str:
    return some(map(repr, names))
