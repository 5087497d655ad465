"""Users as they are stored. Redis's memory goes mostly to these, so few bytes are spent.

A number takes a byte for each seven bits. A text is its shape as a number, then its bytes. An
amount is a number without up to three pairs of final zeros, which it counts in its lowest bits.

    user:   FORMAT, rows, PLAIN_FROM, rare state, id, then each row
    row:    flags, time since the row before, label × 2 (+ 1 if the id is a UUID, which then has no
            shape), id, then what the flags name
    credit: for each number, 0 if it is 0, 1 if it repeats the last one that was not, else it + 1

A conversion ends with its priority × 4 + its customer, its value, its refunds and its credit.
Features may say who a user is, so they are in no shared list: they are left out where they are
those of the touch before.
"""

from collections.abc import Sequence

import numpy as np

from touchline.models.errors import TouchlineError
from touchline.models.journeys import Ints
from touchline.streamer.columnar.compiling import helper, kernel
from touchline.streamer.columnar.events import (
    AMOUNT,
    CREDIT,
    CUSTOMER,
    FEATURES,
    ID,
    KIND,
    LABEL,
    PRIORITY,
    REFUNDED,
    TIME,
    VALUE,
    WIDTH,
    EventTable,
)
from touchline.streamer.columnar.texts import SHAPE, UUID_SHAPE, Bytes, Heap, is_same_text, size_of
from touchline.streamer.columnar.users import (
    NEW_START,
    NEW_STOP,
    OLD_START,
    OLD_STOP,
    PLAIN_FROM,
    RARE,
    USER_ID,
)
from touchline.streamer.events.event import CLICK, CONVERSION, WHOLE

FORMAT = 2
# The flags' lowest two bits are the kind. The highest four are for the texts from FEATURES on.
_HAS_AMOUNT, _HAS_MICROSECONDS, _FIRST_TEXT = 4, 8, 16
_WITH_PRIORITY = 3  # in place of a kind: a click whose priority follows its id
# Shapes that no text has. They stand for the id of the row before, and for its text of this column.
_AS_LAST_ID, _AS_LAST = 3, 7
_NUMBER_BYTES = 9
_MOST_FIXED_BYTES = 16 * _NUMBER_BYTES  # of a row or a user, beside the bytes of their texts


def unpack_users(table: EventTable, stored: Sequence[bytes], users: Ints) -> None:
    """Add their rows, with labels as they are stored, and fill in `users`. b"" is a new user."""
    sizes = np.fromiter(map(len, stored), np.int64, len(stored))
    extents = np.empty((len(stored), 2), np.int64)
    extents[:, 1] = table.heap.append(b"".join(stored)) + sizes.cumsum()
    extents[:, 0] = extents[:, 1] - sizes
    if (count := _unpack_heads(table.heap.bytes, extents, table.used, users)) >= 0:
        table.take_rows(count)
    if count < 0 or not _unpack_rows(table.heap.bytes, extents, users, table.rows):
        raise TouchlineError(
            "a user's stored state is damaged; restore Redis from a backup, or rebuild"
        )


def pack_users(
    table: EventTable, users: Ints, counts: Ints, chosen: Ints, labels: Ints
) -> list[bytes]:
    """Each user with their count of the chosen rows."""
    ends, room = np.empty(len(users), np.int64), 64 * (len(chosen) + len(users)) + 1024
    given = table.rows, table.heap.bytes, users, counts, chosen, labels
    while (size := _pack_users(*given, packed := np.empty(room, np.uint8), ends)) < 0:
        room *= 4
    content, cuts = packed[:size].tobytes(), ends.tolist()
    return [content[start:end] for start, end in zip([0, *cuts], cuts, strict=False)]


def pack_credits(heap: Heap, numbers: Ints, counts: Ints) -> Ints:
    """A text for each count of the numbers, none of which is negative."""
    start, texts = heap.reserve(_NUMBER_BYTES * len(numbers)), counts.copy()
    _pack_credits(heap.bytes, start, numbers, texts)
    return texts


def unpack_credits(heap: Heap, texts: Ints) -> Ints:
    """Their numbers, end to end."""
    numbers = np.empty(size_of(texts).sum(), np.int64)  # type: ignore[arg-type, attr-defined]
    return numbers[: _unpack_credits(heap.bytes, np.ascontiguousarray(texts), numbers)]


@helper
def _write(packed: Bytes, at: int, number: int) -> int:
    while number >= 128:
        packed[at] = number & 127 | 128
        at, number = at + 1, number >> 7
    packed[at] = number
    return at + 1


@helper
def _read(heap: Bytes, at: int) -> tuple[int, int]:
    """Compiled code checks no index, so this must not pass the heap's end on damaged state."""
    number = shift = 0
    while at < len(heap) and shift < 7 * _NUMBER_BYTES:
        number |= (heap[at] & 127) << shift
        at, shift = at + 1, shift + 7
        if heap[at - 1] < 128:
            break
    return number, at


@helper
def _write_amount(packed: Bytes, at: int, amount: int) -> int:
    pairs = 0
    while pairs < 3 and amount % 100 == 0:
        amount, pairs = amount // 100, pairs + 1
    return _write(packed, at, amount << 2 | pairs)


@helper
def _read_amount(heap: Bytes, at: int) -> tuple[int, int]:
    number, at = _read(heap, at)
    amount = number >> 2
    for _ in range(number & 3):
        amount *= 100
    return amount, at


@helper
def _write_text(packed: Bytes, at: int, heap: Bytes, text: int) -> int:
    return _write_bytes(packed, _write(packed, at, text & SHAPE), heap, text)


@helper
def _write_bytes(packed: Bytes, at: int, heap: Bytes, text: int) -> int:
    for byte in range(size_of(text)):
        packed[at + byte] = heap[(text >> 32) + byte]
    return at + size_of(text)


@helper
def _read_text(heap: Bytes, at: int) -> tuple[int, int]:
    shape, at = _read(heap, at)
    return at << 32 | shape & SHAPE if shape else 0, at + (shape >> 2)


@kernel
def _unpack_heads(heap: Bytes, extents: Ints, first: int, users: Ints) -> int:
    """Returns the number of rows, or -1 for damage. Each extent then starts at its rows."""
    row = first
    for user in range(len(users)):
        count, at = 0, extents[user, 0]
        if at < extents[user, 1]:
            count, at = _read(heap, at + 1)
            if heap[extents[user, 0]] != FORMAT or count > extents[user, 1] - at:
                return -1
            users[user, PLAIN_FROM], at = _read(heap, at)
            users[user, RARE], at = _read_text(heap, at)
            users[user, USER_ID], at = _read_text(heap, at)
        users[user, OLD_START] = users[user, NEW_START] = row
        users[user, OLD_STOP] = users[user, NEW_STOP] = row + count
        extents[user, 0], row = at, row + count
    return row - first


@kernel
def _unpack_rows(heap: Bytes, extents: Ints, users: Ints, rows: Ints) -> bool:
    """Returns False for damage."""
    for user in range(len(users)):
        at, time, features = extents[user, 0], 0, 0
        for row in range(users[user, OLD_START], users[user, OLD_STOP]):
            if at >= extents[user, 1]:
                return False
            for column in range(WIDTH):
                rows[row, column] = 0
            flags = heap[at]
            gap, at = _read(heap, at + 1)
            time += gap if flags & _HAS_MICROSECONDS else gap * 1000
            rows[row, TIME], rows[row, KIND] = time, flags & 3
            label, at = _read(heap, at)
            rows[row, LABEL] = label >> 1
            if label & 1:
                rows[row, ID], at = at << 32 | UUID_SHAPE, at + (UUID_SHAPE >> 2)
            else:
                rows[row, ID], at = _read_text(heap, at)
            if flags & 3 == _WITH_PRIORITY:
                rows[row, KIND] = CLICK
                rows[row, PRIORITY], at = _read(heap, at)
            if flags & _HAS_AMOUNT:
                rows[row, AMOUNT], at = _read_amount(heap, at)
            for column in range(FEATURES, VALUE):
                if flags & _FIRST_TEXT << column - FEATURES:
                    text, at = _read_text(heap, at)
                    if text & 3 == 3:
                        at -= size_of(text)
                        text = rows[row - 1, ID if text & SHAPE == _AS_LAST_ID else column]
                    rows[row, column] = text
            if flags & 3 == CONVERSION:
                number, at = _read(heap, at)
                rows[row, PRIORITY], rows[row, CUSTOMER] = number >> 2, number & 3
                rows[row, VALUE], at = _read_amount(heap, at)
                rows[row, REFUNDED], at = _read_amount(heap, at)
                rows[row, CREDIT], at = _read_text(heap, at)
            elif flags & _FIRST_TEXT:
                features = rows[row, FEATURES]
            else:
                rows[row, FEATURES] = features
        if at != extents[user, 1]:
            return False
    return True


@kernel
def _pack_users(
    rows: Ints,
    heap: Bytes,
    users: Ints,
    counts: Ints,
    chosen: Ints,
    labels: Ints,
    packed: Bytes,
    ends: Ints,
) -> int:
    """Returns the bytes written, or -1 if there is too little room."""
    at = first = 0
    for user in range(len(users)):
        rare, user_id = users[user, RARE], users[user, USER_ID]
        if at + _MOST_FIXED_BYTES + size_of(rare) + size_of(user_id) > len(packed):
            return -1
        packed[at] = FORMAT
        at = _write(packed, _write(packed, at + 1, counts[user]), users[user, PLAIN_FROM])
        at = _write_text(packed, _write_text(packed, at, heap, rare), heap, user_id)
        time = features = 0
        for index in range(first, first + counts[user]):
            row = chosen[index]
            gap, flags, size = rows[row, TIME] - time, rows[row, KIND], size_of(rows[row, CREDIT])
            for column in range(ID, VALUE):
                size += size_of(rows[row, column])
                if column > FEATURES and rows[row, column]:
                    flags |= _FIRST_TEXT << column - FEATURES
            if at + _MOST_FIXED_BYTES + size > len(packed):
                return -1
            if flags & 3 != CONVERSION and not is_same_text(heap, rows[row, FEATURES], features):
                flags, features = flags | _FIRST_TEXT, rows[row, FEATURES]
            flags |= (_HAS_MICROSECONDS if gap % 1000 else 0) | (
                _HAS_AMOUNT if rows[row, AMOUNT] else 0
            )
            flags |= _WITH_PRIORITY if rows[row, PRIORITY] and flags & 3 == CLICK else 0
            packed[at], time = flags, rows[row, TIME]
            at = _write(packed, at + 1, gap if gap % 1000 else gap // 1000)
            is_uuid = rows[row, ID] & SHAPE == UUID_SHAPE
            at = _write(packed, at, labels[index] << 1 | is_uuid)
            at = at if is_uuid else _write(packed, at, rows[row, ID] & SHAPE)
            at = _write_bytes(packed, at, heap, rows[row, ID])
            if flags & 3 == _WITH_PRIORITY:
                at = _write(packed, at, rows[row, PRIORITY])
            if flags & _HAS_AMOUNT:
                at = _write_amount(packed, at, rows[row, AMOUNT])
            for column in range(FEATURES, VALUE):
                if not flags & _FIRST_TEXT << column - FEATURES:
                    continue
                text, last = rows[row, column], chosen[index - 1]
                if index > first and is_same_text(heap, text, rows[last, ID]):
                    packed[at], at = _AS_LAST_ID, at + 1
                elif index > first and is_same_text(heap, text, rows[last, column]):
                    packed[at], at = _AS_LAST, at + 1
                else:
                    at = _write_text(packed, at, heap, text)
            if flags & 3 == CONVERSION:
                at = _write(packed, at, rows[row, PRIORITY] << 2 | rows[row, CUSTOMER])
                at = _write_amount(packed, at, rows[row, VALUE])
                at = _write_amount(packed, at, rows[row, REFUNDED])
                at = _write_text(packed, at, heap, rows[row, CREDIT])
        ends[user], first = at, first + counts[user]
    return at


@kernel
def _pack_credits(heap: Bytes, at: int, numbers: Ints, texts: Ints) -> None:
    first = 0
    for index in range(len(texts)):
        start, last = at, WHOLE
        for place in range(first, first + texts[index]):
            number = numbers[place]
            at = _write(heap, at, 0 if not number else 1 if number == last else number + 1)
            last = number if number else last
        first, texts[index] = first + texts[index], start << 32 | (at - start) << 2


@kernel
def _unpack_credits(heap: Bytes, texts: Ints, numbers: Ints) -> int:
    count = 0
    for text in texts:
        at, last = text >> 32, WHOLE
        while at < (text >> 32) + size_of(text):
            number, at = _read(heap, at)
            last = number - 1 if number > 1 else last
            numbers[count], count = last if number else 0, count + 1
    return count
