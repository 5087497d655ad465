"""Publishing to Kafka, with a way to wait until all of it is delivered."""

from collections.abc import Callable, Iterable

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from touchline.models.errors import TouchlineError
from touchline.streamer.kafka.clients import MAX_MESSAGE_BYTES, Clients

# Uncompressed, because some clients cannot read lz4 or zstd without another library.
_TUNING = {"linger.ms": 20, "queue.buffering.max.kbytes": 64 * 1024}
_REQUIRED = {
    "enable.idempotence": True,
    "partitioner": "murmur2_random",
    "message.max.bytes": MAX_MESSAGE_BYTES,
    "delivery.report.only.error": True,
}


class Sender:
    """Retries for as long as it takes. `on_wait` is called meanwhile, and may raise to give up."""

    def __init__(self, clients: Clients, on_wait: Callable[[float], None]) -> None:
        self._on_wait = on_wait
        self._failure: str | None = None
        self._producer = clients.make(
            Producer, _TUNING, _REQUIRED | {"message.timeout.ms": 0, "on_delivery": self._failed}
        )

    def put(
        self,
        topic: str,
        key: str | None,
        value: bytes | None,
        partition: int = -1,
        header: str = "",
    ) -> None:
        """Queue a record, marked with `header` if one is named. Blocks while the queue is full."""
        try:
            self._producer.produce(
                topic, value, key, partition, headers=[(header, b"")] if header else []
            )
        except BufferError:
            self.flush()
            self.put(topic, key, value, partition, header)
        except KafkaException as error:
            raise TouchlineError(_refusal(topic, error.args[0])) from None

    def put_all(self, records: Iterable[tuple[str, str | None, bytes | None]]) -> None:
        """`put` each (topic, key, value), at less cost per record."""
        produce = self._producer.produce
        for topic, key, value in records:
            try:
                produce(topic, value, key)
            except BufferError, KafkaException:
                self.put(topic, key, value)

    def flush(self) -> None:
        """Block until every record is delivered. Raises if Kafka refused one for good."""
        waited = 0.0
        while self._producer.flush(0.5) and self._failure is None:
            waited += 0.5
            self._on_wait(waited)
        if self._failure is not None:
            raise TouchlineError(self._failure)

    def _failed(self, error: KafkaError | None, message: Message) -> None:
        if error is not None and self._failure is None:
            self._failure = _refusal(message.topic(), error)


def _refusal(topic: str | None, error: KafkaError) -> str:
    fix = "check that the topic exists and that this user may write to it"
    if error.code() == KafkaError.MSG_SIZE_TOO_LARGE:
        fix = f"set the topic's max.message.bytes to {MAX_MESSAGE_BYTES}"
    return f"Kafka refused a record for {topic}: {error.str()}; {fix}"
