"""Texts in one buffer, the heap. A text is a number that says where it is, and 0 if it is empty.

An id in lower-case hex, or a UUID, is packed to half its length. A text has only one form, so two
are equal if their bytes are.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from touchline.models.journeys import Ints
from touchline.streamer.columnar.compiling import helper, kernel
from touchline.streamer.events.decoded import utf8_of

Bytes = NDArray[np.uint8]

# A text is its start << 32 | its size << 2 | its form. The low half is its shape.
SHAPE = 2**32 - 1
_PLAIN, _HEX, _UUID = range(3)
UUID_SHAPE = 16 << 2 | _UUID
_UUID_LENGTH, _DASH, _END = 36, ord("-"), 0xFF  # UTF-8 never has that last byte
_LETTERS = np.frombuffer(b"0123456789abcdef", np.uint8).copy()
_DIGITS = np.full(256, 16, np.uint8)
_DIGITS[_LETTERS] = np.arange(16)


class Heap:
    def __init__(self) -> None:
        self.bytes, self._used = np.empty(4096, np.uint8), 0

    def __getstate__(self) -> dict[str, Any]:
        return {"bytes": self.bytes[: self._used], "_used": self._used}

    def reserve(self, size: int) -> int:
        """Returns where the new room starts. `bytes` may be another array afterwards."""
        start, self._used = self._used, self._used + size
        if self._used > len(self.bytes):
            old, self.bytes = self.bytes, np.empty(4 * self._used, np.uint8)
            self.bytes[:start] = old[:start]
        return start

    def append(self, content: bytes) -> int:
        start = self.reserve(len(content))
        self.bytes.data[start : self._used] = content
        return start

    def add(self, strings: Sequence[str]) -> Ints:
        content, texts = utf8_of(strings)
        start = self.append(content)
        _pack(self.bytes, start, texts)
        return texts

    def add_binary(self, contents: Sequence[bytes]) -> Ints:
        sizes = np.fromiter(map(len, contents), np.int64, len(contents))
        starts = sizes.cumsum() + (self.append(b"".join(contents)) - sizes)
        texts: Ints = (starts << 32 | sizes << 2) * (sizes > 0)
        return texts

    def strings(self, texts: Ints) -> list[str]:
        texts = np.ascontiguousarray(texts)
        spelled = np.empty(int((texts & SHAPE).sum()) + len(texts), np.uint8)
        size = _spell(self.bytes, texts, spelled)
        return list(map(bytes.decode, spelled[:size].tobytes().split(b"\xff")[:-1]))

    def binary(self, text: int) -> bytes:
        return self.bytes.data[text >> 32 : (text >> 32) + size_of(text)].tobytes()


@helper
def size_of(text: int) -> int:
    return (text & SHAPE) >> 2


@helper
def is_same_text(heap: Bytes, one: int, other: int) -> bool:
    if one == other:
        return True
    if (one ^ other) & SHAPE:
        return False
    for at in range(size_of(one)):  # noqa: SIM110
        if heap[(one >> 32) + at] != heap[(other >> 32) + at]:
            return False
    return True


@helper
def sorts_before(heap: Bytes, one: int, other: int) -> bool:
    """As Python orders the strings."""
    at = 0
    while _letter(heap, one, at) == _letter(heap, other, at) >= 0:
        at += 1
    return _letter(heap, one, at) < _letter(heap, other, at)


@helper
def empty_slots(slots: Ints, texts: int) -> int:
    """Begin a hash table of (text, value) rows for so many texts. Returns the mask to look with."""
    size = 4
    while size < 2 * texts:
        size *= 2
    for slot in range(size):
        slots[slot, 0] = 0
    return size - 1


@helper
def slot_of(heap: Bytes, slots: Ints, mask: int, text: int) -> int:
    """The slot that holds a text, or else the empty one where it belongs."""
    hashed = 0
    for at in range(text >> 32, (text >> 32) + size_of(text)):
        hashed = (hashed ^ heap[at]) * 0x100000001B3
    slot = (hashed ^ hashed >> 32) & mask
    while slots[slot, 0] and not is_same_text(heap, slots[slot, 0], text):
        slot = (slot + 1) & mask
    return slot


def room_for_slots(texts: int) -> Ints:
    return np.empty((4 * texts + 4, 2), np.int64)


@helper
def _letter(heap: Bytes, text: int, at: int) -> int:
    """A byte of the text as it was written, or -1 past its end."""
    start, size, form = text >> 32, size_of(text), text & 3
    if form == _PLAIN:
        return np.int64(heap[start + at]) if at < size else -1  # type: ignore[return-value]
    if form == _UUID:
        if _is_dash(at):
            return _DASH
        at -= (at > 8) + (at > 13) + (at > 18) + (at > 23)
    if at >= 2 * size:
        return -1
    return np.int64(_LETTERS[heap[start + (at >> 1)] >> (0 if at & 1 else 4) & 15])  # type: ignore[return-value]


@helper
def _is_dash(at: int) -> bool:
    return at == 8 or at == 13 or at == 18 or at == 23


@kernel
def _pack(heap: Bytes, start: int, texts: Ints) -> None:
    """Turn the sizes of strings that lie end to end into texts, packing them where they lie."""
    for index in range(len(texts)):
        length, digits, dashes = texts[index], 0, 0
        for at in range(length):
            if _DIGITS[heap[start + at]] < 16:
                digits += 1
            elif heap[start + at] == _DASH and _is_dash(at):
                dashes += 1
            else:
                break
        shape = length << 2
        if (digits == length and length & 1 == 0) or (
            length == _UUID_LENGTH and dashes == 4 and digits == 32
        ):
            shape, at = digits << 1 | (_UUID if dashes else _HEX), start
            for to in range(start, start + (digits >> 1)):
                at += heap[at] == _DASH
                heap[to] = _DIGITS[heap[at]] << 4 | _DIGITS[heap[at + 1]]
                at += 2
        texts[index] = start << 32 | shape if length else 0
        start += length


@kernel
def _spell(heap: Bytes, texts: Ints, spelled: Bytes) -> int:
    size = 0
    for text in texts:
        at, letter = 0, 0
        while letter >= 0:
            letter = _letter(heap, text, at)
            spelled[size] = letter if letter >= 0 else _END
            at, size = at + 1, size + 1
    return size
