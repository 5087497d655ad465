"""The part of a summary that a plan needs, checked: from a dict, a file or the live totals."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import msgspec

from touchline.models.errors import TouchlineError
from touchline.streamer.events.event import MILLIONTHS, NOT_CHANNELS
from touchline.streamer.namespace.fingerprint import stored_fingerprint
from touchline.streamer.namespace.registry import Registry
from touchline.streamer.namespace.status import as_built, live_summary
from touchline.streamer.settings import Settings
from touchline.streamer.stores.connection import RedisConnection
from touchline.streamer.stores.redis import RedisStore
from touchline.streamer.totals.figures import returns
from touchline.streamer.totals.summary import View

MAX_SUMMARY_BYTES = 256 * 2**20

Basis = Literal["value", "conversions"]
_Amount = Annotated[float, msgspec.Meta(ge=0, le=1e30)]
_Credited = Annotated[float, msgspec.Meta(ge=-1e-3, le=1e30)]  # rounding may pass below 0
_End = Annotated[float, msgspec.Meta(ge=-1e30, le=1e30)]


class Response(msgspec.Struct):
    elasticity: _End
    elasticity_interval: tuple[_End, _End]
    flat_fee: bool = False


class Credit(msgspec.Struct):
    conversions: _Credited = 0
    value: _Credited = 0
    roas: float | msgspec.UnsetType | None = msgspec.UNSET  # None: no return can be given
    evidence: str | None = None
    intervals: dict[str, tuple[_End, _End] | None] = {}
    response: Response | None = None

    def returns(self, spend: float, margin: float) -> dict[str, Any]:
        figures = returns(self.conversions, self.value, spend)
        if not spend:
            return figures
        if self.roas is None:
            return figures | dict.fromkeys(("roas", "roi", "cpa"))
        return figures | {"roi": figures["roas"] * margin - 1}


class Channel(msgspec.Struct):
    models: dict[str, Credit]
    spend: _Amount = 0
    rest: int = 0  # how many channels it stands for, in a bounded summary


class _Days(msgspec.Struct):
    count: Annotated[int, msgspec.Meta(ge=1, le=10**7)]


class _Test(msgspec.Struct):
    channel: str
    evidence: str
    spend: _Amount


class Returns(msgspec.Struct):
    channels: dict[str, Channel]
    days: _Days | None = None
    margin: Annotated[float, msgspec.Meta(gt=0, le=1)] = 1.0
    next_test: _Test | None = None

    def __post_init__(self) -> None:
        for name, row in self.channels.items():
            if row.rest:
                raise TouchlineError(
                    f"the summary has {row.rest:,} channels summed as {name}, and a plan needs "
                    "each one; save it again with --top all"
                )

    def real_channels(self) -> dict[str, Channel]:
        return {name: row for name, row in self.channels.items() if name not in NOT_CHANNELS}

    def spend(self) -> dict[str, float]:
        """Of the paid channels, by name."""
        rows = sorted(self.real_channels().items())
        return {name: row.spend for name, row in rows if row.spend >= 1 / MILLIONTHS}

    def credit(self, model: str) -> dict[str, Credit]:
        return {name: row.models.get(model, Credit()) for name, row in self.channels.items()}

    def models(self) -> list[str]:
        rows = self.real_channels().values()
        return list(dict.fromkeys(name for row in rows for name in row.models))

    @classmethod
    def of(cls, summary: object) -> Self:
        try:
            return msgspec.convert(summary, cls)
        except msgspec.ValidationError as error:
            raise _no_summary("this", error) from None

    @classmethod
    def live(cls, settings: Settings, view: View) -> Self:
        """From the totals in Redis."""
        connection = RedisConnection(settings.redis.get_secret_value())
        store = RedisStore(connection, settings.namespace)
        if stored_fingerprint(store) is None:
            raise TouchlineError(
                f"no worker has run in the namespace {settings.namespace!r} yet; name another "
                "with --namespace, or give a summary file"
            )
        effects = Registry(connection, settings.namespace).active_effects()
        return cls.of(live_summary(store, view.under(as_built(settings, store)), effects))

    @classmethod
    def read(cls, path: Path) -> Self:
        """From a summary file, or from the folder that `replay` or `evaluate` wrote."""
        if path.is_dir():
            path = next(path.glob("evaluation.json"), path / "summary.json")
        with path.open("rb") as file:
            content = file.read(MAX_SUMMARY_BYTES + 1)
        try:
            if len(content) > MAX_SUMMARY_BYTES:
                raise ValueError(f"it is larger than {MAX_SUMMARY_BYTES >> 20} MB")
            return msgspec.convert(json.loads(content), cls)
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            raise _no_summary(str(path), error) from None


def _no_summary(what: str, error: Exception) -> TouchlineError:
    return TouchlineError(
        f"{what} is not a summary ({error}); save one with `replay --out DIR`, "
        "`replay --json` or `status --json`"
    )
