"""A cache for the engine's inner loops, where a hit must cost no more than a dict's."""

from collections.abc import Callable
from typing import TypeVar

Asked = TypeVar("Asked")
Found = TypeVar("Found")


class Memo(dict[Asked, Found]):
    """`memo[key]` is `find(key)`. It forgets all once its keys weigh more than `limit`.

    Give it no method of its owner: commands seldom collect cycles.
    """

    __slots__ = ("_find", "_limit", "_weigh", "_weight")

    def __init__(
        self,
        find: Callable[[Asked], Found],
        limit: int,
        weigh: Callable[[Asked], int] = lambda _: 1,
    ) -> None:
        self._find, self._limit, self._weigh, self._weight = find, limit, weigh, 0

    def __missing__(self, key: Asked) -> Found:
        if self._weight > self._limit:
            self.clear()
            self._weight = 0
        found = self[key] = self._find(key)
        self._weight += self._weigh(key)
        return found
