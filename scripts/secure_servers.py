"""Kafka and Redis behind TLS and passwords, with throwaway certificates."""

import secrets
from collections.abc import Mapping
from pathlib import Path

import trustme
from cryptography.hazmat.primitives import serialization
from redis import Redis

from scripts.kafka_server import KafkaServer
from scripts.redis_server import RedisServer
from scripts.server import HOST, free_port

SCRAM_MECHANISMS = ("SCRAM-SHA-256", "SCRAM-SHA-512")
SASL_MECHANISMS = ("PLAIN", *SCRAM_MECHANISMS)  # with a password


def issue_certificate(directory: Path) -> tuple[Path, Path]:
    """Writes two PEM files: a new authority's certificate; a server's key and certificate."""
    directory.mkdir(parents=True, exist_ok=True)
    ca_file, server_file = directory / "ca.pem", directory / "server.pem"
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca_file)
    certificate = authority.issue_cert(HOST, "localhost")
    key = serialization.load_pem_private_key(certificate.private_key_pem.bytes(), password=None)
    key_pem = key.private_bytes(  # Java reads only PKCS #8
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    server_file.write_bytes(key_pem + certificate.cert_chain_pems[0].bytes())
    return ca_file, server_file


class SecureRedisServer(RedisServer):
    """Speaks only TLS and wants `password`, which `url` holds. Clients must trust `ca_file`."""

    def __init__(
        self,
        directory: Path | str,
        *,
        append_only: bool = False,
        config: Mapping[str, object] | None = None,
    ) -> None:
        super().__init__(directory, append_only=append_only)
        self.password = secrets.token_hex(12)
        self.ca_file, server_file = issue_certificate(self.directory)
        self.url = f"rediss://:{self.password}@{self.address}/0"
        self.config |= {
            "port": 0,
            "tls-port": self.port,
            "tls-cert-file": server_file.name,
            "tls-key-file": server_file.name,
            "tls-auth-clients": "no",
            "requirepass": self.password,
            **(config or {}),
        }

    def client(self) -> Redis:
        return Redis.from_url(self.url, ssl_ca_certs=str(self.ca_file))


class SecureKafkaServer(KafkaServer):
    """`address` is a SASL_SSL listener that takes `user` and `password` by each mechanism.

    It also takes unsigned tokens by OAUTHBEARER.
    `plaintext_address` is the same broker with no security, for a test's own checks.
    """

    def __init__(self, directory: Path | str, *, config: Mapping[str, object] | None = None):
        super().__init__(directory)
        self.user = "touchline"
        self.password = secrets.token_hex(12)
        self.ca_file, server_file = issue_certificate(self.directory)
        self.plaintext_address = self.address
        self.port = free_port()
        self.address = self._client_listeners["SASL_SSL"] = f"{HOST}:{self.port}"
        self._format_options = [
            f"--add-scram={mechanism}=[name={self.user},password={self.password}]"
            for mechanism in SCRAM_MECHANISMS
        ]
        self.config = {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": server_file,
            "sasl.enabled.mechanisms": ",".join([*SASL_MECHANISMS, "OAUTHBEARER"]),
            **self._login_modules(),
            **(config or {}),
        }

    def client_settings(self, mechanism: str = "PLAIN") -> dict[str, str]:
        """What librdkafka needs, beside `address`, to log in."""
        return {
            "security.protocol": "SASL_SSL",
            "ssl.ca.location": str(self.ca_file),
            "sasl.mechanism": mechanism,
            "sasl.username": self.user,
            "sasl.password": self.password,
        }

    def _login_modules(self) -> dict[str, str]:
        modules = dict.fromkeys(SCRAM_MECHANISMS, "scram.ScramLoginModule required")
        modules["PLAIN"] = f'plain.PlainLoginModule required user_{self.user}="{self.password}"'
        modules["OAUTHBEARER"] = (
            'oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker"'
        )
        return {
            f"listener.name.sasl_ssl.{mechanism.lower()}.sasl.jaas.config": (
                f"org.apache.kafka.common.security.{module};"
            )
            for mechanism, module in modules.items()
        }
