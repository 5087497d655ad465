"""What each journey adds to the totals, its events' touches and costs included."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from touchline.models.journeys import Ints
from touchline.models.markov.chain import BEFORE_START, MAX_ORDER
from touchline.streamer.columnar.compiling import helper, kernel
from touchline.streamer.columnar.cutting import (
    COMMON,
    CONVERTED,
    COUNTS,
    CREDITED,
    FIRST_CREDITED,
    FIRST_TOUCH,
    IS_SHOWN,
    STATUS,
    TOUCHES,
)
from touchline.streamer.columnar.events import (
    AMOUNT,
    CREDIT,
    CUSTOMER,
    LABEL,
    REFUNDED,
    TIME,
    VALUE,
)
from touchline.streamer.columnar.journeys import JourneyTable
from touchline.streamer.columnar.labels import known_code
from touchline.streamer.columnar.layers import BARE_TAKEN_BACK, DEFAULT
from touchline.streamer.columnar.packing import unpack_credits
from touchline.streamer.columnar.texts import Bytes
from touchline.streamer.columnar.users import LAYER, OLD, SCOPE, STAGE, START, STOP
from touchline.streamer.events.event import CUSTOMERS, STATUSES, WHOLE
from touchline.streamer.events.times import Calendar
from touchline.streamer.totals import keys
from touchline.streamer.totals.rows import BASE, Rows, carried

_TOUCHES, _SPEND, _STEPS = map(known_code, (keys.TOUCHES, keys.SPEND, keys.STEPS))
_ABSORBED = known_code(keys.ABSORBED)
_JOURNEYS, _WITH_EFFECTS = map(known_code, (keys.JOURNEYS, keys.WITH_EFFECTS))
# The code after each of these is that of its value.
_CONVERTED, _SCORED = known_code(keys.CONVERTED[0]), known_code(keys.SCORED[0])
_CREDIT, _EXITS = known_code(keys.CREDIT[0]), known_code(keys.EXITS[0])
_STATUSES = np.array(list(map(known_code, STATUSES)))
_FALSE, _NOTHING = known_code(False), known_code(BEFORE_START)

# A sum is a group, then a key of the totals, then three limbs.
_GROUP, _KIND, _DAY, _NAME = range(4)
_LIMB = _NAME + MAX_ORDER + 1
# Above a kind's code come the flags of its part, and then its scope.
_FLAGS, _SCOPE = 32, 34
_RETURNING, _TO_TOUCH_DAY = keys.RETURNING << _FLAGS, keys.TO_TOUCH_DAY << _FLAGS
_IS_RETURNING = CUSTOMERS.index("returning")
_HALF = 10**6  # the square root of BASE
assert _HALF**2 == BASE


class Ledger:
    def __init__(self, calendar: Calendar, markov_order: int) -> None:
        self._calendar, self._order = calendar, markov_order
        self._room = 256

    def count(self, journeys: JourneyTable, groups: Ints) -> tuple[Ints, Rows]:
        """Add up one name's journeys as if it were the default, taking back the old ones.

        Returns the sums in the order of their groups, and each one's group. Their names have the
        codes of the journeys' labels.
        """
        nothing = np.zeros(len(journeys), np.int64)
        return self._count(journeys, np.stack([groups, nothing, nothing + 1], 1), ())

    def count_layers(
        self, journeys: JourneyTable, groups: Ints, others: Sequence[keys.Totals]
    ) -> tuple[Ints, Rows]:
        """As `count`, for all names as they are stored, and with each group's other totals."""
        layer = journeys.of_user(LAYER)
        places = np.stack([groups, journeys.of_user(SCOPE), 1 - 2 * (layer == BARE_TAKEN_BACK)], 1)
        chosen = np.append(np.arange(len(journeys)), np.flatnonzero(layer == DEFAULT))
        places = places[chosen]
        places[len(journeys) :, 1:] = known_code(keys.NO_CONVERSIONS), -1
        return self._count(journeys.take(chosen), places, others)

    def _count(
        self, journeys: JourneyTable, places: Ints, others: Sequence[keys.Totals]
    ) -> tuple[Ints, Rows]:
        """`places` has each journey's group, scope and sign."""
        table, code = journeys.table, journeys.table.labels.codes.__getitem__
        entries = np.zeros((sum(map(len, others)), _LIMB + 1), np.int64)
        listed = ((group, *entry) for group, each in enumerate(others) for entry in each.items())
        for entry, (group, (kind, day, *names), amount) in zip(entries, listed, strict=True):
            entry[: _NAME + len(names)] = group, code(kind), day, *map(code, names)
            entry[_LIMB] = amount
        credits = journeys.of_conversion(CREDIT)[journeys.converted & (places[:, 2] > 0)]
        given = (
            *(table.rows, journeys.marks, self._calendar.days(table.rows[: table.used, TIME])),
            *(journeys.journeys, places, *table.labels.columns()),
            *(unpack_credits(table.heap, credits), self._order, entries),
            *np.zeros((2, _LIMB), np.int64),
        )
        while True:
            sums = np.empty((self._room, _LIMB + 3), np.int64)
            slots = np.zeros(2 * self._room + 1, np.int32)  # the last holds the number of sums
            _count(*given, slots, sums)  # type: ignore[call-arg, arg-type]
            if slots[-1] < self._room:
                break
            self._room *= 4
        sums = sums[: slots[-1]]
        if len(sums) < self._room // 16:
            self._room = max(256, self._room // 2)
        sums = sums[sums[:, _LIMB:].any(axis=1)]
        columns = sums[sums[:, _GROUP].argsort(kind="stable")].T
        if len(parts := np.flatnonzero(columns[_KIND] >> _FLAGS)):
            distinct, inverse = np.unique(columns[_KIND, parts], return_inverse=True)
            named = [_stored_kind(each, table.labels.codes.names) for each in distinct.tolist()]
            columns[_KIND, parts] = table.labels.codes.of(named)[inverse]
        rows = Rows(columns[_KIND:_LIMB].astype(np.int32, "C"), carried(columns[_LIMB:].copy()))
        return columns[_GROUP], rows


def _stored_kind(number: int, names: list[Any]) -> str:
    kind, flags = names[number % (1 << _FLAGS)], number % (1 << _SCOPE) >> _FLAGS
    return keys.part_of(kind, flags, names[number >> _SCOPE])


@helper
def _add(slots: Ints, sums: Ints, key: Ints, amount: int, times: int) -> None:
    """Add a product under a key. `times` is at most BASE, and `amount` is within 64 bits."""
    if not (amount and times) or slots[-1] == len(sums):
        return
    hashed, mask = 0, len(slots) - 2
    for column in range(_LIMB):
        hashed = (hashed + key[column]) * 0x2545F4914F6CDD1D
    slot = hashed >> 32 & mask
    while slots[slot]:
        differs = 0
        for column in range(_LIMB):
            differs |= sums[slots[slot] - 1, column] ^ key[column]
        if not differs:
            break
        slot = (slot + 1) & mask
    if not slots[slot]:
        for column in range(_LIMB + 3):
            sums[slots[-1], column] = key[column] if column < _LIMB else 0
        slots[-1] += 1
        slots[slot] = slots[-1]
    at = slots[slot] - 1
    if abs(amount) < _HALF and abs(times) < _HALF:
        sums[at, _LIMB] += amount * times
        return
    sign = 1 if (amount > 0) == (times > 0) else -1
    amount, low, high = abs(amount), abs(times) % _HALF, abs(times) // _HALF
    first, second, third = amount % _HALF, amount // _HALF % _HALF, amount // BASE
    lower, upper = first * high + second * low, third * high
    sums[at, _LIMB] += sign * (first * low + lower % _HALF * _HALF)
    sums[at, _LIMB + 1] += sign * (
        lower // _HALF + second * high + third * low + upper % _HALF * _HALF
    )
    sums[at, _LIMB + 2] += sign * (upper // _HALF)


@helper
def _add_pair(slots: Ints, sums: Ints, key: Ints, share: int, value: int) -> None:
    _add(slots, sums, key, share, np.int64(1))  # type: ignore[arg-type]
    key[_KIND] += 1
    _add(slots, sums, key, value, share)
    key[_KIND] -= 1


@kernel
def _count(
    rows: Ints,
    marks: Bytes,
    days: Ints,
    journeys: Ints,
    places: Ints,
    labels: Ints,
    models: Ints,
    credits: Ints,
    order: int,
    entries: Ints,
    key: Ints,
    step: Ints,  # a key too: the journey's first day, its Markov state, then the next channel
    slots: Ints,
    sums: Ints,
) -> None:
    for entry in range(len(entries)):
        for column in range(_LIMB):
            key[column] = entries[entry, column]
        _add(slots, sums, key, entries[entry, _LIMB], np.int64(1))  # type: ignore[arg-type]
    credit = 0
    for journey in range(len(journeys)):
        sign = places[journey, 2] * (-1 if journeys[journey, STAGE] == OLD else 1)
        status, part = journeys[journey, STATUS], places[journey, 1] << _SCOPE
        first, first_touch = journeys[journey, START], journeys[journey, FIRST_TOUCH]
        stop = journeys[journey, STOP] - (status == CONVERTED)
        key[_GROUP] = step[_GROUP] = places[journey, 0]
        key[_NAME + 2], step[_KIND], step[_DAY] = 0, part + _STEPS, days[first_touch]
        for column in range(_NAME, _NAME + order + 1):
            step[column] = _NOTHING
        for row in range(first, stop):
            # What the old and the new version have in common would cancel out.
            label, differs = rows[row, LABEL], row >= first + journeys[journey, COMMON]
            if differs:
                key[_DAY], key[_NAME], key[_NAME + 1] = (
                    days[row],
                    labels[label, 0],
                    labels[label, 1],
                )
                key[_KIND] = part + _TOUCHES
                _add(slots, sums, key, np.int64(marks[row] & COUNTS), sign)  # type: ignore[arg-type]
                key[_KIND] = _SPEND
                _add(slots, sums, key, rows[row, AMOUNT], 0 if part else sign)
                if rows[row, AMOUNT] and not marks[row] & COUNTS:
                    key[_KIND] = part + _ABSORBED
                    _add(slots, sums, key, np.int64(1), sign)  # type: ignore[arg-type]
            if marks[row] & IS_SHOWN:
                step[_NAME + order] = labels[label, 0]
                if differs:
                    _add(slots, sums, step, np.int64(1), sign)  # type: ignore[arg-type]
                for column in range(_NAME, _NAME + order):
                    step[column] = step[column + 1]
        key[_KIND], key[_DAY] = part + _JOURNEYS, days[stop if status == CONVERTED else first_touch]
        key[_NAME], key[_NAME + 1] = _STATUSES[status], 0
        _add(slots, sums, key, np.int64(1), sign)  # type: ignore[arg-type]
        if status != CONVERTED or places[journey, 2] < 0:
            continue

        part += _RETURNING if rows[stop, CUSTOMER] == _IS_RETURNING else 0
        value, scheme = rows[stop, VALUE] - rows[stop, REFUNDED], rows[stop, LABEL]
        key[_KIND], key[_NAME] = part + _CONVERTED, _FALSE + (journeys[journey, TOUCHES] > 0)
        _add_pair(slots, sums, key, sign, value)
        credit += 1
        if not journeys[journey, CREDITED]:
            continue
        # A conversion with no touch of its own counts as unattributed, less what it shares out.
        own = sign if journeys[journey, TOUCHES] else 0
        step[_KIND], step[_NAME + order] = part + _EXITS, 0
        _add_pair(slots, sums, step, own, value)
        key[_KIND], key[_NAME] = part + _WITH_EFFECTS, 0
        _add(slots, sums, key, labels[scheme, 2], sign)
        for model in range(labels[scheme, 0], labels[scheme, 0] + labels[scheme, 1]):
            key[_KIND] = part + _SCORED
            key[_NAME], key[_NAME + 1], key[_NAME + 2] = models[model, 0], 0, 0
            _add_pair(slots, sums, key, own, value)
            key[_KIND], key[_NAME + 2] = part + _CREDIT, models[model, 0]
            for row in range(journeys[journey, FIRST_CREDITED], stop + 1):
                share = credits[credit]
                if row == stop:
                    share -= 0 if own else WHOLE
                    key[_NAME], key[_NAME + 1] = models[model, 1], _NOTHING
                elif marks[row] & IS_SHOWN:
                    key[_NAME], key[_NAME + 1] = (
                        labels[rows[row, LABEL], 0],
                        labels[rows[row, LABEL], 1],
                    )
                else:
                    continue
                _add_pair(slots, sums, key, sign * share, value)
                if share and days[row] != days[stop] and rows[stop, CUSTOMER]:
                    key[_KIND], key[_DAY] = key[_KIND] + _TO_TOUCH_DAY, days[row]
                    _add_pair(slots, sums, key, sign * share, value)
                    key[_DAY] = days[stop]
                    _add_pair(slots, sums, key, -sign * share, value)
                    key[_KIND] -= _TO_TOUCH_DAY
                credit += 1
