"""Apache Kafka's own jars, fetched once with Maven, and the Java that runs them."""

import hashlib
import re
import shutil
import sys
from functools import cache
from pathlib import Path

from scripts.programs import ServiceError, cache_directory, exclusive, run_quietly

POM = Path(__file__).with_name("kafka-pom.xml")
OLDEST_JAVA = 25


@cache
def missing_kafka_requirement() -> str | None:
    """Names what this machine lacks to run the real broker, or None if it lacks nothing."""
    if _java_version() < OLDEST_JAVA:
        return f"Java {OLDEST_JAVA} or newer"
    if not _jar_directory().exists() and not shutil.which("mvn"):
        return "Maven"
    return None


def kafka_classpath() -> str:
    """The broker's class path. The first call on a machine downloads the jars."""
    if missing := missing_kafka_requirement():
        raise ServiceError(f"Apache Kafka needs {missing}: install it and put it on PATH.")
    jars = _jar_directory()
    with exclusive(cache_directory() / "kafka.lock"):
        if not jars.exists():
            print("Fetching Apache Kafka with Maven (once)...", file=sys.stderr)
            # Renamed when complete, so that an interrupted download is never taken for a cache.
            partial = jars.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            pom = shutil.copy(POM, partial / "pom.xml")  # Maven writes beside the file it reads
            goal = ["dependency:copy-dependencies", f"-DoutputDirectory={partial}"]
            run_quietly(["mvn", "--batch-mode", "--quiet", "--file", pom, *goal])
            partial.rename(jars)
    return str(jars / "*")


def _jar_directory() -> Path:
    return cache_directory() / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"


def _java_version() -> int:
    try:
        banner = run_quietly(["java", "-version"])
    except OSError, ServiceError:
        return 0
    version = re.search(r'version "(\d+)', banner)
    return int(version[1]) if version else 0
