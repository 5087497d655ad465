"""The flat table of credits: a row for each order and touch, made from the feed's attributions.

What a model gives to no touch is in further rows, under the channels that the summary uses.
"""

from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from touchline.models.catalog import in_order
from touchline.models.checks import TOLERANCE
from touchline.models.journeys import Flags, Floats, Ints
from touchline.models.rules import RULE_MODELS
from touchline.streamer.events.event import BASELINE, NOT_CHANNELS, UNATTRIBUTED, UNSCORED
from touchline.streamer.events.feed import Attribution, Touch

# No other column starts with one of these, so no name of a user's can clash.
FEATURE, SHARE, VALUE = "feature_", "credit_", "value_"
TIME = pl.Datetime("us", "UTC")

Fields = Mapping[str, tuple[str, Any]]  # by column, a record's attribute and the column's type
OF_ORDER: Fields = {
    "journey_id": ("journey_id", pl.String),
    "user_id": ("user_id", pl.String),
    "order_id": ("conversion.order_id", pl.String),
    "conversion_id": ("conversion.event_id", pl.String),
    "order_time": ("conversion.timestamp", TIME),
    "conversion_name": ("conversion.conversion_name", pl.String),
    "customer": ("conversion.customer", pl.String),
    "order_value": ("conversion.value", pl.Float64),
    "truncated": ("truncated", pl.Boolean),
    "shares_touches": ("shares_touches", pl.Boolean),
    "condensed": ("condensed", pl.Boolean),
    "model_version": ("model_version", pl.String),
    "conversion_probability": ("conversion_probability", pl.Float64),
}
_OF_TOUCH: Fields = {
    "event_id": ("event_id", pl.String),
    "timestamp": ("timestamp", TIME),
    "channel": ("channel", pl.String),
    "campaign": ("campaign", pl.String),
    "clicked": ("clicked", pl.Boolean),
    "cost": ("cost", pl.Float64),
}


class Layout(NamedTuple):
    """Which models and features have columns."""

    models: tuple[str, ...]
    features: tuple[str, ...]

    @classmethod
    def of(cls, learned_models: Iterable[str], features: Iterable[str]) -> Layout:
        return cls(tuple(in_order((*RULE_MODELS, *learned_models))), tuple(features))


def credit_table(records: Sequence[Attribution], layout: Layout) -> pl.DataFrame:
    """In the records' order. Under each model, an order's rows add up to 1 and to its value."""
    touches = [touch for record in records for touch in record.touches]
    lengths = np.array([len(record.touches) for record in records], np.int64)
    owner = np.arange(len(records)).repeat(lengths)
    orders = _columns(records, OF_ORDER)
    has_own_touches = (lengths > 0) & ~orders["shares_touches"].to_numpy()

    # Every order may have a row for each of NOT_CHANNELS. They follow all the touches.
    rest_owner = np.tile(np.arange(len(records)), len(NOT_CHANNELS))
    shares = np.array([_shares(name, touches, owner, has_own_touches) for name in layout.models])
    rests = np.flatnonzero(shares[:, len(touches) :].any(axis=0))
    owners = np.concatenate([owner, rest_owner[rests]])
    shares = shares[:, np.concatenate([np.arange(len(touches)), len(touches) + rests])]

    numbers = np.arange(len(touches)) - (lengths.cumsum() - lengths)[owner] + 1
    of_touches = _columns(touches, _OF_TOUCH).insert_column(0, pl.Series("touch_number", numbers))
    features = [touch.features or {} for touch in touches] if layout.features else []
    of_touches = of_touches.with_columns(
        pl.Series(FEATURE + name, [each.get(name) for each in features], pl.String)
        for name in layout.features
    )
    of_rests = pl.Series("channel", NOT_CHANNELS).gather(rests // max(len(records), 1)).to_frame()
    credits, value = {}, orders["order_value"].to_numpy()
    for name, share in zip(layout.models, shares, strict=True):
        credits[SHARE + name] = share
        # A learned model's shares may miss 1 by a rounding error, which money must not.
        worth = value / np.bincount(owners, share, len(value))
        credits[VALUE + name] = (share * worth[owners]).round(9)
    parts = pl.concat([of_touches, of_rests], how="diagonal"), pl.DataFrame(credits)
    return orders[owners].hstack(parts[0]).hstack(parts[1])[np.argsort(owners, kind="stable")]


def _shares(model: str, touches: list[Touch], owner: Ints, has_own_touches: Flags) -> Floats:
    """Each touch's share, and then every order's for each of NOT_CHANNELS in turn."""
    given = np.array([touch.credit.get(model, np.nan) for touch in touches], np.float64)
    count, shares = len(has_own_touches), np.nan_to_num(given)
    rest = 1 - np.bincount(owner, shares, count).astype(np.float64)
    rest[rest < TOLERANCE] = 0
    is_scored = np.bincount(owner, ~np.isnan(given), count) > 0
    is_learned = has_own_touches & (model not in RULE_MODELS)
    goes_to = {
        UNATTRIBUTED: ~is_learned,
        BASELINE: is_learned & is_scored,
        UNSCORED: is_learned & ~is_scored,
    }
    return np.concatenate([shares, *(rest * goes_to[channel] for channel in NOT_CHANNELS)])


def _columns(records: Sequence[object], fields: Fields) -> pl.DataFrame:
    return pl.DataFrame(
        {
            column: pl.Series(list(map(attrgetter(attribute), records)), dtype=kind)
            for column, (attribute, kind) in fields.items()
        }
    )
