"""The columns of an event file, under the `features` and `column_map` settings."""

from dataclasses import replace

from touchline.offline.readers.conversion_flags import FLAG, FLAG_HEADERS
from touchline.offline.readers.order_tables import order_type
from touchline.offline.tables.columns import Column, Holds
from touchline.offline.tables.mapping import mapped
from touchline.streamer.events.fields import SPEND_FIELDS, Fields
from touchline.streamer.settings import Settings

FEATURE = "features."
# How R and databases write a gap. Not for names: NA may be a channel, a campaign or a user.
_GAPS = ("NA", "N/A", "n/a", "NULL", "null", r"\N", "NaN", "nan")
# A feature may well have one of these names, and then the column is the feature's.
_YIELDING = (*SPEND_FIELDS, "priority")
_CURRENCY = ("order currency", "currency code", "order currency code")  # in shops' exports
# The fields that a table must treat in a way of their own. All others may be left empty.
_SPECIAL = {
    column.name: column
    for column in (
        Column("user_id", Holds.ID, required=True, waived=True),  # spend has none
        Column("type", required=True),
        Column("timestamp", Holds.TIME, required=True),
        Column("channel"),
        Column("campaign"),
        Column("cost", Holds.AMOUNT, absent=_GAPS),
        Column("value", Holds.AMOUNT, fallbacks=("conversion_value", "revenue"), absent=_GAPS),
    )
}
_COLUMNS = (
    *(
        _SPECIAL.get(name)
        or Column(name, Holds.ID if name.endswith("_id") else Holds.TEXT, absent=_GAPS)
        for name in Fields.__struct_fields__
    ),
    Column(FLAG, fallbacks=FLAG_HEADERS),
)


def event_columns(settings: Settings) -> list[Column]:
    features = [Column(FEATURE + n, headers=(n, FEATURE + n)) for n in settings.features]
    fields = [c for c in _COLUMNS if not (c.name in _YIELDING and c.name in settings.features)]
    if order_type(settings.source):
        fields = [replace(c, fallbacks=_CURRENCY) if c.name == "currency" else c for c in fields]
    columns = mapped([*fields, *features], settings.column_map)
    optional = ["type"] * has_flag(columns)
    if order_type(settings.source):
        optional.append("user_id")
    return [replace(c, required=c.mapped) if c.name in optional else c for c in columns]


def has_flag(columns: list[Column]) -> bool:
    """Whether the user mapped a conversion column. A guess could count every touch of a buyer."""
    return any(column.name == FLAG and column.mapped for column in columns)
