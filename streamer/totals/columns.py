"""Totals of any number of partitions, kind by kind, as summaries read them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from touchline.streamer.events.decoded import Codes
from touchline.streamer.totals import keys
from touchline.streamer.totals.keys import EVENTS, REJECTS, Key, Totals
from touchline.streamer.totals.rows import DAY, FIRST_NAME, KIND, Rows

Customer = Literal["new", "returning"]
CUSTOMER_KINDS: tuple[Customer, ...] = "new", "returning"


@dataclass(frozen=True)
class Columns:
    names: list[Any]  # by code
    kinds: dict[str, Rows]

    @classmethod
    def of(cls, totals: Mapping[Key, int]) -> Self:
        codes = Codes()
        return cls.joined([(Rows.of(totals, totals.values(), codes).by_kind(), codes)])

    @classmethod
    def joined(cls, sources: Iterable[tuple[Iterable[Rows], Codes]]) -> Self:
        """Combine sources that each have their own codes, and give one kind's rows at a time."""
        shared, parts = Codes(), defaultdict(list)
        for of_kinds, codes in sources:
            recoded = shared.of(codes.names)
            for rows in of_kinds:
                for names in rows.keys[FIRST_NAME:]:
                    names[:] = recoded.take(names)
                parts[codes.names[rows.keys[KIND, 0]]].append(rows)
        return cls(shared.names, {kind: Rows.joined(parts.pop(kind)) for kind in list(parts)})

    def select(
        self,
        conversion: str | None = None,
        customers: Customer | None = None,
        on_touch_day: bool = False,
    ) -> Self:
        """Totals as they are stored, put together for one name. None is the default name."""
        parts = defaultdict(list)
        for stored, rows in self.kinds.items():
            kind, flags, name = keys.parts_in(stored)
            if kind not in keys.OF_CONVERSIONS:
                is_wanted = name is None or (bool(conversion) and name in ("", conversion))
            else:
                of_customers = "returning" if flags & keys.RETURNING else "new"
                is_wanted = name == conversion and customers in (None, of_customers)
                is_wanted &= on_touch_day or not flags & keys.TO_TOUCH_DAY
            if is_wanted:
                parts[kind].append(rows)
        kinds = {kind: Rows.joined(own) if own[1:] else own[0] for kind, own in parts.items()}
        return replace(self, kinds=kinds)

    def other_conversions(self) -> list[str]:
        """The names, beside the default, of which there has been a conversion."""
        return sorted({name for stored in self.kinds if (name := keys.parts_in(stored)[2])})

    def only(self, *of_kinds: str) -> Self:
        kept = {k: rows for k, rows in self.kinds.items() if keys.parts_in(k)[0] in of_kinds}
        return replace(self, kinds=kept)

    def within(self, days: range) -> Self:
        """Keep only these days. The counters of events and rejects have no day, and all stay."""
        kinds = dict(self.kinds)
        for kind in kinds.keys() - {EVENTS, REJECTS}:
            day = kinds[kind].keys[DAY]
            if not (inside := (day >= days.start) & (day < days.stop)).all():
                kinds[kind] = kinds[kind].where(inside)
        return replace(self, kinds=kinds)

    def days(self, *of_kinds: str) -> range:
        """From the first day on which one of these kinds has anything to the last."""
        days = [day for kind in of_kinds for (day,) in self.sums(kind, DAY)]
        return range(min(days), max(days) + 1) if days else range(0)

    def plus(self, totals: Totals) -> Self:
        codes = self._codes()
        more = Rows.of(totals, totals.values(), codes).by_kind()
        return replace(self, names=codes.names).plus_rows(
            {codes.names[rows.keys[KIND, 0]]: rows for rows in more}
        )

    def plus_rows(self, more: Mapping[str, Rows]) -> Self:
        joined = {kind: Rows.joined([self.rows(kind), rows]) for kind, rows in more.items()}
        return replace(self, kinds=self.kinds | joined)

    def naming(self, *names: object) -> Self:
        """With a code for each of these too. The other codes stay."""
        (codes := self._codes()).of(names)
        return replace(self, names=codes.names)

    def rekeyed(self, of_kinds: Iterable[str], place: int, new: Callable[[Any], Any]) -> Self:
        """`new` is given a kind's keys, and returns what they are to hold at `place`."""
        kinds = dict(self.kinds)
        for kind in kinds.keys() & of_kinds:
            changed = kinds[kind].keys.copy()
            changed[place] = new(changed)
            kinds[kind] = Rows(changed, kinds[kind].limbs)
        return replace(self, kinds=kinds)

    def _codes(self) -> Codes:
        (codes := Codes()).of(self.names)
        return codes

    def code_of(self, name: object) -> int:
        """-1 if no key holds the name."""
        return self.names.index(name) if name in self.names else -1

    def rows(self, kind: str, width: int = FIRST_NAME) -> Rows:
        """If there are none, their keys still have `width` columns."""
        nothing = Rows(np.zeros((width, 0), np.int32), np.zeros((1, 0), np.int64))
        return self.kinds.get(kind) or nothing

    def sums(self, kind: str, *places: int) -> dict[Key, int]:
        """Sum one kind, grouped by the parts of its keys at `places`. Sums of 0 are left out."""
        if kind not in self.kinds:
            return {}
        rows = self.kinds[kind].summed(places)
        parts = (self._named(at, rows.keys[at].tolist()) for at in places)
        return dict(zip(zip(*parts, strict=True), rows.amounts(), strict=True))

    def without_days(self, kind: str) -> Rows:
        """Sum one kind over all days, leaving its names as codes."""
        rows = self.rows(kind)
        return rows.summed(range(FIRST_NAME, len(rows.keys)))

    def _named(self, place: int, codes: list[int]) -> Sequence[Any]:
        return codes if place == DAY else list(map(self.names.__getitem__, codes))
