"""What a user's refunds take from a conversion, and how long they wait for one."""

from touchline.streamer.engine.limits import Limits
from touchline.streamer.events.cutting import CONVERTED, Journey
from touchline.streamer.events.event import WHOLE_ORDER, Event
from touchline.streamer.state.users import RareState


def refunded(order: Event, rare: RareState | None, limits: Limits) -> int:
    if rare is None:
        return 0
    amounts = [
        order.amount if refund.amount == WHOLE_ORDER else refund.amount
        for refund in rare.refunds
        if refund.refers_to == order.id and abs(refund.time - order.time) <= limits.refund_window
    ]
    return min(sum(amounts), order.amount)


def waiting_refunds(journeys: list[Journey], rare: RareState, limits: Limits) -> dict[str, int]:
    """For each refund whose conversion has not arrived, the time until which it waits."""
    orders = {each.conversion.id for each in journeys if each.status == CONVERTED}
    wait = limits.refund_window + limits.lateness
    return {each.id: each.time + wait for each in rare.refunds if each.refers_to not in orders}


def drop_expired(journeys: list[Journey], rare: RareState, limits: Limits, time: int) -> None:
    """Drop refunds whose conversion never came, and spare copies of events that are gone."""
    waiting = waiting_refunds(journeys, rare, limits)
    rare.refunds = [refund for refund in rare.refunds if waiting.get(refund.id, time) >= time]
    held = {e.id for events in (rare.refunds, *(j.events for j in journeys)) for e in events}
    rare.spares = [event for event in rare.spares if event.id in held]
