"""Servers that speak Redis's protocol: Valkey, and Apache Kvrocks, which keeps its data on disk."""

from scripts.programs import find_or_install
from scripts.redis_server import RedisServer
from scripts.server import HOST


class ValkeyServer(RedisServer):
    def prepare(self) -> list[str]:
        name = "valkey-server"
        return [find_or_install(name, debian=name, conda=name), *super().prepare()[1:]]


class KvrocksServer(RedisServer):
    """It always keeps its data, and takes none of Redis's directives."""

    def prepare(self) -> list[str]:
        options = {"bind": HOST, "port": self.port, "dir": self.directory / "data", "workers": 2}
        flags = [text for name, value in options.items() for text in (f"--{name}", str(value))]
        program = find_or_install("kvrocks", debian="kvrocks", conda="kvrocks")
        return [program, *flags, "--log-dir", "stdout"]


SERVERS = {"redis": RedisServer, "valkey": ValkeyServer, "kvrocks": KvrocksServer}
