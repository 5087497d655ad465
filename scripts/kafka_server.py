"""A real Apache Kafka: one KRaft node that is both broker and controller."""

import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path

from scripts.kafka_jars import kafka_classpath
from scripts.programs import run_quietly
from scripts.server import HOST, Server, free_port

# In a short life, the optimising compiler and a concurrent collector only take cores from tests.
SHORT_LIVED = ("-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")
# The heap and collector that Kafka's own start script chooses.
AS_DEPLOYED = ("-Xms1g", "-Xmx1g", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20")

SINGLE_NODE = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL",
    "inter.broker.listener.name": "PLAINTEXT",
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
}

QUICK_START_AND_REBALANCE = {
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
    "log.cleaner.dedupe.buffer.size": 4 << 20,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 500,
    "group.consumer.min.session.timeout.ms": 500,
    "group.consumer.min.heartbeat.interval.ms": 100,
    "group.consumer.heartbeat.interval.ms": 500,
}


class KafkaServer(Server):
    """`config` adds to or overrides the broker's properties, and is read again at each start."""

    ready_message = "Kafka Server started"

    def __init__(
        self,
        directory: Path | str,
        *,
        config: Mapping[str, object] | None = None,
        java_options: Sequence[str] = SHORT_LIVED,
    ):
        super().__init__(directory)
        self.config = dict(config or {})
        self._java_options = [*java_options, "-Dorg.slf4j.simpleLogger.showDateTime=true"]
        self.port = free_port()
        self.address = f"{HOST}:{self.port}"
        self._controller_address = f"{HOST}:{free_port()}"
        self._client_listeners = {"PLAINTEXT": self.address}
        self._format_options: list[str] = []

    def prepare(self) -> list[str]:
        properties = self.directory / "server.properties"
        data = self.directory / "data"
        settings = {
            **SINGLE_NODE,
            **QUICK_START_AND_REBALANCE,
            **self._listener_settings(),
            "log.dirs": data,
            **self.config,
        }
        properties.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        java = ["java", *self._java_options, "-cp", kafka_classpath()]
        if not (data / "meta.properties").exists():
            cluster_id = uuid.uuid4().hex[:22]
            options = [f"--config={properties}", f"--cluster-id={cluster_id}"]
            run_quietly(
                [*java, "kafka.tools.StorageTool", "format", *options, *self._format_options]
            )
        return [*java, "kafka.Kafka", str(properties)]

    def _listener_settings(self) -> dict[str, str]:
        clients = ",".join(f"{name}://{at}" for name, at in self._client_listeners.items())
        return {
            "listeners": f"{clients},CONTROLLER://{self._controller_address}",
            "advertised.listeners": clients,
            "controller.quorum.voters": f"1@{self._controller_address}",
        }
