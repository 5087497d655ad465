"""The model registry in Redis: the models that were pushed, and the order they served in."""

import json
import os
from contextlib import suppress
from typing import Any, NamedTuple

from touchline.models.bundle import ModelBundle
from touchline.models.catalog import CAUSAL_MODEL
from touchline.models.errors import TouchlineError
from touchline.models.incremental.effects import Effects
from touchline.models.model_files import MANIFEST, ModelFiles
from touchline.streamer.events.times import format_time, now
from touchline.streamer.settings import FIXED_SETTINGS, Settings
from touchline.streamer.stores.connection import RedisConnection

KEPT_MODELS = 20
_PUSHED_AT = "pushed_at"
_DECLARED = (*FIXED_SETTINGS, "lateness", "refund_window", "rates", "features", "direct_channels")

# KEYS: the history, newest first; the rolled back; the change mark; a model's files.
# ARGV: a new mark, the model's version, then its files' names and contents.
_PUSH = """#!lua
redis.call('DEL', KEYS[4])
redis.call('HSET', KEYS[4], unpack(ARGV, 3))
redis.call('LREM', KEYS[1], 0, ARGV[2])
redis.call('LREM', KEYS[2], 0, ARGV[2])
redis.call('LPUSH', KEYS[1], ARGV[2])
redis.call('SET', KEYS[3], ARGV[1])
"""
# By name, so that a call that is tried again does not go back further.
_ROLL_BACK = """#!lua
if not redis.call('LPOS', KEYS[1], ARGV[2]) then return 0 end
while redis.call('LINDEX', KEYS[1], 0) ~= ARGV[2] do
  redis.call('LMOVE', KEYS[1], KEYS[2], 'LEFT', 'LEFT')
end
redis.call('SET', KEYS[3], ARGV[1])
return 1
"""
_FILES = "#!lua flags=no-writes\nreturn redis.call('HGETALL', KEYS[1])"


class Listed(NamedTuple):
    version: str
    status: str  # active, earlier or rolled_back
    pushed_at: str
    features: list[str]
    metadata: dict[str, Any]


class Registry:
    def __init__(self, connection: RedisConnection, namespace: str) -> None:
        self._connection = connection
        self._prefix = f"{namespace}:{{{namespace}:models}}"
        self._keys = [f"{self._prefix}:{name}" for name in ("history", "rolled_back", "mark")]
        self._declared = f"{self._prefix}:declared"
        self._effects: tuple[bytes | None, Effects | None] = None, None

    @classmethod
    def connect(cls, settings: Settings) -> Registry:
        return cls(RedisConnection(settings.redis.get_secret_value()), settings.namespace)

    def push(self, model: ModelBundle) -> None:
        """Store a model and make it the active one. The oldest beyond KEPT_MODELS are deleted."""
        self.require_servable(model.features)
        files = model.to_files() | {_PUSHED_AT: format_time(now() // 10**6 * 10**6).encode()}
        flat = [part for name, file in files.items() for part in (name.encode(), file)]
        keys = [*self._keys, self._files_key(model.version)]
        self._connection.run_script(_PUSH, keys, [os.urandom(8), model.version, *flat])
        for key in self._keys[:2]:
            for version in self._versions(key)[KEPT_MODELS:]:
                self._connection.call("LREM", key, 0, version)
                self._connection.call("DEL", self._files_key(version))

    def roll_back(self, version: str | None = None) -> str:
        """Activate `version`, by default the one before the active model. Returns it."""
        history = self.history()
        if version is None:
            if len(history) < 2:
                raise TouchlineError("there is no earlier model to go back to; see `model list`")
            version = history[1]
        if version not in history + self._versions(self._keys[1]):
            raise TouchlineError(f"there is no model {version!r}; see `model list`")
        model = ModelBundle.from_files(self.files(version), "cpu")
        self.require_servable(model.features)
        if not self._connection.run_script(_ROLL_BACK, self._keys, [os.urandom(8), version]):
            self.push(model)
        return version

    def history(self) -> list[str]:
        """Versions, the active one first."""
        return self._versions(self._keys[0])

    def mark(self) -> bytes | None:
        """A value that changes with every push and rollback."""
        mark: bytes | None = self._connection.call("GET", self._keys[2])
        return mark

    def listing(self) -> list[Listed]:
        history = self.history()
        statuses = {version: "earlier" if at else "active" for at, version in enumerate(history)}
        statuses |= dict.fromkeys(self._versions(self._keys[1]), "rolled_back")
        return [self._listed(version, status) for version, status in statuses.items()]

    def files(self, version: str) -> dict[str, bytes]:
        flat = self._connection.run_script(_FILES, [self._files_key(version)], [])
        return dict(zip(map(bytes.decode, flat[::2]), flat[1::2], strict=True))

    def declare(self, settings: Settings) -> None:
        """Say how the workers make journeys, so that models are trained and checked to match."""
        declared = {name: getattr(settings, name) for name in _DECLARED}
        self._connection.call("SET", self._declared, json.dumps(declared))

    def declared(self) -> dict[str, Any]:
        """What the newest worker declared; nothing if none has run."""
        declared: dict[str, Any] = json.loads(self._connection.call("GET", self._declared) or "{}")
        return declared

    def as_workers_have(self, settings: Settings) -> Settings:
        """`settings`, with the workers' way of making journeys and with their features too."""
        declared = self.declared()
        features = tuple(declared.pop("features", ())) or self.active_features()
        declared = {k: tuple(v) if isinstance(v, list) else v for k, v in declared.items()}
        return settings.model_copy(update=declared).keeping(features)

    def active_effects(self) -> Effects | None:
        """What summaries need of the newest model that is whole. It is read again if it changes."""
        if (mark := self.mark()) != self._effects[0]:
            self._effects = mark, self._read_effects()
        return self._effects[1]

    def _read_effects(self) -> Effects | None:
        for version in self.history():
            files = self.files(version)
            with suppress(TouchlineError, KeyError, ValueError, TypeError):  # workers say why
                return Effects.restore(ModelFiles.decode(files).models[CAUSAL_MODEL])
        return None

    def active_features(self) -> tuple[str, ...]:
        return tuple(name for v in self.history()[:1] for name in self._listed(v, "").features)

    def require_servable(self, features: tuple[str, ...]) -> None:
        if declared := self.declared():
            require_features(features, tuple(declared["features"]))

    def _versions(self, key: str) -> list[str]:
        return [version.decode() for version in self._connection.call("LRANGE", key, 0, -1)]

    def _files_key(self, version: str) -> str:
        return f"{self._prefix}:files:{version}"

    def _listed(self, version: str, status: str) -> Listed:
        pushed, text = self._connection.call(
            "HMGET", self._files_key(version), _PUSHED_AT, MANIFEST
        )
        try:
            manifest = json.loads(text)
            return Listed(
                version, status, pushed.decode(), manifest["features"], manifest["metadata"]
            )
        except ValueError, TypeError, KeyError, AttributeError:
            return Listed(version, "damaged", "", [], {})


def require_features(needed: tuple[str, ...], kept: tuple[str, ...]) -> None:
    if missing := [name for name in needed if name not in kept]:
        raise TouchlineError(
            f"the model needs features that the workers do not keep ({', '.join(missing)}); "
            f"start them with TOUCHLINE_FEATURES={','.join((*kept, *missing))}"
        )
