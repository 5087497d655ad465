"""Some of a turn's journeys: what the models, the feed and a replay's analyses read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest, xxh3_128_hexdigest

from touchline.models.journeys import Categories, Flags, Floats, Ints, Journeys
from touchline.streamer.columnar import cutting, events, layers
from touchline.streamer.columnar.events import EventTable, spans
from touchline.streamer.columnar.labels import Labels, Scheme
from touchline.streamer.columnar.packing import unpack_credits
from touchline.streamer.columnar.texts import Bytes
from touchline.streamer.columnar.users import (
    LAYER,
    NEW,
    OWNER,
    SCOPE,
    STAGE,
    STOP,
    USER,
    USER_ID,
    USER_WIDTH,
)
from touchline.streamer.events.event import CLICK, MILLIONTHS, WHOLE, unpack_features

# A conversion's credit is 1 + its probability times this, or 0 if it has none. Then, for each
# model of its scheme, come each touch's share of WHOLE and the share that no touch gets.
PROBABILITY_UNITS = 10**9
EVERY_NAME = ""  # in place of one conversion's name

_encode = msgspec.json.Encoder().encode


class Credit(NamedTuple):
    scheme: Scheme
    probability: float | None
    shares: list[dict[str, float]]  # by model: for each touch, and last for none


@dataclass(frozen=True)
class JourneyTable:
    """Its columns are by journey, and those of touches go journey after journey."""

    table: EventTable
    users: Ints
    journeys: Ints
    marks: Bytes
    costs: Floats
    origins: Ints  # as `layers` gives them

    @classmethod
    def empty(cls) -> Self:
        users, journeys = (np.zeros((0, n), np.int64) for n in (USER_WIDTH, cutting.JOURNEY_WIDTH))
        return cls(
            EventTable(Labels()),
            users,
            journeys,
            np.zeros(0, np.uint8),
            np.zeros(0),
            np.zeros(0, np.int64),
        )

    def __len__(self) -> int:
        return len(self.journeys)

    def __getitem__(self, column: int) -> Ints:
        return self.journeys[:, column]

    def take(self, chosen: Ints | Flags | slice) -> Self:
        taken = replace(self, journeys=self.journeys[chosen])
        for name in vars(self).keys() & {"user_ids", "ids"}:  # which take long to work out
            vars(taken)[name] = np.array(vars(self)[name], object)[chosen].tolist()
        return taken

    def whole(self) -> Self:
        """To be counted in full, and not as a change."""
        journeys = self.journeys.copy()
        journeys[:, STAGE], journeys[:, cutting.COMMON] = NEW, 0
        return replace(self, journeys=journeys)

    def as_credited(self) -> Self:
        """With the touches that each one's credit goes to, which a repeat order may share."""
        if not self.is_sharing.any():
            return self
        taken = self.take(np.arange(len(self)))
        own, credited = (
            [cutting.FIRST_TOUCH, cutting.TOUCHES],
            [cutting.FIRST_CREDITED, cutting.CREDITED],
        )
        taken.journeys[:, own] = taken.journeys[:, credited]
        return taken

    @property
    def is_sharing(self) -> Flags:
        is_sharing: Flags = self[cutting.CREDITED] > self.lengths
        return is_sharing

    @property
    def is_default(self) -> Flags:
        """Whether each is as the default conversion sees it."""
        return self.of_user(LAYER) <= layers.DEFAULT

    @property
    def is_published(self) -> Flags:
        """The others only tell how other names' totals differ from the default's."""
        return self.is_default | self.converted

    def is_seen_by(self, name: str | None) -> Flags:
        """Whether each is one of the journeys of this conversion. None is the default."""
        if name is None:
            return self.is_default
        if name == EVERY_NAME:
            return self.is_published
        layer, code = self.users[:, LAYER], self.table.labels.codes[name]
        is_named = (layer == layers.NAMED) & (self.users[:, SCOPE] == code)
        lacks_it = ~np.isin(self.users[:, OWNER], self.users[is_named, OWNER])
        is_seen: Flags = is_named | (layer == layers.ONLY) | ((layer == layers.BARE) & lacks_it)
        return is_seen[self[USER]]

    def of_user(self, column: int) -> Ints:
        return self.users[self[USER], column]

    def of_conversion(self, column: int) -> Ints:
        """It means nothing for a journey that did not convert."""
        return self.table.rows[self[STOP] - 1, column]

    def of_touches(self, column: int) -> Ints:
        return self.table.rows[self.touch_rows, column]

    @cached_property
    def converted(self) -> Flags:
        converted: Flags = self[cutting.STATUS] == cutting.CONVERTED
        return converted

    @property
    def lengths(self) -> Ints:
        return self[cutting.TOUCHES]

    @property
    def started_at(self) -> Ints:
        """The time of the first touch, or else of the conversion."""
        return self.table.rows[self[cutting.FIRST_TOUCH], events.TIME]

    @property
    def ends_at(self) -> Ints:
        return self[cutting.ENDS_AT]

    @property
    def value(self) -> Floats:
        """After refunds."""
        net = self.of_conversion(events.VALUE) - self.of_conversion(events.REFUNDED)
        return in_money(net * self.converted)

    @cached_property
    def user_ids(self) -> list[str]:
        return self.table.heap.strings(self.of_user(USER_ID))

    @cached_property
    def ids(self) -> list[str]:
        """As they are published. They must never change: readers key by them."""
        names = self.table.heap.strings(self[cutting.NAME])
        named = zip(self.user_ids, self.converted.tolist(), names, strict=True)
        return list(map(xxh3_128_hexdigest, map(_encode, named)))

    def user_hashes(self, seed: int = 0) -> np.typing.NDArray[np.uint64]:
        """With seed 0, how the models know the users."""
        hashes = [xxh3_64_intdigest(user_id.encode(), seed) for user_id in self.user_ids]
        return np.array(hashes, np.uint64)

    @cached_property
    def touch_rows(self) -> Ints:
        rows = spans(self[cutting.FIRST_TOUCH], self[STOP])
        return rows[self.marks[rows] & cutting.IS_SHOWN != 0]

    @property
    def clicked(self) -> Flags:
        clicked: Flags = self.marks[self.touch_rows] & cutting.IS_CLICKED != 0
        return clicked

    @property
    def cost(self) -> Floats:
        return self.costs[self.touch_rows] / MILLIONTHS

    def channels_and_campaigns(self) -> tuple[Categories, Categories]:
        labels, places = np.unique(self.of_touches(events.LABEL), return_inverse=True)
        pairs = [self.table.labels.names[label] for label in labels.tolist()]
        channels, campaigns = (_in_order([pair[at] for pair in pairs]) for at in (0, 1))
        return channels.take(places), campaigns.take(places)

    def arrays(self, features: Sequence[str]) -> Journeys:
        """As the models read them, in training and in serving alike. Each must have a touch."""
        channel, campaign = self.channels_and_campaigns()
        return Journeys(
            lengths=self.lengths.copy(),
            user=self.user_hashes(),
            converted=self.converted,
            ended_at=self.ends_at.copy(),
            value=self.value,
            time=self.of_touches(events.TIME),
            channel=channel,
            campaign=campaign,
            clicked=self.clicked,
            cost=self.cost,
            features=self._features(features) if features else {},
            visit=self.of_touches(events.KIND) == CLICK,
        )

    def credits(self) -> Iterator[Credit]:
        """Each must have converted. The touches are those of `as_credited`."""
        packed = unpack_credits(self.table.heap, self.of_conversion(events.CREDIT))
        numbers, labels, at = (packed / WHOLE).tolist(), self.table.labels.names, 0
        for label, length in zip(
            self.of_conversion(events.LABEL).tolist(), self[cutting.CREDITED].tolist(), strict=True
        ):
            scheme, chance, step = labels[label], packed.item(at), length + 1
            first, at = at + 1, at + 1 + len(scheme.models) * step
            shares = [
                dict(zip(scheme.models, numbers[start:at:step], strict=True))
                for start in range(first, first + step)
            ]
            yield Credit(scheme, (chance - 1) / PROBABILITY_UNITS if chance else None, shares)

    def _features(self, names: Sequence[str]) -> dict[str, Categories]:
        texts, places = np.unique(self.of_touches(events.FEATURES), return_inverse=True)
        packed = Categories.of(self.table.heap.strings(texts)).take(places)
        distinct = list(map(unpack_features, packed.names))
        columns = {name: Categories.of([each.get(name, "") for each in distinct]) for name in names}
        return {name: column.take(packed.codes) for name, column in columns.items()}


def _in_order(values: list[str]) -> Categories:
    """Labels are numbered as an engine meets them, which must not show in any model."""
    codes = {name: code for code, name in enumerate(sorted(set(values)))}
    return Categories(np.array(list(map(codes.__getitem__, values)), np.int32), list(codes))


def in_money(millionths: Ints) -> Floats:
    """Through Python's division, which rounds a large amount only once."""
    return (millionths.astype(object) / MILLIONTHS).astype(np.float64)
