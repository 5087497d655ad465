"""Rows as bytes.

A block holds the first byte of a column for every row, then the second, and so on. These planes
zip far better than rows do, and those that are all 0 are left out.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import numpy as np
import zstandard
from numpy.typing import NDArray

from touchline.streamer.columns.rows import FIRST_NAME, Rows

_CODE_BYTES, _LIMB_BYTES = 4, 8

_Planes = NDArray[np.uint8]


class _Block(msgspec.Struct, array_like=True, gc=False):
    length: int
    key_planes: bytes  # which are there
    limb_planes: bytes
    zipped: bytes


_decode = msgspec.msgpack.Decoder(_Block).decode


def pack(rows: Rows, spans: Iterable[slice]) -> Iterator[bytes]:
    """A block for each span of the rows."""
    (key_planes, of_keys), (limb_planes, of_limbs) = _planes(rows.keys), _planes(rows.limbs)
    planes, zipper = np.vstack([of_keys, of_limbs]), zstandard.ZstdCompressor(level=1)
    for span in spans:
        part = planes[:, span]
        block = _Block(part.shape[1], key_planes, limb_planes, zipper.compress(part.tobytes()))
        yield msgspec.msgpack.encode(block)


def unpack(packed: Iterable[bytes]) -> Rows:
    """The rows of all the blocks, end to end."""
    blocks, unzipper = list(map(_decode, packed)), zstandard.ZstdDecompressor()
    length, at = sum(block.length for block in blocks), 0
    keys = _room([block.key_planes for block in blocks], length, _CODE_BYTES, FIRST_NAME)
    limbs = _room([block.limb_planes for block in blocks], length, _LIMB_BYTES, 1)
    for block in blocks:
        split, span = len(block.key_planes), slice(at, at := at + block.length)
        planes = np.frombuffer(unzipper.decompress(block.zipped), np.uint8)
        planes = planes.reshape(split + len(block.limb_planes), block.length)
        keys[list(block.key_planes), span] = planes[:split]
        limbs[list(block.limb_planes), span] = planes[split:]
    return Rows(_columns(keys, _CODE_BYTES), _columns(limbs, _LIMB_BYTES))


def _planes(columns: NDArray[Any]) -> tuple[bytes, _Planes]:
    size = columns.itemsize
    used = np.flatnonzero(np.bitwise_or.reduce(columns, axis=1).view(np.uint8))
    cells = columns.view(np.uint8).reshape(*columns.shape, size)
    return bytes(used.tolist()), cells[used // size, :, used % size]


def _room(used: list[bytes], length: int, size: int, least: int) -> _Planes:
    columns = max(max(b"".join(used), default=0) // size + 1, least)
    return np.zeros((columns * size, length), np.uint8)


def _columns(planes: _Planes, size: int) -> NDArray[Any]:
    cells = np.zeros((len(planes) // size, planes.shape[1], size), np.uint8)
    for at in np.flatnonzero(planes.max(axis=1, initial=0)).tolist():
        cells[at // size, :, at % size] = planes[at]
    return cells.view(f"<i{size}")[:, :, 0]
