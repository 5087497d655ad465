"""Compressing rows of totals into the blocks that are stored.

A block holds the first byte of a column for every row, then the second, and so on. These planes
zip far better than rows do, and those that are all 0 are left out.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import msgspec
import numpy as np
import zstandard
from numpy.typing import NDArray

from touchline.streamer.totals.rows import FIRST_NAME, Rows, runs_of

_CODE_BYTES, _LIMB_BYTES = 4, 8
_FIRST_OF_LIMBS = 64  # planes are numbered: those of keys from 0, and those of limbs from here

_Planes = NDArray[np.uint8]


class _Block(msgspec.Struct, array_like=True, gc=False):
    length: int
    numbers: bytes  # of the planes that are there
    zipped: bytes


_decode = msgspec.msgpack.Decoder(_Block).decode


def pack(rows: Rows, spans: Iterable[slice]) -> Iterator[bytes]:
    """A block for each span of the rows."""
    (of_keys, keys), (of_limbs, limbs) = _planes(rows.keys), _planes(rows.limbs)
    numbers = bytes([*of_keys, *(_FIRST_OF_LIMBS + number for number in of_limbs)])
    planes, zipper = np.vstack([keys, limbs]), zstandard.ZstdCompressor(level=1)
    for span in spans:
        part = planes[:, span]
        block = _Block(part.shape[1], numbers, zipper.compress(part.tobytes()))
        yield msgspec.msgpack.encode(block)


def unpack(packed: Iterable[bytes]) -> Rows:
    """The rows of all the blocks, end to end."""
    return _rows(*_unzipped(packed))


def unpack_by_kind(packed: Iterable[bytes]) -> Iterator[Rows]:
    """Unpack each kind's rows separately, which is fast since most kinds use few planes."""
    numbers, planes = _unzipped(packed)
    of_kinds = [number for number in numbers if number < _CODE_BYTES]
    pieces = defaultdict(list)
    for kind, span in runs_of(_columns(of_kinds, planes[: len(of_kinds)], _CODE_BYTES, 1)[0]):
        pieces[kind].append(planes[:, span])
    return (_rows(numbers, np.concatenate(each, axis=1)) for each in pieces.values())


def _planes(columns: NDArray[Any]) -> tuple[list[int], _Planes]:
    size = columns.itemsize
    used = np.flatnonzero(np.bitwise_or.reduce(columns, axis=1).view(np.uint8))
    cells = columns.view(np.uint8).reshape(*columns.shape, size)
    return used.tolist(), cells[used // size, :, used % size]


def _unzipped(packed: Iterable[bytes]) -> tuple[list[int], _Planes]:
    blocks, unzip = list(map(_decode, packed)), zstandard.ZstdDecompressor().decompress
    numbers = sorted(set(b"".join({block.numbers for block in blocks})))
    places = cache(lambda of_block: np.searchsorted(numbers, list(of_block)))
    planes, at = np.zeros((len(numbers), sum(block.length for block in blocks)), np.uint8), 0
    for block in blocks:
        cells = np.ndarray((len(block.numbers), block.length), np.uint8, unzip(block.zipped))
        planes[places(block.numbers), at : at + block.length] = cells
        at += block.length
    return numbers, planes


def _rows(numbers: list[int], planes: _Planes) -> Rows:
    of_keys = [number for number in numbers if number < _FIRST_OF_LIMBS]
    of_limbs = [number - _FIRST_OF_LIMBS for number in numbers[len(of_keys) :]]
    return Rows(
        _columns(of_keys, planes[: len(of_keys)], _CODE_BYTES, FIRST_NAME),
        _columns(of_limbs, planes[len(of_keys) :], _LIMB_BYTES, 1),
    )


def _columns(numbers: list[int], planes: _Planes, size: int, least: int) -> NDArray[Any]:
    """Rebuild columns from planes: at least `least`, and up to the last that is not all 0."""
    used = np.flatnonzero(planes.max(axis=1, initial=0)).tolist()
    width = max(numbers[used[-1]] // size + 1 if used else 0, least)
    cells = np.zeros((width, planes.shape[1], size), np.uint8)
    for at in used:
        cells[numbers[at] // size, :, numbers[at] % size] = planes[at]
    return cells.view(f"<i{size}")[:, :, 0]
