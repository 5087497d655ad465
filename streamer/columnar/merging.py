"""Adding new events to their users' stored ones, for the users who need nothing more."""

import numpy as np

from touchline.models.journeys import Ints
from touchline.streamer.columnar.compiling import helper, kernel
from touchline.streamer.columnar.events import (
    ID,
    KIND,
    PRIORITY,
    TIME,
    VIA,
    WIDTH,
    EventTable,
    is_same_event,
)
from touchline.streamer.columnar.texts import (
    Bytes,
    empty_slots,
    is_same_text,
    room_for_slots,
    slot_of,
    sorts_before,
)
from touchline.streamer.columnar.users import (
    CLOCK,
    IS_UNUSUAL,
    NEW_START,
    NEW_STOP,
    OLD_START,
    OLD_STOP,
    PLAIN_FROM,
    RARE,
    START,
    STOP,
    USER,
    VERSION_WIDTH,
)
from touchline.streamer.events.event import CONVERSION

ACCEPTED, DUPLICATE, OTHER = range(3)  # what became of an item
_MOVES_A_ROW = 64  # beyond them a user's events are so out of order that a sort is quicker


def merge(
    table: EventTable,
    first: int,
    users: Ints,
    owners: Ints,
    clocks: Ints,
    timeout: int,
    glances: bool,
) -> tuple[Ints, Ints]:
    """Take the items in the rows from `first`, each by its owner and at its clock.

    Returns what became of each, and the glances. A user whose items need more than adding, such as
    an earlier copy of a stored event, is left as stored and marked IS_UNUSUAL.
    """
    count = len(owners)
    sizes = np.bincount(owners, minlength=len(users)) + users[:, OLD_STOP] - users[:, OLD_START]
    total = int(sizes.sum())
    spare = 4 * total + 1000 if glances else -1
    table.make_room(total + spare + 1)
    outcomes, following = np.empty((2, count), np.int64)
    versions, slots = (
        np.empty((count, VERSION_WIDTH), np.int64),
        room_for_slots(int(sizes.max(initial=0))),
    )
    heads = np.full(len(users), -1, np.int64)
    table.used, glanced = _merge(
        *(table.rows, table.heap.bytes, table.used, spare, first, users, owners, clocks, timeout),
        *(sizes, heads, following, slots, outcomes, versions),
    )
    outcomes[users[owners, IS_UNUSUAL] != 0] = OTHER
    return outcomes, versions[:glanced]


@helper
def _may_undo(time: int, newest: int, timeout: int, clock: int) -> bool:
    """Whether an event may change a journey that has closed before it arrives."""
    return time <= newest or time <= newest + timeout < clock


@helper
def is_worth_a_glance(
    is_changed: bool, has_conversion: bool, oldest: int, newest: int, timeout: int, clock: int
) -> bool:
    """Whether a batch that ended here could publish something about a user.

    Such a batch may have been published and then lost with Redis's last commits. So before a
    change that may undo it, the user's journeys are noted. Each that differs from the stored
    ones gets a record, even if it ends up as it began or does not exist at all.
    """
    if is_changed:
        return has_conversion or oldest + timeout < clock
    return newest + timeout < clock


@helper
def _copy(rows: Ints, source: int, target: int, count: int) -> None:
    for row in range(count):
        for column in range(WIDTH):
            rows[target + row, column] = rows[source + row, column]


@helper
def _is_before(rows: Ints, heap: Bytes, one: int, other: int) -> bool:
    """As `event_order`."""
    ours = 2 * rows[one, TIME] + (rows[one, KIND] == CONVERSION)
    theirs = 2 * rows[other, TIME] + (rows[other, KIND] == CONVERSION)
    if ours != theirs:
        return ours < theirs
    return sorts_before(heap, rows[one, ID], rows[other, ID])


@helper
def _is_repeat(rows: Ints, heap: Bytes, new: int, standing: int) -> bool:
    """Whether a copy can never matter. Each page view of a visit is such a later touch."""
    if rows[new, KIND] == CONVERSION or rows[new, TIME] <= rows[standing, TIME]:
        return is_same_event(rows, heap, new, standing)
    is_no_better = rows[new, PRIORITY] <= rows[standing, PRIORITY]
    return is_no_better and is_same_text(heap, rows[new, VIA], rows[standing, VIA])


@kernel
def _merge(
    rows: Ints,
    heap: Bytes,
    used: int,
    spare: int,  # rows for glances; -1 if none are wanted
    first: int,
    users: Ints,
    owners: Ints,
    clocks: Ints,
    timeout: int,
    sizes: Ints,
    heads: Ints,
    following: Ints,
    slots: Ints,
    outcomes: Ints,
    versions: Ints,
) -> tuple[int, int]:
    for item in range(len(owners) - 1, -1, -1):
        following[item], heads[owners[item]] = heads[owners[item]], item
    glanced = 0
    for user in range(len(users)):
        item = heads[user]
        if item < 0 or users[user, IS_UNUSUAL]:
            continue
        stored, mask = users[user, OLD_START], empty_slots(slots, sizes[user])
        start, count, has_conversion = used, users[user, OLD_STOP] - stored, False
        _copy(rows, stored, start, count)
        for row in range(stored, stored + count):
            slot = slot_of(heap, slots, mask, rows[row, ID])
            slots[slot, 0], slots[slot, 1] = rows[row, ID], row
            has_conversion |= rows[row, KIND] == CONVERSION
        is_changed, glances, moves = False, 0, _MOVES_A_ROW * sizes[user]
        while item >= 0 and moves >= 0:
            row, clock = first + item, clocks[item]
            time, converts = rows[row, TIME], rows[row, KIND] == CONVERSION
            if time < users[user, PLAIN_FROM] or (converts and users[user, RARE]):
                break
            slot = slot_of(heap, slots, mask, rows[row, ID])
            if slots[slot, 0]:
                if not _is_repeat(rows, heap, row, slots[slot, 1]):
                    break
                outcomes[item], item = DUPLICATE, following[item]
                continue
            slots[slot, 0], slots[slot, 1] = rows[row, ID], row
            if count and spare >= 0:
                oldest, newest = rows[start, TIME], rows[start + count - 1, TIME]
                if _may_undo(time, newest, timeout, clock) and is_worth_a_glance(
                    is_changed, has_conversion, oldest, newest, timeout, clock
                ):
                    moves -= count
                    if start - used + count > spare:
                        break
                    at = glanced + glances
                    versions[at, USER], versions[at, CLOCK] = user, clock
                    versions[at, START], versions[at, STOP] = start, start + count
                    _copy(rows, start, start + count, count)
                    start, glances = start + count, glances + 1
            place = start + count
            while place > start and _is_before(rows, heap, row, place - 1):
                _copy(rows, place - 1, place, np.int64(1))  # type: ignore[arg-type]
                place, moves = place - 1, moves - 1
            _copy(rows, row, place, np.int64(1))  # type: ignore[arg-type]
            count, is_changed, has_conversion = count + 1, True, has_conversion | converts
            outcomes[item], item = ACCEPTED, following[item]
        if item >= 0:
            users[user, IS_UNUSUAL] = 1
        elif is_changed:
            users[user, NEW_START], users[user, NEW_STOP] = start, start + count
            used, spare, glanced = start + count, spare - (start - used), glanced + glances
    return used, glanced
