"""Journeys as a pure function of one user's events."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from touchline.models.journeys import HOUR
from touchline.models.rules import RULE_MODELS
from touchline.streamer.events.event import CLICK, CONVERSION, IMPRESSION, VISIT, Event

OPEN, TIMED_OUT, CONVERTED = "open", "timed_out", "converted"
VISIT_GAP = HOUR


class Credit(msgspec.Struct, array_like=True, gc=False):
    """A conversion's credits, kept so that they can be taken back after the model changes."""

    shares: dict[str, list[int]] = {}  # model -> each touch's share of WHOLE
    rest: dict[str, int] = {}  # model -> the share that no touch gets, if any
    model_version: str | None = None
    probability: float | None = None
    has_effects: bool = False  # whether that model had estimated effects, as format 1 had not

    @property
    def baselines(self) -> dict[str, int]:
        """What each model with a baseline leaves to it. A rule's rest is only unattributed."""
        return {name: share for name, share in self.rest.items() if name not in RULE_MODELS}


class Journey(msgspec.Struct, gc=False):
    events: list[Event]  # all of them, the conversion too
    status: str
    ends_at: int  # the conversion's time, else last touch + timeout
    touches: list[Event]  # the newest `max_touches`, once clicks have joined their impressions
    joined_clicks: Sequence[Event]
    truncated: bool
    credit: Credit | None = None
    amount: int = 0  # the conversion's value, which another copy of it may have given
    refunded: int = 0
    id: str = ""  # as published, once it has been worked out

    @property
    def conversion(self) -> Event:
        """The event that closed a converted journey."""
        return self.events[-1]

    @property
    def value(self) -> int:
        """A converted journey's value after refunds, in millionths."""
        return self.amount - self.refunded

    @property
    def name(self) -> tuple[bool, str]:
        """The key that matches this journey with its other revisions, among its user's."""
        if self.status == CONVERTED:
            return True, self.events[-1].id
        return False, self.touches[0].id


UserJourney = tuple[str, Journey]  # a user's id, and one of their journeys


def cut(events: list[Event], timeout: int, max_touches: int) -> list[Journey]:
    """Cut ordered events into journeys. The last one, unless converted, is left open."""
    journeys = []
    start = deadline = 0
    for index, event in enumerate(events):
        if event.time > deadline and index > start:
            journeys.append(journey_of(events[start:index], TIMED_OUT, deadline, max_touches))
            start = index
        if event.kind == CONVERSION:
            run = events[start : index + 1]
            journeys.append(journey_of(run, CONVERTED, event.time, max_touches))
            start = index + 1
        else:
            deadline = event.time + timeout
    if start < len(events):
        journeys.append(journey_of(events[start:], OPEN, deadline, max_touches))
    return journeys


def journey_of(events: list[Event], status: str, ends_at: int, max_touches: int) -> Journey:
    """Build a journey from events that are already known to belong to one."""
    touches = events[:-1] if status == CONVERTED else events
    joined: Sequence[Event] = ()
    for touch in touches:
        if touch.refers_to:
            touches, joined = _join_clicks(touches)
            break
    if len(touches) > max_touches:
        return Journey(events, status, ends_at, touches[-max_touches:], joined, True)
    return Journey(events, status, ends_at, touches, joined, False)


def _join_clicks(events: list[Event]) -> tuple[list[Event], list[Event]]:
    """The touches, and the clicks that only joined an impression or went on with a visit."""
    as_sent = {event.id: event for event in events}
    touches, joined = as_sent.copy(), []
    visits: dict[str, Event] = {}
    for click in events:
        if not (target := click.refers_to):
            continue
        if target in as_sent and as_sent[target].kind == IMPRESSION:
            shown = touches[target] = replace(touches[target])
            shown.kind = CLICK
            shown.amount += click.amount
        elif target.startswith(VISIT):
            earlier = visits.get(target)
            visits[target] = visits[target.partition("/")[0]] = click
            if earlier is None or click.time - earlier.time > VISIT_GAP:
                continue
        else:
            continue
        del touches[click.id]
        joined.append(click)
    return list(touches.values()), joined


def adds_touch(events: list[Event], click: Event) -> bool:
    """Whether a click that comes after a journey's events is a touch of its own."""
    return _join_clicks([*events, click])[1][-1:] != [click]
