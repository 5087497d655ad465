"""One way to call Redis, be it a single server, a cluster or a Sentinel group."""

import hashlib
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import hiredis
import redis
from redis import exceptions
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

from touchline.models.errors import TouchlineError, UsageError
from touchline.streamer.stores.base import StoreUnavailable

log = logging.getLogger(__name__)

_SENTINEL = "+sentinel"
_PASSING = ("MISCONF", "BUSY", "NOREPLICAS", "UNBLOCKED")
RIGHTS = "+@read +@write +@scripting +@connection +info +cluster|slots"
_NOTHING = "#!lua flags=no-writes\nreturn 1"
_LONG_REQUEST = 5000  # arguments
_BAD_URL = (
    "TOUCHLINE_REDIS is not a Redis URL. Write redis://[user:password@]host:port[/db], rediss:// "
    "for TLS, or redis+sentinel://host:port,host:port/service; percent-encode / ? # in a password"
)

Argument = str | bytes | int
ScriptCall = tuple[Sequence[str], Sequence[Argument]]  # keys, and other arguments


class RedisConnection:
    """Calls raise StoreUnavailable for a passing failure, and TouchlineError for a lasting one."""

    def __init__(self, url: str) -> None:
        scheme, _, rest = url.partition("://")
        credentials, _, location = rest.rpartition("@")
        if any(mark in credentials for mark in "/?#"):
            raise UsageError(_BAD_URL)
        self.address = location.partition("?")[0]
        try:
            self._client: Any = (_sentinel if scheme.endswith(_SENTINEL) else _single)(url)
            with self._explained():
                # Killed during a script, Kvrocks keeps a part of its writes, unless it is in MULTI.
                self._wraps_scripts = "kvrocks_version" in self._info("server")[0]
                if self._greeting().get(b"mode") == b"cluster":
                    if self._wraps_scripts:
                        raise TouchlineError(f"{self.address} is a Kvrocks cluster; use one server")
                    self._client.execute_command("CLUSTER SLOTS")  # for a plain error if denied
                    self._client = redis.RedisCluster.from_url(url, **_options())
        except ValueError, TypeError:
            raise UsageError(_BAD_URL) from None  # the cause may quote the password

    def call(self, *command: Argument) -> Any:
        with self._explained():
            return self._client.execute_command(*command)

    def call_all(self, commands: Iterable[Sequence[Argument]]) -> list[Any]:
        """Run commands in one round trip to each server. If one fails, the others may have run."""
        with self._explained():
            return self._pipelined(commands)

    def run_script(self, script: str, keys: Sequence[str], arguments: Sequence[Argument]) -> Any:
        return self.run_scripts(script, [(keys, arguments)])[0]

    def run_scripts(self, script: str, calls: Sequence[ScriptCall]) -> list[Any]:
        """As `call_all`. If a server lacks the script, all the calls are made again."""
        digest = hashlib.sha1(script.encode(), usedforsecurity=False).hexdigest()

        def run(*command: str) -> list[Any]:
            commands = ((*command, len(keys), *keys, *rest) for keys, rest in calls)
            return self._pipelined(commands, self._wraps_scripts)

        with self._explained():
            try:
                return run("EVALSHA", digest)
            except exceptions.NoScriptError:
                return run("EVAL", script)

    def fullest_memory(self) -> tuple[int | None, int | None]:
        """Bytes used and allowed on the primary nearest its limit; None where Redis hides them."""
        with self._explained():
            servers = self._info("memory")
        sizes = [
            (info.get("used_memory"), info.get("maxmemory") or info.get("total_system_memory"))
            for info in servers
        ]
        return max(sizes, key=lambda size: (size[0] or 0) / (size[1] or float("inf")))

    def require_safe_server(self, namespace: str) -> None:
        """Refuse a Redis that would drop state by itself, or half-apply a commit."""
        with self._explained():
            servers = [] if self._wraps_scripts else self._info("default")  # it evicts nothing
        for info in servers:
            if int(str(info.get("redis_version", 7)).partition(".")[0]) < 7:
                raise TouchlineError(f"Redis at {self.address} is older than 7.0; upgrade it")
            policy = info.get("maxmemory_policy")
            if policy is None:
                log.warning("Redis hides its maxmemory-policy; make sure that it is not allkeys")
            elif policy.startswith("allkeys"):  # the others evict only keys with a TTL
                raise TouchlineError(
                    f"Redis at {self.address} has maxmemory-policy {policy}, which would lose "
                    "journeys. Run: CONFIG SET maxmemory-policy noeviction"
                )
        self._require_long_requests(f"{namespace}:")

    def _require_long_requests(self, key: str) -> None:
        try:
            self.run_script(_NOTHING, [key], [""] * _LONG_REQUEST)
        except TouchlineError as error:
            self.run_script(_NOTHING, [key], [])  # or the cause is another
            raise TouchlineError(
                f"Redis at {self.address} refuses a request with {_LONG_REQUEST:,} arguments, as "
                f"serverless plans do, and a commit needs more. Use another ({error})"
            ) from None

    def _greeting(self) -> dict[bytes, Any]:
        """Managed servers may hide INFO, but answer HELLO."""
        try:
            reply = self._client.execute_command("HELLO", 2)
        except exceptions.ResponseError:
            return {b"mode": b"cluster"} if self._info("cluster")[0].get("cluster_enabled") else {}
        return dict(zip(reply[::2], reply[1::2], strict=True))

    def _pipelined(
        self, commands: Iterable[Sequence[Argument]], in_multi: bool = False
    ) -> list[Any]:
        pipeline = self._client.pipeline(transaction=in_multi)
        for command in commands:
            pipeline.execute_command(*command)
        # redis-py's own error would quote the command, and so users' data.
        replies: list[Any] = pipeline.execute(raise_on_error=False)
        for reply in replies:
            if isinstance(reply, Exception):
                raise reply
        return replies

    def _info(self, section: str) -> list[dict[str, Any]]:
        """INFO from each primary; empty where the server will not tell."""
        clients = [self._client]
        if isinstance(self._client, redis.RedisCluster):
            cluster: Any = self._client
            clients = list(map(cluster.get_redis_connection, cluster.get_primaries()))
        try:
            return [client.info(section) for client in clients]
        except exceptions.ResponseError:
            return [{}]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        where = f"Redis at {self.address}"
        try:
            yield
        except (exceptions.AuthenticationError, exceptions.NoPermissionError) as error:
            fix = "Check the user and password in TOUCHLINE_REDIS"
            if isinstance(error, exceptions.NoPermissionError):
                fix += f", and that the user has ~<namespace>:* {RIGHTS}"
            raise TouchlineError(f"{where} denied access: {_sentence(error)} {fix}") from None
        except exceptions.ReadOnlyError:
            # After a failover, the same name leads a new connection to the new primary.
            if isinstance(self._client, redis.Redis):
                self._client.connection_pool.disconnect(inuse_connections=False)
            raise StoreUnavailable(
                f"{where} is a replica. Name the primary in TOUCHLINE_REDIS"
            ) from None
        except exceptions.OutOfMemoryError:
            raise StoreUnavailable(f"{where} is full. Raise its maxmemory") from None
        except (exceptions.RedisError, exceptions.RedisClusterException, OSError) as error:
            if type(error) is exceptions.ResponseError and not str(error).startswith(_PASSING):
                raise TouchlineError(f"{where} refused a command: {error}") from None
            fix = "Start it (in a checkout: make services), or set TOUCHLINE_REDIS to its URL"
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                fix = "To trust a private authority, end the URL with ?ssl_ca_certs=/path/ca.pem"
            raise StoreUnavailable(f"cannot use {where}: {_sentence(error)} {fix}") from None


def _sentence(error: Exception) -> str:
    return str(error).rstrip(".") + "."


class _Packer:
    """Leaves all of a command to hiredis. redis-py's packer visits each argument three times."""

    def pack(self, command: str | bytes, *arguments: Any) -> list[bytes]:
        return [hiredis.pack_command((*command.split(), *arguments))]


def _options() -> dict[str, Any]:
    return {
        "protocol": 2,
        "socket_connect_timeout": 5,
        "socket_timeout": 30,
        # Retry once, for a stale connection. After that, the caller loads the state again.
        "retry": Retry(NoBackoff(), 1, supported_errors=(exceptions.ConnectionError,)),
    }


def _single(url: str) -> redis.Redis:
    return redis.Redis.from_url(url, command_packer=_Packer(), **_options())


def _sentinel(url: str) -> Any:
    """From redis[s]+sentinel://[user:password@]host:port,host:port/service[/db][?options]."""
    parts = urlsplit(url)
    credentials, at, hosts = parts.netloc.rpartition("@")
    service, _, database = parts.path.strip("/").partition("/")
    if not service:
        raise ValueError("no service")
    scheme = parts.scheme.removesuffix(_SENTINEL)
    primary = f"{scheme}://{credentials}{at}/{database}?{parts.query}"
    options = _options() | parse_url(primary)  # type: ignore[no-untyped-call]
    options["ssl"] = options.pop("connection_class", None) is not None
    login = {name: options.pop(f"sentinel_{name}", None) for name in ("username", "password")}
    addresses = [urlsplit(f"//{host}") for host in hosts.split(",")]
    group: Any = redis.Sentinel(
        [(address.hostname or "", address.port or 26379) for address in addresses],
        sentinel_kwargs=options | login | {"db": 0, "socket_timeout": 2},
    )
    return group.master_for(service, command_packer=_Packer(), **options)
