"""Cutting paths at a separator. Each distinct piece is kept once, so rules look at few texts."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, Self

import numpy as np
import polars as pl

from touchline.models.journeys import Categories, Ints

_ROWS_AT_ONCE = 16_000  # their text stays in the processor's cache
_MANY_ROWS = 400_000  # fewer do not repay importing Arrow
_MOST_BYTES = 2**24  # of one part, if it is to be cut in place

_Part = tuple[Any, Any, pl.Series]  # each path's length, each piece's code, and each code's text


@dataclass(frozen=True)
class Pieces:
    """What stands between the separators, trimmed and in order. An empty piece may be left out."""

    lengths: Ints
    text: Categories

    @classmethod
    def cut(cls, paths: pl.Series, separator: str) -> Self:
        slices = [paths.slice(at, _ROWS_AT_ONCE) for at in range(0, len(paths), _ROWS_AT_ONCE)]
        is_quick = len(paths) >= _MANY_ROWS and len(separator.encode()) == 1
        cut_some = partial(_in_place if is_quick else _split, separator=separator)
        with ThreadPoolExecutor(pl.thread_pool_size()) as threads:
            parts = list(threads.map(cut_some, slices))
        return cls._joined(parts, separator)

    @classmethod
    def of(cls, lists: pl.Series) -> Self:
        """From lists of at least one text each."""
        return cls._joined([_listed(lists)], "")

    @classmethod
    def _joined(cls, parts: list[_Part], separator: str) -> Self:
        lengths, codes, texts = zip(*parts, strict=True)
        trimmed = pl.concat(texts).str.strip_prefix(separator).str.strip_chars()
        names = trimmed.unique().sort()
        numbers = names.search_sorted(trimmed).to_numpy()
        renumbered = np.split(numbers.astype(np.int32), np.cumsum(list(map(len, texts)))[:-1])
        joined = np.empty(sum(map(len, codes)), np.int32)
        places = np.split(joined, np.cumsum(list(map(len, codes)))[:-1])
        for new, old, place in zip(renumbered, codes, places, strict=True):
            new.take(old, out=place, mode="clip")  # the default mode writes to a copy first
        return cls(np.concatenate(lengths, dtype=np.int64), Categories(joined, names.to_list()))


def _split(paths: pl.Series, separator: str) -> _Part:
    return _listed(paths.str.split(separator))


def _listed(lists: pl.Series) -> _Part:
    known = pl.Categories.random()
    coded = lists.explode().cast(pl.Categorical(known))
    return lists.list.len().to_numpy(), coded.to_physical().to_numpy(), known.to_series()


def _in_place(paths: pl.Series, separator: str) -> _Part:
    """Copies no piece: the paths' bytes are read again, with an offset at each separator too."""
    import pyarrow as pa

    whole = paths.to_arrow(compat_level=pl.CompatLevel.oldest())
    _, offsets, data = whole.buffers()
    starts = np.frombuffer(offsets, np.int64, len(whole) + 1, 8 * whole.offset)
    if starts[-1] >= _MOST_BYTES:
        return _split(paths, separator)
    marks = np.zeros(starts[-1] + 1, np.bool_)
    marks[starts] = True
    is_start = pl.Series(marks)
    np.equal(np.frombuffer(data, np.uint8, starts[-1]), ord(separator), out=marks[:-1])
    is_cut = pl.Series(marks) | is_start
    cuts, lengths = _where(is_cut), np.zeros(len(whole), np.int32)
    lengths[np.diff(starts) > 0] = np.diff(_where(is_start.filter(is_cut)))
    pieces = pa.Array.from_buffers(pa.string(), len(cuts) - 1, [None, pa.py_buffer(cuts), data])
    coded = pieces.dictionary_encode()
    codes = coded.indices.to_numpy().astype(np.min_scalar_type(len(coded.dictionary)))
    return lengths, codes, pl.Series(coded.dictionary)


def _where(chosen: pl.Series) -> Any:
    """Four times as fast as numpy's `flatnonzero`."""
    return _range(max(len(chosen).bit_length(), 20)).head(len(chosen)).filter(chosen).to_numpy()


@lru_cache(maxsize=2)
def _range(bits: int) -> pl.Series:
    return pl.int_range(2**bits, dtype=pl.Int32, eager=True)
