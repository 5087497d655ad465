"""Avro records as JSON, by the schemas in a Schema Registry."""

from collections.abc import Callable
from http import HTTPStatus
from urllib.parse import urlsplit

import httpx2
import msgspec
from confluent_kafka.schema_registry import SchemaRegistryClient, SchemaRegistryError
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext

from touchline.models.errors import TouchlineError, UsageError
from touchline.streamer.events.event import Rejected

_DENIED = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
_NO_SUCH_SCHEMA = 40403  # a bare 404 may come from a proxy, or from a wrong URL


class AvroReader:
    def __init__(self, url: str, topic: str, wait: Callable[[Exception], None]) -> None:
        """`wait` is called while the registry is down, and may raise to give up."""
        try:
            client = SchemaRegistryClient({"url": url, "max.retries": 0, "timeout": 5})
        except ValueError:  # which may quote the password
            raise UsageError("schema_registry: write http[s]://[user:password@]host:port") from None
        # The topic's name is all that the subject needs, and saves a request for each record.
        self._decode = AvroDeserializer(client, conf={"subject.name.strategy.type": "TOPIC"})
        self._context, self._wait = SerializationContext(topic, MessageField.VALUE), wait
        self._name = f"the Schema Registry at {urlsplit(url).netloc.rpartition('@')[2]}"

    def as_json(self, record: bytes) -> bytes:
        """Raises Rejected for an unknown or broken schema, or a record that does not fit it."""
        while True:
            try:
                return msgspec.json.encode(self._decode(record, self._context))
            except httpx2.TransportError as error:
                self._wait(TouchlineError(f"cannot reach {self._name}: {error}"))
            except SchemaRegistryError as error:
                if error.error_code == _NO_SUCH_SCHEMA:
                    problem = f"{self._name} has no schema {int.from_bytes(record[1:5])}"
                    raise Rejected("malformed", problem) from None
                if error.http_status_code in _DENIED:
                    fix = "check the user and password in schema_registry"
                    raise TouchlineError(f"{self._name} denied access; {fix}") from None
                self._wait(TouchlineError(f"{self._name} answers {error.http_status_code}"))
            except Exception as error:  # Avro's readers raise errors of every kind
                problem = f"the record cannot be read as Avro: {type(error).__name__} {error}"
                raise Rejected("malformed", problem[:300]) from None
