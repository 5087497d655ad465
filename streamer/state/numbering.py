"""A partition's own numbers for names. Each commit appends the new names to a log."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from touchline.streamer.events.decoded import Codes
from touchline.streamer.stores.base import Write

_Numbers = NDArray[np.int32]


class Numbering:
    """Translates between the stored numbers and an engine's codes."""

    def __init__(
        self, log: str, names: list[Any], saved: int, encode: Callable[[Any], bytes]
    ) -> None:
        """`names` are in the order of their numbers. The log has the first `saved` of them."""
        self.names, self._log, self._saved, self._encode = names, log, saved, encode
        self._codes: Codes | None = None
        self._to_code = self._to_number = np.zeros(0, np.int32)

    def codes_of(self, numbers: NDArray[Any], codes: Codes) -> _Numbers:
        self._follow(codes)
        return self._to_code.take(numbers)

    def numbers_of(self, given: NDArray[Any], codes: Codes) -> _Numbers:
        self._follow(codes)
        numbers = self._to_number.take(given)
        if numbers.min(initial=0) >= 0:
            return numbers
        new = np.unique(given[numbers < 0])
        self._to_number[new] = np.arange(len(new)) + len(self.names)
        self._to_code = np.concatenate([self._to_code, new], dtype=np.int32)
        self.names += [codes.names[code] for code in new.tolist()]
        return self._to_number.take(given)

    def save(self, write: Write) -> None:
        if self._saved < len(self.names):
            write.appends[self._log] = self._encode(self.names[self._saved :])
            self._saved = len(self.names)

    def _follow(self, codes: Codes) -> None:
        if codes is not self._codes:
            self._codes, self._to_code = codes, codes.of(self.names)
        elif len(codes) <= len(self._to_number):
            return
        self._to_number = np.full(2 * len(codes), -1, np.int32)
        self._to_number[self._to_code] = np.arange(len(self._to_code))
