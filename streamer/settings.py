"""Settings: flags, then `TOUCHLINE_*` variables, then `touchline.toml`."""

import json
import os
import re
import tomllib
from datetime import timedelta
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    SecretStr,
    ValidationError,
    model_validator,
)

from touchline.models.errors import UsageError
from touchline.models.journeys import DAY, HOUR, SECOND

SETTINGS_FILE = Path("touchline.toml")
CRITEO_FEATURES = tuple(f"cat{number}" for number in range(1, 10))
# State that was built under one value of these cannot go on under another.
FIXED_SETTINGS = (
    "timeout",
    "max_touches",
    "markov_order",
    "timezone",
    "currency",
    "repeat_orders",
    "conversion",
)
PURCHASE = "purchase"  # the name of a conversion that is given none
_PREFIX = "touchline_"
# As variables, these are written in JSON.
_JSON_SETTINGS = ("kafka_options", "rates", "channel_rules", "channel_kinds", "sources")
_SPELLING = {"date_order", "decimal_mark", "encoding", "sheet"}
_UNITS = {"d": DAY, "h": HOUR, "m": 60 * SECOND, "s": SECOND}
_USUAL_PROCESSES = 4  # the one that reads and sorts a file cannot keep more busy
_LONGEST = 3650 * DAY


def parse_duration(value: object) -> int:
    """Microseconds in a duration such as `14d`, `36h`, `15m` or `30s`."""
    if isinstance(value, timedelta):
        value = f"{value.total_seconds():f}s"
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*(d|h|m|s)(?:ays?|ours?|in|ec)?\s*", str(value))
    if match is None:
        raise ValueError("write a number and a unit, such as 14d, 36h, 15m or 30s")
    duration = float(match[1]) * _UNITS[match[2]]
    if duration > _LONGEST:
        raise ValueError("the longest duration is 3650d")
    return round(duration)


def format_duration(microseconds: int) -> str:
    for unit, size in _UNITS.items():
        if microseconds % size == 0:
            return f"{microseconds // size}{unit}"
    return f"{microseconds / SECOND}s"


def _split_names(value: Any) -> Any:
    if isinstance(value, str):
        return tuple(dict.fromkeys(name.strip() for name in value.split(",") if name.strip()))
    return value


def _split_pairs(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    pairs = [tuple(map(str.strip, pair.split("=", 1))) for pair in _split_names(value)]
    if not all(len(pair) == 2 and all(pair) for pair in pairs):
        raise ValueError("write OURS=THEIRS pairs, such as user_id=cookie,type=interaction")
    if len(mapped := {pair[0]: pair[1] for pair in pairs}) < len(pairs):
        raise ValueError("a name is mapped twice")
    return mapped


def _option_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def conversion_name(written: object) -> str:
    """The one spelling that a conversion's name is known by."""
    return " ".join(str(written).lower().split())


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _known_meaning(text: str) -> str:
    if re.fullmatch(r"click|impression|skip|(conversion|refund)(:\s*\S.{0,250})?", text):
        return text
    raise ValueError("write click, impression, conversion, conversion:NAME, refund or skip")


def _known_timezone(name: str) -> str:
    try:
        ZoneInfo(name)
    except KeyError, ValueError, OSError:
        raise ValueError(f"{name!r} is not a time zone; use a name such as Europe/Paris") from None
    return name


Duration = Annotated[int, BeforeValidator(parse_duration)]
Names = Annotated[tuple[str, ...], BeforeValidator(_split_names)]
Currency = Annotated[str, Field(pattern=r"^[A-Za-z]{3}$"), AfterValidator(str.upper)]
Rate = Annotated[float, Field(gt=0, le=1e6)]
Text = Annotated[str, BeforeValidator(_option_text)]
Patterns = Annotated[tuple[Text, ...], BeforeValidator(_listed)]
Zone = Annotated[str, AfterValidator(_known_timezone)]
ConversionName = Annotated[
    str, BeforeValidator(conversion_name), Field(min_length=1, max_length=256)
]
EventFormat = Literal["touchline", "criteo", "segment", "snowplow", "ga4", "flat"]
Meaning = Annotated[str, AfterValidator(_known_meaning)]


class ChannelRule(BaseModel):
    """Names the channel of a visit that matches every condition, each by any of its patterns."""

    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True)

    channel: str = Field(min_length=1, max_length=256)
    source: Patterns = ()
    medium: Patterns = ()
    campaign: Patterns = ()
    referrer: Patterns = ()
    url: Patterns = ()


class ChannelKind(BaseModel):
    """Says what kind of advertising a channel, or some of its campaigns, is."""

    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True)

    channel: str = Field(min_length=1, max_length=256)
    campaign: str = Field(default="*", max_length=256)
    kind: Literal["harvesting", "prospecting", "awareness", "unpaid"]


class Source(BaseModel):
    """Where some events, spend or paths come from, and how to read them."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    files: Patterns = ()
    topic: Patterns = ()
    format: Literal[EventFormat, "spend", "paths"] = "touchline"
    columns: dict[str, str] = {}
    constants: dict[str, Text] = {}
    keep: dict[str, Patterns] = {}
    drop: dict[str, Patterns] = {}
    events: dict[str, Meaning] = {}
    line_items: Literal["add", "first"] | None = None
    # Where these are left out, the settings of the same names apply.
    timezone: Zone | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    decimal_mark: Literal["point", "comma"] | None = None
    encoding: str | None = None
    sheet: str | None = None

    _name: str = PrivateAttr("")

    @property
    def name(self) -> str:
        return self._name

    @property
    def content(self) -> str:
        return self.format if self.format in ("spend", "paths") else "events"

    @property
    def changes_rows(self) -> bool:
        return bool(self.constants or self.keep or self.drop or self.events or self.timezone)

    def allows(self, column: str, cell: str) -> bool:
        """Whether `keep` and `drop` let through a row that has this text in this column."""

        def matches(patterns: tuple[str, ...]) -> bool:
            text = cell.strip().casefold()
            return any(text == p or fnmatchcase(text, p) for p in map(str.casefold, patterns))

        return matches(self.keep.get(column, ("*",))) and not matches(self.drop.get(column, ()))


class Settings(BaseModel):
    """Every setting, with its default. Constructing one reads neither variables nor the file.

    Durations are given with a unit and held in microseconds.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    kafka: str = Field(default="127.0.0.1:9092", min_length=1)
    redis: SecretStr = SecretStr("redis://127.0.0.1:6379")
    postgres: SecretStr | None = None  # for `sink`
    namespace: str = Field(default="touchline", pattern=r"^[A-Za-z0-9._-]{1,200}$")
    partitions: int = Field(default=12, ge=1, le=4096)
    retention: Duration = Field(default=60 * DAY, ge=SECOND)
    metrics: str = "127.0.0.1:9464"
    summary_interval: Duration = Field(default=10 * SECOND, gt=0)

    kafka_security_protocol: str | None = None
    kafka_sasl_mechanism: str | None = None
    kafka_username: str | None = None
    kafka_password: SecretStr | None = None
    kafka_token: str | None = None
    kafka_ca_file: Path | None = None
    schema_registry: SecretStr | None = None
    kafka_options: dict[str, Annotated[SecretStr, BeforeValidator(_option_text)]] = {}

    timeout: Duration = Field(default=14 * DAY, gt=0)
    lateness: Duration = 30 * DAY
    refund_window: Duration = 400 * DAY
    max_touches: int = Field(default=1000, ge=1, le=5000)
    markov_order: int = Field(default=1, ge=1, le=4)
    conversion: ConversionName = PURCHASE
    repeat_orders: Literal["unattributed", "share"] = "unattributed"
    timezone: Zone = "UTC"
    currency: Currency = "USD"
    rates: dict[Currency, Rate] = {}
    features: Names = ()

    sources: dict[str, Source] = {}
    format: EventFormat = "touchline"
    # How Segment's, Snowplow's and GA4's records are read. No names means the format's own.
    conversion_events: Names = ()
    refund_events: Names = ()
    channel_rules: tuple[ChannelRule, ...] = ()
    ignored_referrers: Names = ()
    # How files are spelled, where they do not show it themselves.
    date_order: Literal["dmy", "mdy"] | None = None
    decimal_mark: Literal["point", "comma"] | None = None
    encoding: str = "utf-8"
    processes: int = Field(default=1, ge=1, le=64)  # the command's default is one a core
    sheet: str | None = None
    column_map: Annotated[dict[str, str], BeforeValidator(_split_pairs)] = {}

    direct_channels: Names = ("direct",)
    channel_kinds: tuple[ChannelKind, ...] = ()
    margin: float = Field(default=1, gt=0, le=1)  # the share of a conversion's value that is profit
    click_lookback: Duration | None = None
    view_lookback: Duration | None = None
    score_timeouts: float = Field(default=0.1, ge=0, le=1)
    device: Literal["auto", "cpu", "cuda"] = "auto"

    _source: Source = PrivateAttr(default_factory=Source)

    @model_validator(mode="after")
    def _name_sources(self) -> Self:
        for name, source in self.sources.items():
            source._name = name
            if not (source.files or source.topic):
                raise ValueError(f"sources.{name} needs files or a topic")
        return self

    @property
    def source(self) -> Source:
        """The source that is being read. For a file that none describes, it says nothing."""
        return self._source

    def reading(self, name: str) -> Settings:
        """These settings, as they apply to one of `sources`."""
        source = self.sources[name]
        own = source.model_dump(include=_SPELLING, exclude_none=True)
        own["format"] = source.format if source.content == "events" else "touchline"
        settings = self.model_copy(update=own | {"column_map": source.columns})
        settings._source = source
        return settings

    def keeping(self, features: tuple[str, ...]) -> Settings:
        """These settings, with more features kept."""
        return self.model_copy(update={"features": tuple(dict.fromkeys(self.features + features))})


def load_settings(**flags: object) -> Settings:
    """Settings from `flags` (None means not given), the environment and `touchline.toml`."""
    given = (
        {"processes": min(os.cpu_count() or 1, _USUAL_PROCESSES)}
        | _from_file()
        | _from_environment()
    )
    given |= {name: value for name, value in flags.items() if value is not None}
    return checked_settings(given)


def checked_settings(given: dict[str, Any]) -> Settings:
    """Raises UsageError, which never quotes a value."""
    if given.get("format") == "criteo":
        given = {"features": CRITEO_FEATURES} | given
    try:
        return Settings.model_validate(given)
    except ValidationError as error:
        raise UsageError("; ".join(map(_describe, error.errors()))) from None


def _from_environment() -> dict[str, Any]:
    """In any letter case. Not by pydantic-settings, whose import is a tenth of `status`."""
    variables = {name.lower(): text for name, text in os.environ.items() if text}
    given: dict[str, Any] = {}
    for name in Settings.model_fields:
        if text := variables.get(_PREFIX + name):
            try:
                given[name] = json.loads(text) if name in _JSON_SETTINGS else text
            except ValueError:
                raise UsageError(f"{(_PREFIX + name).upper()} must be written as JSON") from None
    return given


def _from_file() -> dict[str, Any]:
    try:
        return tomllib.loads(SETTINGS_FILE.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise UsageError(f"{SETTINGS_FILE} is not valid TOML in UTF-8: {error}") from None


def _describe(problem: Any) -> str:
    # Never the value itself: it may be a secret.
    name = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        nested: dict[str, type[BaseModel]] = {
            "channel_rules": ChannelRule,
            "channel_kinds": ChannelKind,
            "sources": Source,
        }
        known = nested.get(problem["loc"][0], Settings).model_fields
        return f"unknown setting {name!r}; the settings are {', '.join(known)}"
    cause: str = problem["msg"].removeprefix("Value error, ")
    return f"setting {name!r}: {cause}" if name else cause
