"""The columns of a path table, and what other tools and people call them."""

from touchline.offline.tables.columns import Column, Holds

CONVERSIONS, VALUE, NULLS = "total_conversions", "total_conversion_value", "total_null"
FLAG, COUNT = "conversion", "count"

_LEVELS = (
    *("channel", "primary_channel_group", "default_channel_group", "mcf_channel_grouping"),
    *("channel_grouping", "source_medium", "source", "medium", "campaign"),
)
_PATHS = (
    *("paths", "conversion_path", "transformed_path", "journey_path", "path_string"),
    *(f"{level}_path" for level in _LEVELS),
    *("journey", "customer_journey"),
)
_VALUES = (
    *("value", "conversion_value", "total_value", "revenue", "total_revenue", "purchase_revenue"),
    *("conversions_value", "total_conversions_value", "conv_value", "conversion_revenue"),
    *("key_event_value", "purchase_value", "order_value", "transaction_revenue"),
)
_NULLS = (
    *("nulls", "total_nulls", "null", "non_conversions", "total_non_conversions"),
    *("no_conversions", "null_conversions", "non_conversion", "non_converters", "not_converted"),
)

COLUMNS = (
    Column("path", required=True, fallbacks=_PATHS),
    Column(
        CONVERSIONS,
        Holds.AMOUNT,
        fallbacks=("conversions", "key_events", "total_conversion", "conv", "purchases", "orders"),
    ),
    Column(VALUE, Holds.AMOUNT, fallbacks=_VALUES, priced=True),
    Column(NULLS, Holds.AMOUNT, fallbacks=_NULLS),
    Column(
        FLAG, fallbacks=("converted", "is_conversion", "is_converted", "has_converted", "purchased")
    ),
    Column(
        COUNT,
        Holds.AMOUNT,
        fallbacks=("occurrences", "journeys", "total_paths", "path_count", "frequency", "freq"),
    ),
)
