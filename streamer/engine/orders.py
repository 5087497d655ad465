"""An order's own state, which hears from each user who holds a part of it and rules on them."""

from touchline.streamer.engine.post import Post
from touchline.streamer.events.notes import Report, Ruling
from touchline.streamer.events.orders import Claim, Verdict, owner, verdict_on
from touchline.streamer.events.user_ids import Hop, place_of
from touchline.streamer.state.users import Order

_MOST_CLAIMS = 100  # beyond them, the latest copy loses for good


def take_report(order: Order, report: Report, post: Post) -> None:
    """A user counts an order until told otherwise, so one that only they hold needs no ruling."""
    before, claims = _verdicts(order), order.claims
    order.is_shared |= report.is_erased or bool(claims.keys() - {report.user})
    order.is_erased |= report.is_erased
    claims.pop(report.user, None)
    if report.claim is not None:
        claims[report.user] = report.claim
    after = _verdicts(order) if order.is_shared else {}
    for user, verdict in after.items():
        if user == report.user or verdict != before[user]:
            key, partition = place_of(user)
            post.send(partition, Ruling(key, report.order_id, verdict))
    losers = [user for user, verdict in after.items() if verdict is None]
    if len(losers) > _MOST_CLAIMS:
        del claims[max(losers, key=lambda user: (claims[user].time, user))]
    order.latest = max([order.latest, *_times(report.claim)])


def _verdicts(order: Order) -> dict[Hop, Verdict | None]:
    """For each user who has a copy."""
    winner = None if order.is_erased else owner(order.claims)
    return {
        user: verdict_on(*order.claims.values()) if user == winner else None
        for user, claim in order.claims.items()
        if claim.time is not None
    }


def _times(claim: Claim | None) -> list[int]:
    return [claim.time or 0, *(each.time for each in claim.refunds.values())] if claim else []
