"""The settings that all our Kafka clients share, and what they have to report."""

import logging
from collections.abc import Callable
from typing import Any

from confluent_kafka import KafkaError, KafkaException

from touchline.models.errors import TouchlineError, UsageError
from touchline.streamer.kafka.tokens import token_callback
from touchline.streamer.settings import Settings

log = logging.getLogger(__name__)

MAX_MESSAGE_BYTES = 16 * 1024 * 1024
# Under group.protocol=consumer the broker decides these. It too moves few partitions at a time.
_OF_CLASSIC_GROUPS = (
    "partition.assignment.strategy",
    "session.timeout.ms",
    "heartbeat.interval.ms",
)


class KafkaUnavailable(TouchlineError):
    """Kafka cannot answer now."""


def connection_options(settings: Settings) -> dict[str, Any]:
    """How to reach the cluster, in librdkafka's names."""
    password = settings.kafka_password
    named = {
        "bootstrap.servers": settings.kafka,
        "security.protocol": settings.kafka_security_protocol,
        "sasl.mechanism": settings.kafka_sasl_mechanism,
        "sasl.username": settings.kafka_username,
        "sasl.password": password and password.get_secret_value(),
        "ssl.ca.location": settings.kafka_ca_file,
    }
    options = {name: str(value) for name, value in named.items() if value is not None}
    return options | {name: v.get_secret_value() for name, v in settings.kafka_options.items()}


class Clients:
    """Makes librdkafka clients, and remembers why the last connection failed."""

    def __init__(self, settings: Settings) -> None:
        self.address = settings.kafka
        self._options = connection_options(settings)
        is_sasl = self._options.get("security.protocol", "").upper().startswith("SASL")
        if is_sasl and not self._options.keys() & {"sasl.mechanism", "sasl.mechanisms"}:
            raise UsageError(
                "SASL needs kafka_sasl_mechanism: PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or "
                "OAUTHBEARER"
            )
        self._callbacks = (
            {"oauth_cb": token_callback(name)} if (name := settings.kafka_token) else {}
        )
        self._problem = "no answer"
        self.denied = False
        self.failures = 0  # of connections, in any of the clients

    def make[Client](
        self,
        kind: Callable[[dict[str, Any]], Client],
        tuning: dict[str, Any],
        required: dict[str, Any],
    ) -> Client:
        """A client. The user's `kafka_options` may override `tuning`, but not `required`."""
        if self._options.get("group.protocol") == "consumer":
            tuning, required = (
                {name: value for name, value in ours.items() if name not in _OF_CLASSIC_GROUPS}
                for ours in (tuning, required)
            )
        if clash := sorted(required.keys() & self._options.keys()):
            raise UsageError(f"kafka_options may not set {clash[0]}: exactness depends on it")
        quiet = {"log_level": 0, "error_cb": self._note, "reconnect.backoff.max.ms": 2000}
        try:
            return kind(quiet | tuning | self._options | self._callbacks | required)
        except KafkaException as error:
            problem = self.without_secrets(error.args[0].str())
            raise UsageError(f"the Kafka settings cannot be used: {problem}") from None

    def unavailable(self) -> KafkaUnavailable:
        fix = "Start it (in a checkout: make services), or set TOUCHLINE_KAFKA to its address"
        if self.denied:
            fix = "Check kafka_security_protocol, the user and password, and kafka_ca_file"
        elif "refused" not in self._problem:
            fix += "; if it needs TLS or SASL, set kafka_security_protocol"
        return KafkaUnavailable(f"cannot reach Kafka at {self.address}: {self._problem}. {fix}")

    def without_secrets(self, text: str) -> str:
        for name, value in self._options.items():
            if value and any(word in name for word in ("password", "secret", "key.pem", "config")):
                text = text.replace(value, "***")
        return text

    def _note(self, error: KafkaError) -> None:
        self.failures += 1
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._problem = self.without_secrets(error.str())
            self.denied = error.code() in (KafkaError._AUTHENTICATION, KafkaError._SSL)
            log.debug("Kafka: %s", self._problem)
