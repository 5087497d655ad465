"""Journeys as a pure function of a user's events, and how two versions of them differ."""

import numpy as np

from touchline.models.journeys import Floats, Ints
from touchline.streamer.columnar.compiling import helper, kernel
from touchline.streamer.columnar.events import (
    AMOUNT,
    CREDIT,
    CUSTOMER,
    ID,
    KIND,
    LABEL,
    REFERS_TO,
    REFUNDED,
    TIME,
    VALUE,
    EventTable,
    is_same_event,
)
from touchline.streamer.columnar.texts import (
    Bytes,
    empty_slots,
    room_for_slots,
    size_of,
    slot_of,
)
from touchline.streamer.columnar.users import (
    CLOCK,
    FIRST_JOURNEY,
    NEW,
    OLD,
    STAGE,
    START,
    STOP,
    USER,
)
from touchline.streamer.events.event import CLICK, CONVERSION, IMPRESSION, VISIT, VISIT_GAP

OPEN, TIMED_OUT, CONVERTED = range(3)  # places in STATUSES

# A journey has the USER, START, STOP and STAGE of a version, and these.
KEPT = 3  # the first row that is stored. It is far enough back to revise a truncated one exactly
STATUS = 5
ENDS_AT = 6  # the conversion's time, else last touch + timeout
NAME = 7  # the id by which it is known in other versions: its conversion's, or its first touch's
FIRST_TOUCH, TOUCHES = 8, 9  # of those that it shows: the newest `max_touches`
IS_TRUNCATED = 10
MATCH = 11  # the old journey of its name, or for an old one the new; else -1
COMMON = 12  # how many of its first rows are as in that one
IS_CHANGED = 13  # between the old and the new version
IS_PASSING = 14  # whether a glance saw it otherwise than as stored
# The touches that its credit goes to. A repeat order with none may share those of the order before.
FIRST_CREDITED, CREDITED = 15, 16
IS_RETURNING = 17  # whether the user had converted not long before, as far as these rows show
JOURNEY_WIDTH = 18

# A row's marks. A click that joins an impression, or goes on with a visit, is no touch.
COUNTS, _IS_TOUCH, IS_SHOWN, IS_CLICKED = 1, 2, 4, 8  # a touch among all rows, and among the kept
_VISIT, _SLASH = ord(VISIT), ord("/")


def cut(
    table: EventTable,
    versions: Ints,
    timeout: int,
    max_touches: int,
    returning_within: int,
    repeats_share: bool,
) -> tuple[Ints, Bytes, Floats]:
    """The journeys, each row's marks, and each touch's cost with that of its clicks.

    `versions` are every user's old one, then any glances, then any new ones. One more ends them.
    """
    sizes = versions[:, STOP] - versions[:, START]
    journeys = np.empty((sizes.sum(), JOURNEY_WIDTH), np.int64)
    marks, costs = np.zeros(table.used, np.uint8), np.empty(table.used)
    rows, heap, slots = table.rows, table.heap.bytes, room_for_slots(2 * int(sizes.max()))
    count = _cut(
        rows, heap, versions, timeout, max_touches, returning_within, slots, journeys, marks, costs
    )
    if repeats_share:
        _share_touches(rows, versions, timeout, journeys)
    _compare(rows, heap, versions, slots, journeys, marks)
    return journeys[:count], marks, costs


@kernel
def _cut(
    rows: Ints,
    heap: Bytes,
    versions: Ints,
    timeout: int,
    max_touches: int,
    returning_within: int,
    slots: Ints,
    journeys: Ints,
    marks: Bytes,
    costs: Floats,
) -> int:
    count = 0
    for version in range(len(versions)):
        versions[version, FIRST_JOURNEY] = count
        start, end = versions[version, START], versions[version, STOP]
        returns_until = -1
        while start < end:
            last = start
            while (
                last + 1 < end
                and rows[last, KIND] != CONVERSION
                and rows[last + 1, TIME] <= rows[last, TIME] + timeout
            ):
                last += 1
            status, ends_at, stop = CONVERTED, rows[last, TIME], last
            if rows[last, KIND] != CONVERSION:
                ends_at, stop = ends_at + timeout, last + 1
                status = TIMED_OUT if stop < end or ends_at < versions[version, CLOCK] else OPEN
            kept = max(start, last + 1 - (2 * max_touches + 1000))
            _join_clicks(rows, heap, start, stop, slots, marks, costs)
            for row in range(start, stop):
                marks[row] = marks[row] & ~COUNTS | (COUNTS if marks[row] & _IS_TOUCH else 0)
            if kept > start:
                _join_clicks(rows, heap, kept, stop, slots, marks, costs)
            touches, first_touch = 0, last
            for row in range(stop - 1, kept - 1, -1):
                if marks[row] & _IS_TOUCH:
                    touches += 1
                    if touches <= max_touches:
                        marks[row] |= IS_SHOWN
                        first_touch = row

            journeys[count, USER] = versions[version, USER]
            journeys[count, STAGE] = versions[version, STAGE]
            journeys[count, START], journeys[count, KEPT] = start, kept
            journeys[count, STOP], journeys[count, ENDS_AT] = last + 1, ends_at
            journeys[count, STATUS], journeys[count, FIRST_TOUCH] = status, first_touch
            journeys[count, NAME] = rows[last if status == CONVERTED else first_touch, ID]
            journeys[count, TOUCHES] = min(touches, max_touches)
            journeys[count, FIRST_CREDITED] = first_touch
            journeys[count, CREDITED] = journeys[count, TOUCHES]
            journeys[count, IS_RETURNING] = ends_at <= returns_until
            if status == CONVERTED:
                returns_until = ends_at + returning_within
            journeys[count, IS_TRUNCATED] = touches > max_touches
            journeys[count, MATCH], journeys[count, COMMON] = -1, 0
            journeys[count, IS_CHANGED], journeys[count, IS_PASSING] = 1, 0
            count, start = count + 1, last + 1
    return count


@kernel
def _share_touches(rows: Ints, versions: Ints, timeout: int, journeys: Ints) -> None:
    """Give each conversion with no touch those of the one before, if the last is recent enough."""
    for version in range(len(versions) - 1):
        lender = -1
        for at in range(versions[version, FIRST_JOURNEY], versions[version + 1, FIRST_JOURNEY]):
            if journeys[at, TOUCHES]:
                lender = at if journeys[at, STATUS] == CONVERTED else -1
            elif (
                lender >= 0
                and journeys[at, ENDS_AT] <= rows[journeys[lender, STOP] - 2, TIME] + timeout
            ):
                journeys[at, FIRST_CREDITED] = journeys[lender, FIRST_TOUCH]
                journeys[at, CREDITED] = journeys[lender, TOUCHES]


@helper
def _shares_the_same(rows: Ints, heap: Bytes, marks: Bytes, new: Ints, old: Ints) -> bool:
    """Whether two versions of a journey share equal rows of earlier journeys, or none."""
    count = max(new[START] - new[FIRST_CREDITED], 0)
    if count != max(old[START] - old[FIRST_CREDITED], 0):
        return False
    for step in range(count):
        ours, theirs = new[FIRST_CREDITED] + step, old[FIRST_CREDITED] + step
        if marks[ours] != marks[theirs] or not is_same_event(rows, heap, ours, theirs):
            return False
    return True


@helper
def _join_clicks(
    rows: Ints, heap: Bytes, start: int, stop: int, slots: Ints, marks: Bytes, costs: Floats
) -> None:
    """Mark the touches among one journey's rows."""
    refers = False
    for row in range(start, stop):
        clicked = IS_CLICKED if rows[row, KIND] == CLICK else 0
        marks[row], costs[row] = marks[row] & COUNTS | _IS_TOUCH | clicked, rows[row, AMOUNT]
        refers |= rows[row, REFERS_TO] != 0
    if not refers:
        return
    # By an impression's id, its row; and by a visit's, the row of its latest click.
    mask = empty_slots(slots, 2 * (stop - start))
    for row in range(start, stop):
        if rows[row, KIND] == IMPRESSION:
            slot = slot_of(heap, slots, mask, rows[row, ID])
            slots[slot, 0], slots[slot, 1] = rows[row, ID], row
    for row in range(start, stop):
        target = rows[row, REFERS_TO]
        if not target:
            continue
        slot = slot_of(heap, slots, mask, target)
        earlier = slots[slot, 1] if slots[slot, 0] else -1
        if target & 3 or heap[target >> 32] != _VISIT:
            if earlier >= 0:
                marks[row] &= ~_IS_TOUCH
                marks[earlier] |= IS_CLICKED
                costs[earlier] += rows[row, AMOUNT]
            continue
        if earlier >= 0 and rows[row, TIME] - rows[earlier, TIME] <= VISIT_GAP:
            marks[row] &= ~_IS_TOUCH
        slots[slot, 0], slots[slot, 1] = target, row
        for size in range(size_of(target)):
            if heap[(target >> 32) + size] == _SLASH:  # what is before it names the visit too
                target = target >> 32 << 32 | size << 2
                slot = slot_of(heap, slots, mask, target)
                slots[slot, 0], slots[slot, 1] = target, row
                break


@kernel
def _compare(
    rows: Ints, heap: Bytes, versions: Ints, slots: Ints, journeys: Ints, marks: Bytes
) -> None:
    """A new conversion keeps its credits if its events are as they were, and else has none."""
    for version in range(len(versions) - 1):
        stage, user = versions[version, STAGE], versions[version, USER]
        if stage == OLD:
            continue
        first_old, stop_old = versions[user, FIRST_JOURNEY], versions[user + 1, FIRST_JOURNEY]
        mask = empty_slots(slots, stop_old - first_old)
        for old in range(first_old, stop_old):
            slot = slot_of(heap, slots, mask, journeys[old, NAME])
            slots[slot, 0], slots[slot, 1] = journeys[old, NAME], old
            journeys[old, IS_CHANGED] = 1
        for new in range(versions[version, FIRST_JOURNEY], versions[version + 1, FIRST_JOURNEY]):
            slot, last = slot_of(heap, slots, mask, journeys[new, NAME]), journeys[new, STOP] - 1
            old, converted = slots[slot, 1], journeys[new, STATUS] == CONVERTED
            if not slots[slot, 0] or converted != (journeys[old, STATUS] == CONVERTED):
                rows[last, CREDIT] = 0
                rows[last, CUSTOMER] = (1 + journeys[new, IS_RETURNING]) * converted
                continue
            ours, theirs, old_last = (
                journeys[new, START],
                journeys[old, START],
                journeys[old, STOP] - 1,
            )
            while (
                ours <= last
                and theirs <= old_last
                and marks[ours] == marks[theirs]
                and is_same_event(rows, heap, ours, theirs)
            ):
                ours, theirs = ours + 1, theirs + 1
            is_same = ours > last and theirs > old_last
            if converted:
                is_same &= _shares_the_same(rows, heap, marks, journeys[new], journeys[old])
                rows[last, LABEL] = rows[old_last, LABEL]
                rows[last, CREDIT] = rows[old_last, CREDIT] if is_same else 0
                # The earlier conversion may have been dropped since, so only a change counts.
                rows[last, CUSTOMER] = rows[old_last, CUSTOMER]
                if journeys[new, IS_RETURNING] != journeys[old, IS_RETURNING]:
                    rows[last, CUSTOMER], is_same = 1 + journeys[new, IS_RETURNING], False
                is_same &= rows[last, VALUE] == rows[old_last, VALUE]
                is_same &= rows[last, REFUNDED] == rows[old_last, REFUNDED]
            is_same &= journeys[new, STATUS] == journeys[old, STATUS]
            journeys[new, IS_CHANGED] = journeys[old, IS_CHANGED] = not is_same
            if stage == NEW:
                journeys[new, MATCH], journeys[old, MATCH] = old, new
                journeys[new, COMMON] = journeys[old, COMMON] = ours - journeys[new, START]
                journeys[new, IS_PASSING] = journeys[old, IS_PASSING]
        if stage != NEW:
            for old in range(first_old, stop_old):
                journeys[old, IS_PASSING] |= journeys[old, IS_CHANGED]
