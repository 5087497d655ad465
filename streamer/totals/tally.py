"""Totals that are added up in memory, as a replay's are."""

from touchline.streamer.events.decoded import Codes
from touchline.streamer.totals.columns import Columns
from touchline.streamer.totals.rows import Rows

_FEW_ROWS = 200_000


class Tally:
    def __init__(self) -> None:
        self._codes = Codes()
        self._parts = [Rows.of([], [], self._codes)]
        self._waiting = 0

    def add(self, rows: Rows, codes: Codes) -> None:
        self._parts.append(rows.recoded(self._codes.of(codes.names).take))
        self._waiting += len(rows)
        if self._waiting > max(_FEW_ROWS, len(self._parts[0])):
            self._summed()

    def add_all(self, other: Tally) -> None:
        self.add(Rows.joined(other._parts), other._codes)

    def columns(self) -> Columns:
        return Columns.joined([(self._summed().by_kind(), self._codes)])

    def _summed(self) -> Rows:
        rows = Rows.joined(self._parts)
        self._parts, self._waiting = [rows.summed(range(len(rows.keys)))], 0
        return self._parts[0]
