"""In files, an order that several users have a part of is given whole to its owner."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import compress

import msgspec

from touchline.offline.history.numbering import featureless, identified
from touchline.offline.history.rows import HistoryRows
from touchline.streamer.engine.holdings import Holdings
from touchline.streamer.events.event import CONVERSION, OF_NAME, REFUND, Event, Rejected
from touchline.streamer.events.orders import Claim, Value, first_value, owner
from touchline.streamer.events.times import format_time
from touchline.streamer.events.user_ids import key_of
from touchline.streamer.settings import Settings
from touchline.streamer.state.users import RareState


class SharedOrders:
    """`parts` are the order id and the user of every conversion and refund that has an order id."""

    def __init__(self, parts: Iterable[tuple[str, str]], settings: Settings) -> None:
        self._timeout, self._decoder = settings.timeout, featureless(settings)
        self._default = settings.conversion
        first, self._orders_of = dict[str, str](), defaultdict[str, set[str]](set)
        for order_id, user in parts:
            if first.setdefault(order_id, user) != user:
                self._orders_of[user].add(order_id)
                self._orders_of[first[order_id]].add(order_id)
        self._claims: dict[str, dict[bytes, Claim]] = defaultdict(dict)
        self._copies: dict[tuple[str, bytes], tuple[str, Event]] = {}  # each user's first
        self._order_of: dict[tuple[str, str], str] = {}  # by user and conversion id

    def __bool__(self) -> bool:
        return bool(self._orders_of)

    def learn(self, cohort: Iterable[HistoryRows]) -> None:
        """Work out what each of these users would report to their orders."""
        held: dict[str, Holdings] = defaultdict(lambda: Holdings((), RareState(), self._timeout))
        for rows in cohort:
            for _, user, event in self._events(rows, rows.frame["kind"] <= REFUND):
                if event.kind <= CONVERSION or event.kind == REFUND:
                    held[user].add(event)
        for user, holdings in held.items():
            for order_id in self._orders_of[user]:
                if (claim := holdings.claim(order_id)) and (first := holdings.first_copy(order_id)):
                    self._claims[order_id][key_of(user)] = claim
                    self._copies[order_id, key_of(user)] = user, first
                    self._order_of |= {(user, e.id): order_id for e in holdings.copies_of(order_id)}

    def apply(self, rows: HistoryRows) -> HistoryRows:
        """Make every copy a duplicate of the owner's, and give the owner the refunds."""
        users, rewritten = rows.users, {}
        for at, user, event in self._events(rows, rows.frame["kind"].is_in((CONVERSION, REFUND))):
            if event.kind == CONVERSION:
                order_id = self._order_of.get((user, event.id), "")
            else:
                order_id = event.order_id or self._order_of.get((user, event.refers_to), "")
            if not (claims := self._claims.get(order_id)):
                continue
            users[at], copy = self._copies[order_id, owner(claims) or b""]
            fields = identified(rows[at], self._decoder)
            fields.user_id, fields.order_id = users[at], order_id.rpartition(OF_NAME)[2]
            if event.kind == REFUND:
                fields.conversion_id, fields.conversion_name = (
                    copy.id,
                    copy.refers_to or self._default,
                )
            else:
                fields.event_id, fields.timestamp = copy.id, format_time(copy.time)
                if Value.of(event) != first_value(claims.values()):
                    fields.value = None
            rewritten[at] = msgspec.json.encode(fields)
        return rows.rewritten(rewritten).given_to(users)

    def _events(
        self, rows: HistoryRows, wanted: Iterable[bool]
    ) -> Iterator[tuple[int, str, Event]]:
        for at, user in compress(enumerate(rows.users), wanted):
            if user in self._orders_of:
                try:
                    yield at, user, self._decoder.decode(rows[at])[1]
                except Rejected:
                    continue
