"""What a user's refunds take from a conversion, and how long they wait for one."""

from touchline.streamer.engine.cutting import CONVERTED, Journey
from touchline.streamer.engine.limits import Limits
from touchline.streamer.engine.users import Ties
from touchline.streamer.events import WHOLE_ORDER, Event


def refunded(order: Event, ties: Ties | None, limits: Limits) -> int:
    if ties is None:
        return 0
    amounts = [
        order.amount if refund.amount == WHOLE_ORDER else refund.amount
        for refund in ties.refunds
        if refund.refers_to == order.id and abs(refund.time - order.time) <= limits.refund_window
    ]
    return min(sum(amounts), order.amount)


def lone_refunds(journeys: list[Journey], ties: Ties, limits: Limits) -> dict[str, int]:
    """The ids of those whose conversion is not here, and until when it may yet come."""
    orders = {each.conversion.id for each in journeys if each.status == CONVERTED}
    wait = limits.refund_window + limits.lateness
    return {each.id: each.time + wait for each in ties.refunds if each.refers_to not in orders}


def drop_spent(journeys: list[Journey], ties: Ties, limits: Limits, time: int) -> None:
    """Let go of refunds that have waited in vain, and of spare copies of events that are gone."""
    waiting = lone_refunds(journeys, ties, limits)
    ties.refunds = [refund for refund in ties.refunds if waiting.get(refund.id, time) >= time]
    held = {e.id for events in (ties.refunds, *(j.events for j in journeys)) for e in events}
    ties.spares = [event for event in ties.spares if event.id in held]
