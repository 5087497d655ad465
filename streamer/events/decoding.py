"""From a record's bytes to a checked event. Every event, from any source, passes here."""

import sys
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import repeat
from typing import Any
from zoneinfo import ZoneInfo

import msgspec
import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_hexdigest

from touchline.models.journeys import Flags, Floats, Ints
from touchline.streamer.events.decoded import UNREAD, Codes, Decoded
from touchline.streamer.events.event import (
    BASELINE,
    CLICK,
    CONVERSION,
    ERASE,
    IDENTIFY,
    IMPRESSION,
    MILLIONTHS,
    OF_NAME,
    REFUND,
    SPEND,
    UNATTRIBUTED,
    UNSCORED,
    VISIT,
    WHOLE_ORDER,
    Event,
    Rejected,
    pack_features,
)
from touchline.streamer.events.fields import (
    MAX_TEXT,
    ORDINARY_AMOUNT,
    Fields,
    checked_amount,
    checked_name,
    checked_text,
    feature_text,
    given_features,
    missing,
    needed_text,
    parse_all,
    parse_fields,
    priority_of,
    unusable,
)
from touchline.streamer.events.spend import Payer, payer_name
from touchline.streamer.events.times import parse_times, time_or_none
from touchline.streamer.events.user_ids import id_of_order
from touchline.streamer.settings import PURCHASE, Settings

KINDS = {"impression": IMPRESSION, "click": CLICK, "conversion": CONVERSION}
KINDS |= {"spend": SPEND, "identify": IDENTIFY, "refund": REFUND, "erase": ERASE}
_RESERVED = frozenset({UNATTRIBUTED, BASELINE, UNSCORED})
_CACHED_NAMES, _CACHED_FEATURES = 16_384, 8192
_GUEST = "guest-"  # begins the made-up id of a buyer who has none
_FEW = 24  # records, which are quicker to check one by one
_SHORT_FEATURES = 1024  # bytes. Longer ones are not cached, which bounds the cache's memory


class Decoder:
    """Checks events under one set of settings."""

    def __init__(self, settings: Settings) -> None:
        self._zone = ZoneInfo(settings.timezone)
        self._features = settings.features
        # The same few values recur, so each is checked and hashed only once.
        self._names = lru_cache(_CACHED_NAMES)(_checked_names)
        self._pack_features = partial(_kept_features, settings.features)
        self._pack_short_features = lru_cache(_CACHED_FEATURES)(self._pack_features)
        self._currency = settings.currency
        self._conversion = settings.conversion
        self._rates = settings.rates

    def decode(self, record: bytes | None) -> tuple[str, Event]:
        """A record's user id and event. Raises Rejected."""
        return self.check(parse_fields(record))

    def decode_all(self, records: Sequence[bytes | None]) -> Decoded:
        """A row is UNREAD where `decode` would raise."""
        return self.check_all(parse_all(records))

    def check(self, fields: Fields) -> tuple[str, Event]:
        """The user id and event that `fields` describe. Raises Rejected.

        In place of a user id, spend has its channel, and a refund with no user its order's.
        """
        return self._check(fields, time_or_none(fields.timestamp, self._zone))

    def check_all(self, written: list[Fields]) -> Decoded:
        """A row is UNREAD where `check` would raise."""
        times = parse_times([fields.timestamp for fields in written], self._zone)
        if len(written) > _FEW:
            decoded, is_done = self._check_touches(written, times)
            others = np.flatnonzero(~is_done)
        else:
            decoded, others = Decoded.unread(len(written)), np.arange(len(written))
        decoded.kind[others] = decoded.time[others] = UNREAD
        rows, users, events = [], [], []
        for row, time in zip(others.tolist(), times[others].tolist(), strict=True):
            try:
                user_id, event = self._check(written[row], None if time == UNREAD else time)
            except Rejected:
                decoded.users[row] = ""
            else:
                rows.append(row)
                users.append(user_id)
                events.append(event)
        decoded.put(rows, users, events)
        return decoded

    def _check_touches(self, written: list[Fields], times: Ints) -> tuple[Decoded, Flags]:
        """Column by column. Also returns which rows are ordinary touches, and so need no more."""
        count = len(written)
        kinds = map(KINDS.get, [fields.type or "" for fields in written], repeat(UNREAD))
        kind = np.fromiter(kinds, np.int64, count)
        users = ["" if (text := f.user_id) is None else str(text).strip() for f in written]
        ids = ["" if (text := f.event_id) is None else str(text).strip() for f in written]
        is_done = (kind >= 0) & (kind < CONVERSION) & (times >= 0) & _fit(users) & _fit(ids)

        named = [(fields.channel, fields.campaign) for fields in written]
        label, labels = _each_distinct(lambda pair: self._names(*pair), named, is_done)
        features, packs = np.zeros(count, np.int32), [""]
        if self._features:
            raw = [b"" + fields.features for fields in written]
            features, packs = _each_distinct(self._pack, raw, is_done)

        cost = _numbers([fields.cost or 0 for fields in written])
        is_done &= (cost >= 0) & (cost < ORDINARY_AMOUNT)
        if any(currencies := [fields.currency for fields in written]):
            currency, foreign = _each_distinct(self._foreign, currencies, is_done)
            is_done &= ~np.array(foreign, object).astype(np.bool_)[currency] | (cost == 0)
        amount = np.floor(np.where(is_done, cost, 0) * 1e6 + 0.5).astype(np.int64)

        refers_to, priority = [""] * count, np.zeros(count, np.int64)
        if any(given := [fields.priority for fields in written]):
            priority = np.fromiter(map(priority_of, given), np.int64, count) * (kind == CLICK)
        for row in np.flatnonzero(is_done & (kind == CLICK)).tolist():
            try:
                refers_to[row] = _referred_to(written[row])
            except Rejected:
                is_done[row] = False
        packs = [each or "" for each in packs]
        columns = times.copy(), kind, amount, label, labels, features, packs
        return Decoded(users, ids, *columns, refers_to, [""] * count, priority), is_done

    def _check(self, fields: Fields, time: int | None) -> tuple[str, Event]:
        kind = KINDS.get(fields.type)  # type: ignore[arg-type]
        if kind is None:
            kind = _kind(fields.type)
        user_id = checked_text(fields.user_id, "user_id")
        event_id = checked_text(fields.event_id, "event_id")
        if not user_id and kind == CONVERSION and (order_id := _order_id(fields)):
            user_id = _GUEST + xxh3_128_hexdigest(order_id.encode())
        if not user_id and kind not in (SPEND, REFUND):
            raise missing("user_id")
        if time is None:
            raise _bad_timestamp(fields.timestamp)

        if kind < CONVERSION:
            channel, campaign = self._names(fields.channel, fields.campaign)
            amount = self._money(fields.cost or 0, "cost", fields.currency)
            features = self._pack(bytes(fields.features)) if self._features else ""
            refers_to = _referred_to(fields) if kind == CLICK else ""
            event = Event(time, kind, event_id, amount, channel, campaign, features, refers_to)
        else:
            event = Event(time, kind, event_id)
            user_id = self._check_other(fields, user_id, event)
        if fields.priority and kind in (CLICK, CONVERSION):
            event.priority = priority_of(fields.priority)
        if not event_id:
            event.id = _content_id(user_id, event, fields)
        return user_id, event

    def _check_other(self, fields: Fields, user_id: str, event: Event) -> str:
        if event.kind == CONVERSION:
            event.amount = self._money(fields.value or 0, "value", fields.currency)
            event.refers_to = self._other_name(fields)
            event.order_id = _order_id(fields, event.refers_to)
        elif event.kind == SPEND:
            event.channel, event.campaign = self._names(fields.channel, fields.campaign)
            if fields.cost is None or not str(fields.cost).strip():
                raise missing("cost")
            event.amount = self._money(fields.cost, "cost", fields.currency)
            event.refers_to = payer_name(self._payer(fields))
            return event.channel
        elif event.kind == IDENTIFY:
            event.refers_to = needed_text(fields.anonymous_id, "anonymous_id")
        elif event.kind == REFUND:
            event.order_id = _order_id(fields, self._other_name(fields))
            event.refers_to = checked_text(fields.conversion_id, "conversion_id")
            if not (event.order_id or (user_id and event.refers_to)):
                lacking = "user_id" if event.refers_to else "conversion_id"
                fix = "a refund needs an order_id, or both user_id and conversion_id"
                raise Rejected("invalid", f"{lacking} is missing or empty; {fix}")
            user_id = user_id or id_of_order(event.order_id)
            value = "" if fields.value is None else str(fields.value).strip()
            event.amount = self._money(value, "value", fields.currency) if value else WHOLE_ORDER
        return user_id

    def _payer(self, fields: Fields) -> Payer:
        texts = {name: getattr(fields, name) for name in ("platform", "account", "report")}
        for name, text in texts.items():
            if not isinstance(text, str | int | None):
                raise unusable(name, text, "write text or a whole number")
        platform, account, report = (checked_text(text, name) for name, text in texts.items())
        written, exported_at = fields.exported_at, None
        if isinstance(written, str | int | float):
            exported_at = time_or_none(written, self._zone)
        if exported_at is None and written not in (None, ""):
            raise unusable("exported_at", written, "write it as a timestamp is written")
        return Payer(platform.casefold(), account, exported_at or 0, report)

    def _other_name(self, fields: Fields) -> str:
        name = checked_name(fields.conversion_name) or PURCHASE
        return "" if name == self._conversion else name

    def content_id(self, fields: Fields) -> str:
        """The id that the event has if it is given none, whatever its currency is worth."""
        bare = msgspec.structs.replace(fields, currency=None, event_id="-")
        return _content_id(*self.check(bare), fields)

    def _money(self, written: str | float, field: str, currency: str | None) -> int:
        amount = checked_amount(written, field)
        if amount and (code := self._foreign(currency)):
            if code not in self._rates:
                fix = f"totals are in {self._currency}; change `currency`, or add it to `rates`"
                raise unusable("currency", currency, fix)
            return checked_amount(
                amount * self._rates[code] / MILLIONTHS, f"{field} after conversion"
            )
        return amount

    def _foreign(self, currency: str | None) -> str:
        """A currency's code, or "" if it is that of the totals."""
        code = (currency or "").strip().upper()
        return "" if code == self._currency else code

    def _pack(self, features: bytes) -> str:
        is_short = len(features) <= _SHORT_FEATURES
        return (self._pack_short_features if is_short else self._pack_features)(features)


def _each_distinct(
    check: Callable[[Any], Any], values: list[Any], is_done: Flags
) -> tuple[NDArray[np.int32], list[Any]]:
    """Check each distinct value once, and clear `is_done` where it is rejected.

    Returns each value's place among the results.
    """
    codes, results = Codes(), list[Any]([None])
    places = codes.of(values)
    is_usable = np.ones(len(codes), np.bool_)
    for value in codes.names[1:]:
        try:
            results.append(check(value))
        except Rejected:
            is_usable[len(results)] = False
            results.append(None)
    is_done &= is_usable[places]
    return places, results


def _fit(texts: list[str]) -> Flags:
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    return (lengths > 0) & (lengths <= MAX_TEXT)


def _numbers(written: list[str | float]) -> Floats:
    try:
        return np.fromiter(map(float, written), np.float64, len(written))
    except ValueError, OverflowError:
        return np.array([each if type(each) is float or each == 0 else np.nan for each in written])


def _order_id(fields: Fields, name: str = "") -> str:
    """Shops export order 2001 as #2001, and trackers report it either way."""
    order_id = checked_text(fields.order_id, "order_id").removeprefix("#").lstrip()
    return name + OF_NAME + order_id if name and order_id else order_id


def _referred_to(click: Fields) -> str:
    if impression := checked_text(click.impression_id, "impression_id"):
        return impression
    return (visit := checked_text(click.visit_id, "visit_id")) and VISIT + visit


def _kept_features(names: Sequence[str], written: bytes) -> str:
    given = given_features(written)
    texts = {name: feature_text(given.get(name), name) for name in names}
    return pack_features({name: text for name, text in texts.items() if text})


def _checked_names(channel: str | int | None, campaign: str | int | None) -> tuple[str, str]:
    name = needed_text(channel, "channel")
    if name in _RESERVED:
        raise unusable("channel", name, "Touchline reserves that name; choose another")
    return sys.intern(name), checked_text(campaign, "campaign")


def _kind(written: str | None) -> int:
    name = (written or "").strip().lower()
    if not name:
        raise missing("type")
    if name not in KINDS:
        raise unusable("type", written, f"use one of {', '.join(KINDS)}")
    return KINDS[name]


def _content_id(user_id: str, event: Event, fields: Fields) -> str:
    """The id of an event that has none. It must never change: resends are known by it."""
    amount = {CONVERSION: fields.value, REFUND: fields.value, IDENTIFY: 0, ERASE: 0}.get(
        event.kind, fields.cost
    )
    given = given_features(bytes(fields.features))
    features = {name: value for name, value in given.items() if value is not None}
    refers_to = event.refers_to
    if event.kind == CONVERSION:  # by its name as written, whichever is the default
        refers_to = "" if (name := checked_name(fields.conversion_name)) == PURCHASE else name
    content = (
        user_id,
        event.kind,
        event.time,
        event.channel,
        event.campaign,
        checked_amount(amount or 0, "amount"),
        (fields.currency or "").strip().upper(),
        refers_to,
        features,
        *filter(None, [event.order_id.rpartition(OF_NAME)[2]]),
    )
    return xxh3_128_hexdigest(msgspec.json.encode(content, order="sorted"))


def _bad_timestamp(written: object) -> Rejected:
    if written in (None, ""):
        return missing("timestamp")
    fix = "write ISO 8601 (2026-03-01T09:30:00Z) or a Unix number, from 1970 on"
    return unusable("timestamp", written, fix)
